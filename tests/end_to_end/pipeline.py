"""A loader that overlaps with a model, on a clock of its own: a step takes as long as the slower of them."""

import json
import os
from pathlib import Path

params = json.loads(Path(os.environ["TRAWL_PARAMS"]).read_text())
mode, gpu = os.environ["TRAWL_MODE"], os.environ["TRAWL_GPU"]
ranks, rank = int(os.environ.get("WORLD_SIZE", 1)), int(os.environ.get("RANK", 0))
batch = params.get("batch_size", 100)

# A worker with a CPU of its own loads 300 samples a second.
loading = (
    0
    if mode == "synthetic"
    else batch / (300 * min(params.get("num_workers", 4), int(os.environ["TRAWL_CPUS"])))
)
speed = {"cpu": params.get("cpu_speed", 10), "rtx8000": 400, "a100l": 500}[gpu]
computing = 0 if mode == "noop" else batch / speed + params.get("exchange", 0) * (ranks - 1)
step = {"event": "step", "samples": batch, "seconds": max(loading, computing)}
if params.get("timers"):
    reading = loading * params.get("reading", 0.1)
    step["phases"] = {"data_wait": step["seconds"] - computing, "read": reading, "decode": loading - reading}

start = {"event": "start", "mode": None if params.get("unconfirmed") else mode}
events = [start, {"event": "metric", "name": "epoch_samples", "value": params.get("epoch", 0)}] + [step] * 20
Path(os.environ["TRAWL_EVENTS"] + (f".{rank}" if rank else "")).write_text(
    "".join(json.dumps(event) + "\n" for event in events)
)
