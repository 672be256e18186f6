"""A training loop that speaks trawl's trial protocol: a line fitted to generated points by gradient descent."""

import argparse
import json
import os
import random
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def report(**event: object) -> None:
    with open(os.environ["TRAWL_EVENTS"], "a") as events:
        events.write(json.dumps(event) + "\n")


def should_stop(step: int) -> bool:
    stop = Path(os.environ["TRAWL_STOP"])
    return stop.exists() and step >= int(stop.read_text())


def load_sample(_index: int) -> tuple[float, float]:
    time.sleep(0.001)  # Stands for reading a file.
    x = random.uniform(-1, 1)
    return x, 3 * x + random.gauss(0, 0.1)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--workers", type=int, required=True)
    parser.add_argument("--batch-size", type=int, required=True)
    arguments = parser.parse_args()
    mode = os.environ["TRAWL_MODE"]
    report(event="start", mode=mode)

    slope = 0.0
    step = 0
    batch: list[tuple[float, float]] = []
    with ThreadPoolExecutor(arguments.workers) as loader:
        last = time.perf_counter()
        while not should_stop(step):
            if mode != "synthetic" or not batch:
                batch = list(loader.map(load_sample, range(arguments.batch_size)))
            if mode != "noop":
                slope -= 0.1 * sum((slope * x - y) * x for x, y in batch) / len(batch)
            now = time.perf_counter()
            report(event="step", samples=len(batch), seconds=now - last)
            last = now
            step += 1
    report(event="metric", name="slope", value=slope)


if __name__ == "__main__":
    main()
