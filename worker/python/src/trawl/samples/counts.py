"""What one step trained on."""

from __future__ import annotations

from typing import Any

from trawl import process
from trawl.loaders.loops import LoaderLoop
from trawl.model.calls import Call
from trawl.shapes import Shape

BY_THE_MODEL = "the model's input"


class LoadedBatch:
    """One batch, and what the program did between it and the next."""

    __slots__ = (
        "calls",
        "is_trusted",
        "loop",
        "met_model",
        "precedes_backward",
        "samples",
        "shapes",
        "size",
        "with_gradients",
    )

    def __init__(self, loop: LoaderLoop, size: int | None, batch: Any) -> None:
        self.loop = loop
        self.size, self.samples = loop.sizer.size_and_samples(size, batch)
        loop.batch_size_seen = loop.batch_size_seen or self.size
        self.with_gradients = process.gradients_enabled()
        self.shapes: list[Shape] = []
        self.calls: list[Call] = []
        # It was trained on while the model was not being watched.
        self.is_trusted = False
        self.met_model = self.precedes_backward = False


class StepCount:
    __slots__ = ("batch_size", "batches", "loops", "method", "problem", "samples")

    def __init__(self, samples: float, batch_size: float | None, method: str) -> None:
        self.samples = samples
        # Of one batch, as it was seen, whatever the unit of `samples`.
        self.batch_size = batch_size
        self.method = method
        self.batches = 1
        # The one that was fetched last comes last.
        self.loops: list[LoaderLoop] = []
        # Why the count cannot be relied on.
        self.problem = ""


def total_of(batches: list[LoadedBatch]) -> float:
    return sum(loaded.samples or 0 for loaded in batches)


def count_of(batches: list[LoadedBatch]) -> StepCount:
    """By the loaders' word alone."""
    last = batches[-1]
    count = StepCount(last.samples or 0, last.size, last.loop.sizer.method)
    count.loops = [last.loop]
    if len(batches) > 1:
        count.samples, count.batches = total_of(batches), len(batches)
        count.loops = list(dict.fromkeys(loaded.loop for loaded in reversed(batches)))[::-1]
        count.batch_size = next(loaded.size for loaded in batches if loaded.loop is last.loop)
    for loaded in batches:
        if loaded.samples is None:
            count.problem = f"a batch of {loaded.loop.describe()} does not show how many it holds"
    return count
