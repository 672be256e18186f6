"""Trains a small network in NumPy, timed in CPU seconds so that other work on the machine matters little."""

import json
import os
import time
from pathlib import Path

import numpy as np

params = json.loads(Path(os.environ["TRAWL_PARAMS"]).read_text())
size, chunks, dtype, order = (params[name] for name in ["batch_size", "chunks", "dtype", "order"])
random = np.random.default_rng(0)
inputs, targets = random.random((2, size, 256)).astype(dtype)
weights = [np.asarray(random.normal(0, 0.05, (256, 256)), dtype, order=order) for _ in range(2)]
velocities = [np.zeros_like(matrix) for matrix in weights]


def gradients(x, y):
    hidden = np.maximum(x @ weights[0], 0)
    error = (hidden @ weights[1] - y) / size
    return x.T @ (error @ weights[1].T * (hidden > 0)), hidden.T @ error


def train_step():
    parts = map(gradients, np.split(inputs, chunks), np.split(targets, chunks))
    for layer, gradient in enumerate(map(sum, zip(*parts, strict=True))):
        if params["update"] == "momentum":
            velocities[layer] = gradient = 0.9 * velocities[layer] + gradient
        if params["update"] == "in_place":
            weights[layer] -= 1e-3 * gradient
        else:
            weights[layer] = np.asarray(weights[layer] - 1e-3 * gradient, order=order)


with open(os.environ["TRAWL_EVENTS"], "a", buffering=1) as events:
    while not os.path.exists(os.environ["TRAWL_STOP"]):
        began = time.thread_time()
        train_step()
        print(
            json.dumps({"event": "step", "samples": size, "seconds": time.thread_time() - began}), file=events
        )
