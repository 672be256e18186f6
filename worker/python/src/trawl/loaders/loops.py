"""One loop over a loader: what is known of it, and the iterator that the program gets."""

from __future__ import annotations

import os
import sys
import weakref
from collections.abc import Callable, Iterator
from time import perf_counter
from types import FrameType
from typing import Any

from trawl import frameworks, process, ranks, sources
from trawl.loaders.batch_size import BatchSizer, batch_size_of, length_of
from trawl.loaders.duplicates import DuplicateCheck
from trawl.loaders.synthetic import CachedBatch

_MADE_AT = "_trawl_made_at"
_DEEPEST_WRAPPING = 8


def _call_sites() -> list[str]:
    """The callers as `file:line`: the user's own from the innermost outwards, then those in libraries."""
    own: list[str] = []
    libraries: list[str] = []
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        file = frame.f_code.co_filename
        if not sources.is_reporter(file):
            (libraries if sources.is_library(file) else own).append(f"{file}:{frame.f_lineno}")
        frame = frame.f_back
    return own + libraries or ["unknown:0"]


def _names_one_of(name: str, sites: list[str]) -> bool:
    return any(site == name or site.endswith(os.sep + name) for site in sites)


def remember_creation(loader: Any) -> None:
    vars(loader).setdefault(_MADE_AT, _call_sites())


def _data_set_classes(loader: Any) -> list[str]:
    """The class of the data set, then those that it wraps, as a Subset does."""
    names: list[str] = []
    data = getattr(loader, "dataset", None)
    while data is not None and len(names) < _DEEPEST_WRAPPING:
        names.append(type(data).__name__)
        data = getattr(data, "__dict__", {}).get("dataset")
    return names or [type(loader).__name__]


class LoaderLoop:
    """All that follows from one `iter(loader)`: an epoch, a validation run or a peek at one batch."""

    def __init__(self, loader: Any, start: Callable[[Any], Iterator[Any]], explicit: bool) -> None:
        self.loader = loader
        self.start = start
        self.explicit = explicit
        self.began = perf_counter()
        self.with_gradients = process.gradients_enabled()
        self._iterated_at = _call_sites()
        self._made_at: list[str] = getattr(loader, "__dict__", {}).get(_MADE_AT, self._iterated_at)
        self._classes = _data_set_classes(loader)
        self.data = getattr(loader, "dataset", loader)
        self.data_length = length_of(self.data)
        # Shared by the loaders of a program that makes a new one for each epoch.
        self.origin = (self._made_at[0], self._classes[0])
        # Names this loop in another run of the program, whatever the overrides.
        self.signature = f"{self.origin} of {self.data_length}, iterated at {self._iterated_at[0]}"

        self.sizer = BatchSizer(loader, None)
        self.is_dispatched = any(framework.is_dispatching() for framework in frameworks.known())
        # Its count stands, whatever the model's input shows.
        self.is_trusted = self.is_dispatched and ranks.count_joined() > 1
        self.may_train = True
        self.trains = False
        self.has_stepped = False
        # After another loop had trained.
        self.opened_late = False
        # The program skipped its first batches.
        self.was_resumed = False
        self.exhausted = False
        self.batches = 0
        self.batch_size_seen: int | None = None
        self.duplicates: DuplicateCheck | None = None
        self.has_duplicates = False
        self.keeps_first_batch = False
        # For the synthetic mode: the first batch, or why it could not be kept.
        self.first_batch: CachedBatch | Exception | None = None
        self.replayed: CachedBatch | None = None
        self.replay_length: int | None = None
        self._iterator: Callable[[], LoopIterator | None] = lambda: None

    def make_iterator(
        self, batches: Iterator[Any], next_batch: Callable[[LoopIterator], Any]
    ) -> LoopIterator:
        iterator = LoopIterator(self, batches, next_batch)
        self._iterator = weakref.ref(iterator)
        return iterator

    def live_iterator(self) -> LoopIterator | None:
        """None once the loop has ended or the program has let go of it."""
        return None if self.exhausted else self._iterator()

    def is_named(self, name: str) -> bool:
        return name in self._classes or _names_one_of(name, self._made_at + self._iterated_at)

    def is_live(self) -> bool:
        return not self.exhausted and self._iterator() is not None

    def is_stream(self) -> bool:
        torch = process.loaded_torch()
        return torch is not None and isinstance(self.data, torch.utils.data.IterableDataset)

    def skipped_batches(self) -> int:
        """A program may resume with a loader that is only the rest of the epoch."""
        return sum(framework.skipped_batches(self.loader) for framework in frameworks.known())

    def describe(self) -> str:
        return f"{self._classes[0]} at {os.path.basename(self._made_at[0])}"

    def length(self) -> int | None:
        """In batches. Asking a DataLoader over a stream for its length would arm a warning of PyTorch's."""
        if not self.is_stream():
            return length_of(self.loader)
        if self.data_length is None:
            return None
        whole, rest = divmod(self.data_length, batch_size_of(self.loader) or 1)
        return whole + (rest > 0 and not getattr(self.loader, "drop_last", False))

    def expected_samples(self, per_batch: float) -> float | None:
        """What this rank gets in an epoch."""
        batches, size = self.length(), batch_size_of(self.loader)
        if not batches:
            return None
        batches += self.skipped_batches()
        if not self.sizer.is_given and not self.sizer.inner_axes and size:
            for exact in (length_of(getattr(self.loader, "sampler", None)), self.data_length):
                if exact and (batches - 1) * size < exact <= batches * size:
                    return exact
        return batches * per_batch


class LoopIterator:
    def __init__(
        self, loop: LoaderLoop, batches: Iterator[Any], next_batch: Callable[[LoopIterator], Any]
    ) -> None:
        self.trawl_loop = loop
        self.trawl_batches = batches
        self._next_batch = next_batch

    def __iter__(self) -> LoopIterator:
        return self

    def __next__(self) -> Any:
        return self._next_batch(self)

    def __len__(self) -> int:
        length = self.trawl_loop.length()
        if length is None:
            raise TypeError("the loader has no length")
        return length

    def __bool__(self) -> bool:
        return True

    def __getattr__(self, name: str) -> Any:
        if name == "trawl_batches":  # Asked before __init__, as copy does.
            raise AttributeError(name)
        return getattr(self.trawl_batches, name)
