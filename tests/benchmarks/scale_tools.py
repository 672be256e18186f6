"""What the benchmarks of scale.py share."""

import dataclasses
import json
import os
import statistics
import subprocess
import time

# It exits at once, having reported the fewest steps that give a rate. The rate is its argument.
TRIAL = """step='{"event": "step", "samples": '$1', "seconds": 1}'
printf '%s\\n' "$step" "$step" "$step" >>"$TRAWL_EVENTS"
"""


@dataclasses.dataclass
class Cost:
    seconds: float
    # Never less than this script's own, about 20, which a child starts out with.
    megabytes: float


@dataclasses.dataclass
class Row:
    work: str
    figure: str
    peer: str
    target: str
    met: bool

    def __str__(self):
        return f"| {self.work} | {self.figure} | {self.peer} | {self.target} | {'Yes' if self.met else '**No**'} |"


def cost_of(*command, folder, status=0, environment=None):
    with open(folder / "errors", "w+") as errors:
        start = time.perf_counter()
        process = subprocess.Popen(
            command, cwd=folder, env=environment, stdout=subprocess.DEVNULL, stderr=errors
        )
        _, ending, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(ending)
        if process.returncode != status:
            errors.seek(0)
            raise SystemExit(f"{command} exited with {process.returncode}: {errors.read()}")
    return Cost(seconds, usage.ru_maxrss * 1024 / 1e6)


def medians(rounds, *measures):
    """The median cost of each. They take turns, so that a slow spell of the machine falls on all."""
    costs = zip(
        *([dataclasses.astuple(measure()) for measure in measures] for _ in range(rounds)), strict=True
    )
    return [Cost(*map(statistics.median, zip(*runs, strict=True))) for runs in costs]


def answer_of(trawl, *arguments, folder):
    return json.loads(subprocess.check_output([trawl, *arguments, "--json"], cwd=folder))


def write_sweep(folder, stage, trial=TRIAL, **keys):
    """sweep.yaml, for this machine, with one stage. Its parameter `a` is the trial's rate."""
    folder.mkdir(exist_ok=True)
    (folder / "trial.sh").write_text(trial)
    (folder / ".trawl").mkdir(exist_ok=True)
    command = ["/bin/sh", "trial.sh", *(f"{{{{{name}}}}}" for name in stage["sweep"])]
    sweep = {"clusters": ["local"], "workload": {"command": command}, "stages": [stage]}
    (folder / "sweep.yaml").write_text(json.dumps(sweep | keys))


def grid(*lengths):
    return {
        name: {"from": 1, "to": length, "step": 1} for name, length in zip("abcdef", lengths, strict=False)
    }
