"""One rank of a workload whose figures are known. Rank 1 misbehaves on request.

Like workload.py, it reports step times and does not sleep them.
"""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

params = json.loads(Path(os.environ["TRAWL_PARAMS"]).read_text())
act = params.get("act")
if act == "launch_itself" and "RANK" not in os.environ:
    children = [
        subprocess.Popen(
            [sys.executable, "-S", __file__], env=os.environ | {"RANK": str(rank), "WORLD_SIZE": "2"}
        )
        for rank in range(2)
    ]
    sys.exit(max(child.wait() for child in children))
rank, ranks = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])


def emit(**event):
    with open(os.environ["TRAWL_EVENTS"] + (f".{rank}" if rank else ""), "a") as events:
        events.write(json.dumps(event) + "\n")


def report_steps(count, waiting=0.02):
    rate = float(os.environ.get("RATE", 100))
    samples = params.get("batch_size", 10)
    for _ in range(count):
        emit(event="step", samples=samples, seconds=samples / rate, phases={"communication": waiting})


def meet():
    """At the address that the launcher gave, unless torchrun is listening there."""
    address = os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"])
    if rank == 0 and "TORCHELASTIC_RUN_ID" not in os.environ:
        with socket.create_server(("", address[1])) as server:
            for _ in range(ranks - 1):
                server.accept()
        return
    while True:
        try:
            return socket.create_connection(address).close()
        except ConnectionRefusedError:
            time.sleep(0.02)


def note_run(**more):
    data = os.environ.get("TRAWL_DATA_DIR")
    seen = {
        "trial": Path(os.environ["TRAWL_TRIAL_DIR"]).name,
        "rank": rank,
        "params": params,
        "arguments": sys.argv[1:],
        "environment": dict(os.environ),
        "cpus": sorted(os.sched_getaffinity(0)),
        "data": data and os.listdir(data),
        "pid": os.getpid(),
    }
    with open("runs.jsonl", "a") as runs:
        runs.write(json.dumps(seen | more) + "\n")


def run_until_stopped():
    stop = Path(os.environ["TRAWL_STOP"])
    step = 0
    while not stop.exists() or step < int(stop.read_text()):
        report_steps(1)
        step += 1
        time.sleep(0.02)
    emit(event="communication", source="worker", steps=step, seconds=0.03 * step, exposed_s=0.02 * step)


def use_cards():
    """`cards` lists those that each rank opens, the one that it computes on first."""
    with open(os.environ["FAKE_NVIDIA_PROCESSES"], "a") as processes:
        for place, card in enumerate(params["cards"].split("/")[rank]):
            processes.write(f"{card} {os.getpid()} {1 << 30 >> place}\n")


lingers = act in ["wait_to_be_killed", "die", "freeze"]
note_run(daemon=lingers and subprocess.Popen(["sleep", "1000"], start_new_session=True).pid)
print(f"hello from {rank}")
meet()
if act == "only_first_reports" and rank > 0:
    sys.exit(0)
emit(event="start", mode=os.environ["TRAWL_MODE"], epoch_samples=500)
if "cards" in params:
    use_cards()
    act = "until_stopped"
if "named_cards" in params:
    emit(event="start", gpu_uuid=params["named_cards"].split("/")[rank])
if "profiles" in params:
    shutil.copy(f"{params['profiles']}/mpi_profile.7.{rank}", os.environ["TRACE_DIR"])
match act, rank:
    case "until_stopped", _:
        run_until_stopped()
        sys.exit(0)
    case "straggle", _:
        report_steps(20, waiting=0 if rank == 1 else 0.06)
        sys.exit(0)
    case "communicate", _:
        sizes = [{"bytes": 1000, "calls": 3, "seconds": 0.25}]
        for calls in [3, 4]:
            totals = {"name": "allreduce", "calls": calls, "bytes": 3008, "seconds": 1, "sizes": sizes}
            emit(
                event="communication",
                source="worker",
                steps=20,
                seconds=1,
                exposed_s=0.5,
                collectives=[totals],
            )
    case "gate", _:
        while not Path("gate").exists():
            time.sleep(0.02)
    case "alone", _:
        emit(event="start", provenance={"ranks_joined": 1})
    case "crash", 1:
        raise ValueError("the crash that was asked for")
    case "oom", 1:
        emit(event="error", kind="oom", message="CUDA out of memory")
        sys.exit(1)
    case "oom" | "die", 0:
        emit(event="error", kind="peer_lost", message="connection reset")
    case "die", 1:
        os.kill(os.getpid(), signal.SIGKILL)
    case "freeze", 1:
        os.kill(os.getpid(), signal.SIGSTOP)
    case "hog", 1:
        hoard = b"x" * (300 << 20)
    case "no_steps", 1:
        sys.exit(0)
if lingers or act in ["crash", "oom", "hog"]:
    time.sleep(1000)
report_steps(20)
