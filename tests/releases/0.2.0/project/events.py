"""Speaks the trial protocol itself. It reports step times, and does not spend them."""

import json
import os
import sys
from pathlib import Path

params = json.loads(Path(os.environ["TRAWL_PARAMS"]).read_text())
mode, rank = os.environ["TRAWL_MODE"], int(os.environ.get("RANK", "0"))
workers, samples = int(sys.argv[1].removeprefix("--workers=")), params["batch_size"]


def report(**event):
    with open(os.environ["TRAWL_EVENTS"] + (f".{rank}" if rank else ""), "a") as events:
        events.write(json.dumps(event) + "\n")


report(event="start", mode=mode, epoch_samples=50000)
if params.get("precision") == "fp8":
    sys.exit("there is no such precision")
if samples > 256:
    report(event="error", kind="oom", message="the batch does not fit")
    sys.exit(1)
loading = samples / (500 * min(workers, 4))
speed = {"cpu": 100, "rtx8000": 2000, "a100l": 4000}[os.environ["TRAWL_GPU"]]
computing = 0 if mode == "noop" else 0.01 + samples / speed
for _ in range(20):
    phases = {"data_wait": loading, "forward": computing}
    report(event="step", samples=samples, seconds=loading + computing, phases=phases)
report(event="metric", name="loss", value=2.25)
if int(os.environ.get("WORLD_SIZE", "1")) > 1:
    sums = {"name": "allreduce", "calls": 20, "bytes": 2000, "seconds": 0.2}
    report(
        event="communication", source="events.py", steps=20, seconds=0.2, exposed_s=0.1, collectives=[sums]
    )
