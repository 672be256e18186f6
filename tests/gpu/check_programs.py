"""Usage: check_programs.py PATH/TO/trawl cuda|cpu. The first part of deploy/gpu-check; it needs only PyTorch."""

import json
import os
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import traceback
from pathlib import Path

TRAWL, DEVICE = os.path.abspath(sys.argv[1]), sys.argv[2]
ON_GPU = DEVICE == "cuda"
# Two runs on a shared CPU differ by far more than two on a GPU.
TOLERANCE = 0.03 if ON_GPU else 0.5


class Skipped(Exception):
    pass


def needs_gpu():
    if not ON_GPU:
        raise Skipped("it needs a GPU")


def trawl(*words):
    done = subprocess.run([TRAWL, *words], capture_output=True, text=True)
    assert done.returncode in (0, 1), done.stderr
    return done.stdout


def command(form, *more):
    return [sys.executable, "train.py", DEVICE, form, *more]


def measure(form, *options):
    stages = "--set=stages=[{gpus: all}]"
    briefly = ["--set=remeasure=0", "--set=measure={within: 1%, min_time: 4s, max_time: 8s}"]
    trawl("run", "--cluster=local", stages, *briefly, *options, "--", *command(form))
    return json.loads(trawl("export", "--json"))[0]


def hold_to_stopwatch(form, *options):
    by_hand = float(subprocess.check_output(command(form, "200")))
    row = measure(form, *options)
    assert row["state"] == "done", row["cause"]
    ratio = row["samples_per_s"] / by_hand
    assert abs(ratio - 1) <= TOLERANCE, f"trawl says {ratio:.3f} of the stopwatch's rate"
    return (
        f"{ratio:.3f} of the stopwatch's {by_hand:.0f} samples/s, by the clock '{row['provenance']['clock']}'"
    )


def rate_of_a_protected_trial():
    return hold_to_stopwatch("plain")


def rate_of_an_unprotected_trial():
    return hold_to_stopwatch("plain", "--set=workload.reporter.protect=false")


def rate_with_torch_compile():
    return hold_to_stopwatch("compiled")


def rate_with_a_cuda_graph():
    needs_gpu()
    return hold_to_stopwatch("graph")


def lack_of_memory():
    row = measure("too_large")
    assert row["state"] == "oom", row["cause"]
    return row["cause"][:80]


def training_on_the_cpu_by_mistake():
    needs_gpu()
    assert "gpu_unused" in measure("forgets_the_gpu")["flags"]
    return "flagged"


def telemetry_beside_nvidia_smi():
    needs_gpu()
    row = measure("plain")
    figures = row["measurements"]
    query = ["nvidia-smi", "-i", row["provenance"]["gpu_uuids"][0], "--format=csv,noheader,nounits"]
    with subprocess.Popen(command("plain")) as program:
        readings = []
        for _ in range(50):
            time.sleep(0.5)
            said = subprocess.check_output([*query, "--query-gpu=utilization.gpu,memory.used"], text=True)
            readings.append([float(word) for word in said.split(",")])
        program.kill()
    percent, mebibytes = map(statistics.median, zip(*readings[-10:], strict=True))
    assert abs(figures["gpu_utilization"] - percent / 100) < 0.1, (figures["gpu_utilization"], percent)
    assert abs(figures["gpu_memory_used"] / (mebibytes * 2**20) - 1) < 0.1, (figures, mebibytes)
    assert 0 < figures["gpu_memory"] <= figures["gpu_memory_used"]
    return f"utilisation {figures['gpu_utilization']:.0%} and {percent:.0f}%; occupancy {figures.get('gpu_occupancy')}"


def standard_protocol_on_a_job_script():
    Path("job.sh").write_text(f"#!/bin/bash\n{shlex.join(command('plain'))}\n")
    rungs = "{precision: [bf16], channels_last: [true], cudnn_benchmark: [true]}"
    briefly = ["--set=measure={max_time: 2s}", "--set=remeasure=1", f"--set=stages.gpus.sweep={rungs}"]
    briefly += ["--set=stages.gpus.gpus=all", "--set=stages.data.sweep={num_workers: [2]}"]
    trawl("run", "job.sh", "--cluster=local", *briefly, "--set=stages.tune.sweep={batch_scale: [2]}")
    print(trawl("advise", "--explain", "-o", "faster.sh"))
    failed = [row["cause"] for row in json.loads(trawl("export", "--json")) if row["state"] == "failed"]
    assert not failed, failed
    answers = {one["topic"]: one for one in json.loads(trawl("advise", "--json"))["answers"]}
    assert any(rung["learning_check"] for rung in answers["speed_ups"]["figures"]["rungs"])
    assert answers["slow_code"]["verdict"] != "unknown", answers["slow_code"]["summary"]
    assert not ON_GPU or answers["gpu_use"]["figures"]["gpu_occupancy"] is not None
    return "the advice is above"


def two_runs_on_one_gpu():
    row = measure("plain", "--set=resources.runs_per_gpu=2")
    assert row["state"] == "done", row["cause"]
    return f"{row['samples_per_s']:.0f} samples/s in all"


CHECKS = [
    rate_of_a_protected_trial,
    rate_of_an_unprotected_trial,
    rate_with_a_cuda_graph,
    lack_of_memory,
    training_on_the_cpu_by_mistake,
    telemetry_beside_nvidia_smi,
    two_runs_on_one_gpu,
    standard_protocol_on_a_job_script,
    rate_with_torch_compile,
]


def main():
    has_failed = False
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(Path(__file__).with_name("train.py"), folder)
        os.chdir(folder)
        os.environ["TRAWL_STORE"] = f"{folder}/.trawl"
        for check in CHECKS:
            try:
                outcome = f"passed: {check()}"
            except Skipped as reason:
                outcome = f"skipped: {reason}"
            except Exception:
                outcome, has_failed = f"FAILED\n{traceback.format_exc()}", True
            print(f"{check.__name__.replace('_', ' ')}: {outcome}", flush=True)
    sys.exit(has_failed)


main()
