"""A trial that takes one second, and whose rate is best at known values. trawl runs it, and submitit calls it."""

import json
import os
import time

STEPS = 10
BEST = {"num_workers": 6, "prefetch": 4, "precision": 2, "batch_size": 7, "accumulation": 2}
GPU_SPEED = {"cpu": 1, "v100": 20, "rtx8000": 40}


def steps(params, gpu):
    """The samples and seconds of each step. A value next to the best loses a third, which no noise hides."""
    distance = sum(abs(value - BEST[name]) for name, value in params.items())
    samples = round(10_000 * GPU_SPEED[gpu] / (1 + distance / 2))
    for _ in range(STEPS):
        start = time.monotonic()
        time.sleep(1 / STEPS)
        yield samples, time.monotonic() - start


def rate(params, gpu):
    samples, seconds = zip(*steps(params, gpu), strict=True)
    return sum(samples) / sum(seconds)


def rates(points, gpu):
    return [rate(params, gpu) for params in points]


if __name__ == "__main__":
    with open(os.environ["TRAWL_PARAMS"]) as given, open(os.environ["TRAWL_EVENTS"], "a", 1) as events:
        for samples, seconds in steps(json.load(given), os.environ["TRAWL_GPU"]):
            print(json.dumps({"event": "step", "samples": samples, "seconds": seconds}), file=events)
