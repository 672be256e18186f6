"""Takes batches from the program's loaders, timing and counting each."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from typing import Any

from trawl import process
from trawl.counting import RecordingSampler
from trawl.finder import Finder
from trawl.meter import DATA_WAIT, Meter
from trawl.passes import Pass, PassIterator
from trawl.replay import CachedBatch


class Fetcher(threading.local):
    """Each thread has its own."""

    def __init__(self, meter: Meter, finder: Finder, keeps_first_batch: bool) -> None:
        # Loaders and models inside a loader are its own business.
        self.inside_loader = False
        self._meter = meter
        self._finder = finder
        self._keeps_first_batch = keeps_first_batch
        # A prefetching thread's wait is not the training's.
        self._is_main_thread = threading.current_thread() is threading.main_thread()

    def start(self, record: Pass, make_iterator: Callable[[Any], Iterator[Any]]) -> Iterator[Any]:
        attributes = getattr(record.loader, "__dict__", {})
        sampler = attributes.get("batch_sampler") if _orders_batches_plainly(record.loader) else None
        begin = self._begin_wait(record)
        self.inside_loader = True
        try:
            if sampler is not None:
                attributes["batch_sampler"] = RecordingSampler(sampler)
            batches = make_iterator(record.loader)
        finally:
            self.inside_loader = False
            if sampler is not None:
                attributes["batch_sampler"] = sampler
        # Persistent workers keep the recorder of their first pass.
        recorder = getattr(batches, "_index_sampler", None)
        record.counter.recorder = recorder if isinstance(recorder, RecordingSampler) else None
        if begin is not None:
            self._meter.add_span(DATA_WAIT, begin, record)
        return batches

    def next_batch(self, iterator: PassIterator) -> Any:
        record = iterator.trawl_pass
        begin = (
            self._meter.clock.mark() if record.trains and self._is_main_thread else self._begin_wait(record)
        )
        self.inside_loader = True
        try:
            if record.replayed is None:
                batch = next(iterator.trawl_batches)
                samples = record.counter.count(batch)
            elif record.replay_length is None or record.batches < record.replay_length:
                batch, samples = record.replayed.copy(), record.replayed.samples
            else:
                raise StopIteration
        except StopIteration:
            record.exhausted = True
            raise
        finally:
            self.inside_loader = False
            if begin is not None:
                self._meter.add_span(DATA_WAIT, begin, record)
        if self._keeps_first_batch and self._finder.chosen is None and not record.batches:
            try:
                record.first_batch = CachedBatch(batch, samples)
            except Exception as error:  # Matters only if this pass turns out to train.
                record.first_batch = error
        record.batches += 1
        record.unstepped_batches += 1
        record.unstepped_samples += samples or 0
        record.uncountable |= samples is None
        self._finder.fetched(record)
        return batch

    def drop_other_waits(self) -> None:
        """The wait for a second loader that runs beside the first is training's; that for validation is not."""
        self._meter.spans = [
            span
            for span in self._meter.spans
            if (owner := span[3]) is None
            or owner.trains
            or (owner.with_gradients and owner.live_iterator() is not None)
        ]

    def _begin_wait(self, record: Pass) -> Any:
        if self._is_main_thread and (
            record.trains or record.with_gradients or self._finder.may_train(record)
        ):
            return self._meter.mark()
        return None


def _orders_batches_plainly(loader: Any) -> bool:
    """Whether a batch sampler's indices are the batch, and nothing else looks at that sampler."""
    torch = process.loaded_torch()
    if torch is None or "batch_sampler" not in getattr(loader, "__dict__", {}):
        return False
    data = torch.utils.data
    is_plain = getattr(type(loader), "_get_iterator", None) is data.DataLoader._get_iterator
    return is_plain and not isinstance(loader.dataset, data.IterableDataset)
