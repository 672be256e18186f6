"""A workload with a known best setting, which misbehaves on request.

It reports the step times that its parameters call for and does not sleep them, so tests are quick and exact.
"""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

params = json.loads(Path(os.environ["TRAWL_PARAMS"]).read_text())
mode, gpu = os.environ["TRAWL_MODE"], os.environ["TRAWL_GPU"]


def emit(**event):
    with open(os.environ["TRAWL_EVENTS"], "a") as events:
        events.write(json.dumps(event) + "\n")


def rate():
    """Best with 4 workers (or `best_workers`) and batches of 128; a100l is twice as fast as rtx8000."""
    loading = 1000 / (1 + abs(params.get("num_workers", 4) - params.get("best_workers", 4)))
    if mode == "noop":
        return loading
    return (
        loading
        * {"cpu": 0.01, "a100l": 0.8}.get(gpu, 0.4)
        / (1 + abs(params.get("batch_size", 128) - 128) / 128)
    )


def report_steps(count):
    for _ in range(count):
        emit(event="step", samples=10, seconds=10 / rate())


def note_run():
    """Appends to runs.jsonl, by which tests see what really ran."""
    data = os.environ.get("TRAWL_DATA_DIR")
    seen = {
        "trial": Path(os.environ["TRAWL_TRIAL_DIR"]).name,
        "params": params,
        "arguments": sys.argv[1:],
        "environment": dict(os.environ),
        "cpus": len(os.sched_getaffinity(0)),
        "data": sorted(str(file.relative_to(data)) for file in Path(data).rglob("*") if file.is_file())
        if data
        else None,
        "pid": os.getpid(),
        "time": time.time(),
    }
    with open("runs.jsonl", "a") as runs:
        runs.write(json.dumps(seen) + "\n")


def wait_at_gate():
    while not Path("gate").exists():
        time.sleep(0.02)


def run_until_stopped(pause=0.002):
    stop = Path(os.environ["TRAWL_STOP"])
    step = 0
    while not stop.exists() or step < int(stop.read_text()):
        report_steps(1)
        step += 1
        time.sleep(pause)
    emit(event="metric", name="stopped_at", value=step)


note_run()
print(f"hello from {params}")
emit(event="start", mode=mode)
time.sleep(params.get("sleep", 0))
match params.get("act"):
    case "crash":
        report_steps(5)
        raise ValueError("the crash that was asked for")
    case "crash_until_gate" if not Path("gate").exists():
        sys.exit("the gate is shut")
    case "segfault":
        os.kill(os.getpid(), signal.SIGSEGV)
    case "hang":
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        Path("daemon.pid").write_text(str(subprocess.Popen(["sleep", "1000"], start_new_session=True).pid))
        time.sleep(1000)
    case "hog":
        hoard = b"x" * (600 << 20)
        time.sleep(1000)
    case "cuda_oom":
        raise RuntimeError("CUDA out of memory. Tried to allocate 2.00 GiB")
    case "silent":
        sys.exit(0)
    case "gate":
        # As Lightning does; a result must not be made of what it had reported by then.
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
        report_steps(5)
        wait_at_gate()
    case "until_stopped":
        run_until_stopped(pause=0.02)
        sys.exit(0)
    case "obey_stop":
        run_until_stopped()
        sys.exit("an error after the stop")
    case "ignore_stop":
        while True:
            report_steps(1)
            time.sleep(0.002)
    case "fit" if params["batch_size"] > 300:
        raise RuntimeError("CUDA out of memory")
    case "small_data":
        for _ in range(20):
            emit(event="step", samples=min(params["batch_size"], 1000), seconds=0.1)
        sys.exit(0)
    case "only_once" if Path("ran").exists():
        sys.exit("it has run before")
    case "only_once":
        Path("ran").touch()
    case "slow_at_first" if not Path("warm").exists():
        Path("warm").touch()
        params["num_workers"] = 13
    case "write":
        Path(os.environ["TRAWL_TRIAL_DIR"], "output").write_text("kept")
report_steps(20)
