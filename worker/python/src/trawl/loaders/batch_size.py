"""How many samples a batch holds. A tensor's first dimension is the last resort: it may be time."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from trawl.shapes import Shape, arrays_in, shapes_of

_DEEPEST_WRAPPING = 4


def length_of(sized: Any) -> int | None:
    try:
        return len(sized)
    except (TypeError, NotImplementedError, ValueError, AttributeError):
        return None


def whole_batch_sampler(loader: Any) -> Any:
    """A BatchSampler that was given as the `sampler`, so that the data set fetches a batch as one item."""
    sampler = getattr(loader, "sampler", None)
    is_one = any(kind.__name__ == "BatchSampler" for kind in type(sampler).__mro__)
    return sampler if is_one and getattr(loader, "batch_size", 0) in (1, None) else None


def sized_samplers(loader: Any) -> list[Any]:
    """The batch sampler and those that it wraps, as far as they have a batch size. The outermost comes first."""
    found, sampler = [], whole_batch_sampler(loader)
    if sampler is None:
        sampler = getattr(loader, "batch_sampler", None)
    for _ in range(_DEEPEST_WRAPPING):
        parts = getattr(sampler, "__dict__", {})
        if isinstance(parts.get("batch_size"), int):
            found.append(sampler)
        inner = (
            part for part in parts.values() if hasattr(part, "__iter__") and not hasattr(part, "dataset")
        )
        sampler = next((part for part in inner if hasattr(part, "batch_size")), parts.get("batch_sampler"))
        if sampler is None:
            break
    return found


def batch_size_of(loader: Any) -> int | None:
    for holder in (*sized_samplers(loader), getattr(loader, "batch_sampler", None), loader):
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
            size = length_of(indices)
            # One item that is a list of indices is a batch.
            is_nested = size == 1 and isinstance(indices, list) and isinstance(indices[0], list)
            sizes.append(len(indices[0]) if is_nested else size)
            yield indices


class BatchSizer:
    """Finds the size of each batch of one loop. `method` says how, for the provenance."""

    def __init__(self, loader: Any, given: float | Callable[[Any], float] | None) -> None:
        self.method = ""
        self.recorder: RecordingSampler | None = None
        self.is_given = given is not None
        # Whether the sampler says what an item holds.
        self.knows_items = whole_batch_sampler(loader) is not None
        # Where the model has shown that the items are batches: the leading axes that count the samples.
        self.inner_axes = 0
        self._given = given
        self._batch_size = batch_size_of(loader)
        self._shape_agrees: bool | None = None

    def resized(self, loader: Any, batch_ratio: float) -> BatchSizer:
        """For the same loader with another batch size."""
        given = self._given
        return BatchSizer(loader, given * batch_ratio if isinstance(given, (int, float)) else given)

    def unfold(self, shape: Shape) -> int:
        self.method = "the model's input, since the data set's items are batches"
        return math.prod(shape[: self.inner_axes])

    def size_and_samples(self, size: int | None, batch: Any) -> tuple[int | None, float | None]:
        """From what `count` gave. The two differ where the user counts in another unit."""
        if self._given is not None:
            self.method = "as given"
            return size, float(self._given(batch) if callable(self._given) else self._given)
        if self.inner_axes and (shapes := shapes_of(arrays_in(batch))):
            size = self.unfold(shapes[0])
        return size, size

    def count(self, batch: Any) -> int | None:
        """The batch's items, by the loader."""
        sizes = None if self.recorder is None else self.recorder.sizes
        ordered = sizes.popleft() if sizes else None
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
