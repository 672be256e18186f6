"""What one step trained on."""

from __future__ import annotations

from typing import Any

from trawl import process
from trawl.loaders.loops import Pass
from trawl.model.calls import Call
from trawl.shapes import Shape

BY_THE_MODEL = "the model's input"


class Delivery:
    """One batch, and what the program did between it and the next."""

    __slots__ = (
        "calls",
        "is_trusted",
        "met_model",
        "precedes_backward",
        "record",
        "samples",
        "shapes",
        "size",
        "with_gradients",
    )

    def __init__(self, record: Pass, size: int | None, batch: Any) -> None:
        self.record = record
        self.size, self.samples = record.counter.size_and_samples(size, batch)
        record.batch_size_seen = record.batch_size_seen or self.size
        self.with_gradients = process.gradients_enabled()
        self.shapes: list[Shape] = []
        self.calls: list[Call] = []
        # It was trained on while the model was not being watched.
        self.is_trusted = False
        self.met_model = self.precedes_backward = False


class Tally:
    __slots__ = ("batch_size", "batches", "method", "passes", "problem", "samples")

    def __init__(self, samples: float, batch_size: float | None, method: str) -> None:
        self.samples = samples
        # Of one batch, as it was seen, whatever the unit of `samples`.
        self.batch_size = batch_size
        self.method = method
        self.batches = 1
        # The one that was fetched last comes last.
        self.passes: list[Pass] = []
        # Why the count cannot be relied on.
        self.problem = ""


def total_of(deliveries: list[Delivery]) -> float:
    return sum(delivery.samples or 0 for delivery in deliveries)


def tally_of(deliveries: list[Delivery]) -> Tally:
    """By the loaders' word alone."""
    last = deliveries[-1]
    tally = Tally(last.samples or 0, last.size, last.record.counter.method)
    tally.passes = [last.record]
    if len(deliveries) > 1:
        tally.samples, tally.batches = total_of(deliveries), len(deliveries)
        tally.passes = list(dict.fromkeys(delivery.record for delivery in reversed(deliveries)))[::-1]
        tally.batch_size = next(delivery.size for delivery in deliveries if delivery.record is last.record)
    for delivery in deliveries:
        if delivery.samples is None:
            tally.problem = f"a batch of {delivery.record.describe()} does not show how many it holds"
    return tally
