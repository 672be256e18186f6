"""Takes batches from the program's loaders, timing and counting each."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from typing import Any

from trawl import process
from trawl.loaders.batch_size import RecordingSampler
from trawl.loaders.loops import LoaderLoop, LoopIterator
from trawl.loaders.synthetic import CachedBatch
from trawl.reporter import Reporter
from trawl.samples.counter import StepCounter
from trawl.samples.counts import LoadedBatch, StepCount
from trawl.timing.meter import DATA_WAIT


class BatchReader(threading.local):
    """Each thread has its own."""

    def __init__(self, reporter: Reporter, step_counter: StepCounter) -> None:
        # Loaders and models inside a loader are its own business.
        self.inside_loader = False
        # A prefetching thread's wait is not the training's.
        self.is_main_thread = threading.current_thread() is threading.main_thread()
        self._reporter = reporter
        self._meter = reporter.meter
        self._step_counter = step_counter

    def start(self, loop: LoaderLoop) -> Iterator[Any]:
        attributes = getattr(loop.loader, "__dict__", {})
        sampler = attributes.get("batch_sampler") if _orders_batches_plainly(loop.loader) else None
        begin = self._enter_loader(loop)
        try:
            if sampler is not None:
                attributes["batch_sampler"] = RecordingSampler(sampler)
            batches = loop.start(loop.loader)
        finally:
            self._leave_loader(loop, begin)
            if sampler is not None:
                attributes["batch_sampler"] = sampler
        # Persistent workers keep the recorder of their first loop.
        recorder = getattr(batches, "_index_sampler", None)
        loop.sizer.recorder = recorder if isinstance(recorder, RecordingSampler) else None
        return batches

    def next_batch(self, iterator: LoopIterator) -> Any:
        loop, step_counter = iterator.trawl_loop, self._step_counter
        begin = self._enter_loader(loop)
        try:
            if loop.replayed is None:
                batch = next(iterator.trawl_batches)
                size = loop.sizer.count(batch)
            elif loop.replay_length is None or loop.batches < loop.replay_length:
                batch, size = loop.replayed.copy(), loop.replayed.size
            else:
                raise StopIteration
            step_counter.add_batch(LoadedBatch(loop, size, batch), batch, self.is_main_thread)
        except StopIteration:
            loop.exhausted = True
            if self.is_main_thread:
                step_counter.loop_ended()
            raise
        finally:
            self._leave_loader(loop, begin)
        if loop.keeps_first_batch and not loop.batches:
            try:
                loop.first_batch = CachedBatch(batch, size)
            except Exception as error:  # Matters only if this loop turns out to train.
                loop.first_batch = error
        loop.batches += 1
        if loop.duplicates is not None and loop.replayed is None:
            self._look_for_duplicates(loop, batch)
        return batch

    def drop_other_waits(self, count: StepCount) -> None:
        """The wait for a second loader that runs beside the first is training's; that for validation is not."""
        spans = [
            span
            for span in self._meter.spans
            if (owner := span[3]) is None or owner.trains or (owner.with_gradients and owner.is_live())
        ]
        if not self._meter.steps and any(loop.was_resumed for loop in count.loops):
            # The first wait stands in for an epoch's turn, in which no batches are skipped.
            waits = [span for span in spans if span[3] is not None]
            spans = [span for span in spans if span[3] is None] + waits[: 1 + count.batches]
        self._meter.spans = spans

    def _enter_loader(self, loop: LoaderLoop) -> Any:
        self.inside_loader = True
        if not self.is_main_thread:
            return None
        if self._step_counter.is_watching:
            self._step_counter.watch.stop()
        return self._meter.clock.mark() if loop.with_gradients or loop.may_train else None

    def _leave_loader(self, loop: LoaderLoop, begin: Any) -> None:
        self.inside_loader = False
        if begin is not None:
            self._meter.add_span(DATA_WAIT, begin, loop)
        if self._step_counter.is_watching and self.is_main_thread:
            self._step_counter.watch.start()

    def _look_for_duplicates(self, loop: LoaderLoop, batch: Any) -> None:
        assert loop.duplicates is not None
        loop.has_duplicates = loop.has_duplicates or loop.duplicates.finds_duplicates(batch)
        if loop.has_duplicates and loop.trains:
            self._reporter.refuse(
                "unsupported",
                f"each of the {loop.duplicates.workers} workers gives the same samples, because the "
                f"IterableDataset ({loop.describe()}) does not share its data among them. "
                "Split it with torch.utils.data.get_worker_info(), or use at most one worker",
            )


def _orders_batches_plainly(loader: Any) -> bool:
    """Whether a batch sampler's indices are the batch, and nothing else looks at that sampler."""
    torch = process.loaded_torch()
    if torch is None or "batch_sampler" not in getattr(loader, "__dict__", {}):
        return False
    data = torch.utils.data
    is_plain = getattr(type(loader), "_get_iterator", None) is data.DataLoader._get_iterator
    return is_plain and not isinstance(loader.dataset, data.IterableDataset)
