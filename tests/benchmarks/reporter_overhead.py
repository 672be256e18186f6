"""What the reporter and the runner's telemetry cost a PyTorch loop of 10 ms steps.

A step fetches a batch, trains a model of a few weights, and spins for 10 ms in place of a real one, whose own
noise would hide the cost. The loop times itself, alone and under `trawl run` in turn. The runner may have a core to
itself, so its CPU time is added as if it had taken that from the loop.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from reporter_trials import cpu_seconds, environment, run_trial

STEP_SECONDS = 0.010
TARGET = 0.01
# Long enough to hold several of the reporter's writes, and short enough that most hold no disturbance.
BLOCK_STEPS = 15
WARM_UP_BLOCKS = 4


def parent_cpu_seconds() -> float:
    """Under trawl, the parent is the tracer, and its parent is the runner."""
    grandparent = int(Path(f"/proc/{os.getppid()}/stat").read_text().rpartition(") ")[2].split()[1])
    return cpu_seconds([os.getppid(), grandparent])


def timed_loop(program: str, steps: int, result: Path) -> None:
    import torch

    has_tokens = program == "tokens"
    model = torch.nn.Embedding(2, 1) if has_tokens else torch.nn.Linear(4, 1)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.0)
    data = torch.ones(4 * steps, 4, dtype=torch.long if has_tokens else torch.float)
    batches = data.split(4) if program == "no-loader" else torch.utils.data.DataLoader(data, batch_size=4)
    marks = []
    for number, batch in enumerate(batches):
        if number % BLOCK_STEPS == 0:
            marks.append((time.perf_counter(), parent_cpu_seconds()))
        deadline = time.perf_counter() + STEP_SECONDS
        while time.perf_counter() < deadline:
            pass
        model(batch).sum().backward()
        optimizer.step()
    walls, parents = zip(*marks[WARM_UP_BLOCKS:], strict=True)
    blocks = [end - begin for begin, end in zip(walls, walls[1:], strict=False)]
    step = statistics.median(blocks) / BLOCK_STEPS
    parent = (parents[-1] - parents[0]) / len(blocks) / BLOCK_STEPS
    result.write_text(json.dumps({"step": step, "parent": parent}))


def time_once(trawl: str | None, program: str, steps: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        result = Path(folder, "result.json")
        call = f"from reporter_overhead import *; timed_loop({program!r}, {steps}, Path({str(result)!r}))"
        command = [
            sys.executable,
            "-c",
            f"import sys; sys.path.append({os.path.dirname(os.path.abspath(__file__))!r}); {call}",
        ]
        if trawl is None:
            subprocess.run(command, env=environment(), check=True)
        else:
            reporter = {"attach": True, "protect": True, "writable": [str(result)]}
            # Longer than the loop, so that it ends by itself.
            measure = {"min_time": f"{steps}s", "max_time": f"{steps}s"}
            run_trial(trawl, Path(folder), {"command": command, "reporter": reporter}, measure)
        figures: dict[str, float] = json.loads(result.read_text())
        return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trawl", help="the path of the trawl program")
    parser.add_argument("--program", choices=["loader", "tokens", "no-loader"], default="loader")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--steps", type=int, default=900)
    options = parser.parse_args()
    if options.steps < BLOCK_STEPS * (WARM_UP_BLOCKS + 2):
        parser.error(f"--steps must be at least {BLOCK_STEPS * (WARM_UP_BLOCKS + 2)}")

    in_loop, in_runner = [], []
    for number in range(options.rounds):
        order = [None, options.trawl] if number % 2 == 0 else [options.trawl, None]
        results = {trawl: time_once(trawl, options.program, options.steps) for trawl in order}
        alone, measured = results[None], results[options.trawl]
        in_loop.append(measured["step"] / alone["step"] - 1)
        in_runner.append(measured["parent"] / alone["step"])
        print(
            f"a step alone {alone['step'] * 1e3:.3f} ms, under trawl {measured['step'] * 1e3:.3f} ms, "
            f"and {measured['parent'] * 1e3:.3f} ms of the runner's CPU",
            flush=True,
        )
    loop, runner = statistics.median(in_loop), statistics.median(in_runner)
    verdict = "under" if loop + runner < TARGET else "over"
    if statistics.median(abs(share - loop) for share in in_loop) > TARGET / 2 or loop < -TARGET / 2:
        verdict = "but the rounds differ too much to judge"
    print(f"the loop is slower by {loop:.2%}, and the runner uses {runner:.2%} of a core")
    print(f"together {loop + runner:.2%}, {verdict} the target of {TARGET:.0%}")


if __name__ == "__main__":
    main()
