"""A workload with known rates, phases and memory limits, which says what it is told to in every place it can."""

import json
import os
import sys
import time
from pathlib import Path

params = json.loads(Path(os.environ["TRAWL_PARAMS"]).read_text())
mode, gpu = os.environ["TRAWL_MODE"], os.environ["TRAWL_GPU"]

rank, ranks = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))


def emit(**event):
    with open(os.environ["TRAWL_EVENTS"] + (f".{rank}" if rank else ""), "a") as events:
        events.write(json.dumps(event) + "\n")


batch, text = params["batch_size"], params.get("text")
if params.get("fail"):
    sys.exit(text)
if batch > (128 if params["precision"] == "fp32" else 256):
    raise RuntimeError("CUDA out of memory")
rate = min(params["num_workers"], 4) * params.get("disk", 1000)
if mode != "noop":
    rate *= {"cpu": 0.01, "slow": 0.1, "fast": 0.2}[gpu] * (1.5 if params["precision"] == "bf16" else 1)
    rate *= 1.25 if batch > 64 else 1

emit(event="start", mode=mode, provenance={text: text, "disk": params.get("disk", 1000)} if text else {})
time.sleep(params.get("sleep", 0))
for step in range(41):
    # Slower and faster spells give the interval a width.
    seconds = batch / rate * (1.1 if step // 10 % 2 else 0.9) if params.get("noise") else batch / rate
    shares = {"data_wait": 0.25, "forward": 0.5} | ({text: 0.125} if text else {})
    phases = {name: share * seconds for name, share in shares.items()}
    if ranks > 1:
        phases["communication"] = 0.25
    emit(event="step", samples=batch, seconds=seconds + phases.get("communication", 0), phases=phases)
if ranks > 1:
    totals = {"name": "allreduce", "calls": 41, "bytes": 41 * 1024, "seconds": 41 * 0.4}
    emit(
        event="communication",
        source="test",
        steps=41,
        seconds=41 * 0.4,
        exposed_s=41 * 0.25,
        collectives=[totals],
    )
if text:
    emit(event="metric", name=text, value=1_281_167)
