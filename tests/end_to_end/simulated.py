"""A program whose true rate is an expression, so that advice can be held to the truth."""

import sys

# The expression sees the parameters, `gpu`, `mode`, `run` (counted on each GPU type) and `rng`.
PROGRAM = """
import json, os, random, sys
params = json.load(open(os.environ["TRAWL_PARAMS"]))
gpu, mode = os.environ["TRAWL_GPU"], os.environ["TRAWL_MODE"]
with open(f"runs-{gpu}", "a") as runs:
    run = runs.tell()
    runs.write(".")
rng = random.Random(f"{sys.argv[2]} {gpu} {run}")
rate = eval(sys.argv[1], {**params, "gpu": gpu, "mode": mode, "run": run, "rng": rng})
size = params.get("batch_size", 64)
with open(os.environ["TRAWL_EVENTS"], "a") as events:
    print(json.dumps({"event": "start", "mode": mode}), file=events)
    for step in range(40):
        seconds = size / rate * (0.995 + step % 2 / 100)
        print(json.dumps({"event": "step", "samples": size, "seconds": seconds}), file=events)
"""


def local_site(*gpus, **keys):
    return {"scheduler": "local", "gpus": {gpu: {} for gpu in gpus}} | keys


def simulate(project, rate, stages, site, seed=0, **keys):
    """Runs a sweep with the default measuring, and gives what `run` printed."""
    project.write("simulated.py", PROGRAM)
    for counter in project.folder.glob("runs-*"):
        counter.unlink()
    workload = {"command": [sys.executable, "-S", "simulated.py", rate, str(seed)]}
    project.sweep(stages, site, **{"workload": workload, "remeasure": 3} | keys)
    return project.trawl("run", "sweep.yaml").stdout


def count_runs(project):
    return sum(counter.stat().st_size for counter in project.folder.glob("runs-*"))


def answer(advice, topic):
    return next(one for one in advice["answers"] if one["topic"] == topic)
