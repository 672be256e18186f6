"""How many samples a batch holds. A tensor's first dimension is the last resort: it may be time."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator, Mapping
from typing import Any


def length_of(sized: Any) -> int | None:
    try:
        return len(sized)
    except (TypeError, NotImplementedError, ValueError, AttributeError):
        return None


def batch_size_of(loader: Any) -> int | None:
    for holder in (getattr(loader, "batch_sampler", None), loader):
        size = getattr(holder, "batch_size", None)
        if isinstance(size, int):
            return size
    return None


def first_dimension(batch: Any) -> int | None:
    shape = getattr(batch, "shape", None)
    if isinstance(shape, tuple):
        return int(shape[0]) if shape else None
    if isinstance(batch, Mapping):
        batch = tuple(batch.values())
    elif not isinstance(batch, (list, tuple)):
        return None
    elif batch and isinstance(batch[0], (str, bytes, int, float)):
        return len(batch)
    for part in batch:
        size = first_dimension(part)
        if size is not None:
            return size
    return None


class RecordingSampler:
    """Stands in for a batch sampler, and keeps the size of each batch that it orders."""

    def __init__(self, sampler: Any) -> None:
        self._sampler = sampler
        self.sizes: deque[int | None] = deque()

    def __iter__(self) -> Iterator[Any]:
        self.sizes = deque()
        return self._record(iter(self._sampler), self.sizes)

    def __len__(self) -> int:
        return len(self._sampler)

    @staticmethod
    def _record(batches: Iterator[Any], sizes: deque[int | None]) -> Iterator[Any]:
        for indices in batches:
            sizes.append(length_of(indices))
            yield indices


class SampleCounter:
    """Counts the batches of one pass. `method` says how, for the provenance."""

    def __init__(self, loader: Any, given: float | Callable[[Any], float] | None) -> None:
        self.method = ""
        self.recorder: RecordingSampler | None = None
        self.is_given = given is not None
        self._given = given
        self._batch_size = batch_size_of(loader)
        self._shape_agrees: bool | None = None

    def count(self, batch: Any) -> float | None:
        sizes = None if self.recorder is None else self.recorder.sizes
        ordered = sizes.popleft() if sizes else None
        if self._given is not None:
            self.method = "as given"
            return float(self._given(batch) if callable(self._given) else self._given)
        if ordered is not None:
            self.method = "the batch sampler's indices"
            return ordered
        if self._batch_size is None:
            self.method = "the batch's first dimension"
            return first_dimension(batch)
        self.method = "the loader's batch size"
        # Where the first dimension has always been the batch size, a smaller one is a stream's last batch.
        if self._shape_agrees is False:
            return self._batch_size
        size = first_dimension(batch)
        if self._shape_agrees is None:
            self._shape_agrees = size == self._batch_size
        if size is None or size > self._batch_size:
            self._shape_agrees = False
        return size if self._shape_agrees else self._batch_size
