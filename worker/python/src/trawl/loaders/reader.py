"""Takes batches from the program's loaders, timing and counting each."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from typing import Any

from trawl import process
from trawl.loaders.batch_size import RecordingSampler
from trawl.loaders.loops import Pass, PassIterator
from trawl.loaders.synthetic import CachedBatch
from trawl.reporter import Participant
from trawl.samples.counter import Ledger
from trawl.samples.counts import Delivery, Tally
from trawl.timing.meter import DATA_WAIT


class Fetcher(threading.local):
    """Each thread has its own."""

    def __init__(self, participant: Participant, ledger: Ledger) -> None:
        # Loaders and models inside a loader are its own business.
        self.inside_loader = False
        # A prefetching thread's wait is not the training's.
        self.is_main_thread = threading.current_thread() is threading.main_thread()
        self._participant = participant
        self._meter = participant.meter
        self._ledger = ledger

    def start(self, record: Pass) -> Iterator[Any]:
        attributes = getattr(record.loader, "__dict__", {})
        sampler = attributes.get("batch_sampler") if _orders_batches_plainly(record.loader) else None
        begin = self._enter_loader(record)
        try:
            if sampler is not None:
                attributes["batch_sampler"] = RecordingSampler(sampler)
            batches = record.start(record.loader)
        finally:
            self._leave_loader(record, begin)
            if sampler is not None:
                attributes["batch_sampler"] = sampler
        # Persistent workers keep the recorder of their first pass.
        recorder = getattr(batches, "_index_sampler", None)
        record.counter.recorder = recorder if isinstance(recorder, RecordingSampler) else None
        return batches

    def next_batch(self, iterator: PassIterator) -> Any:
        record, ledger = iterator.trawl_pass, self._ledger
        begin = self._enter_loader(record)
        try:
            if record.replayed is None:
                batch = next(iterator.trawl_batches)
                size = record.counter.count(batch)
            elif record.replay_length is None or record.batches < record.replay_length:
                batch, size = record.replayed.copy(), record.replayed.size
            else:
                raise StopIteration
            ledger.deliver(Delivery(record, size, batch), batch, self.is_main_thread)
        except StopIteration:
            record.exhausted = True
            if self.is_main_thread:
                ledger.pass_ended()
            raise
        finally:
            self._leave_loader(record, begin)
        if record.keeps_first_batch and not record.batches:
            try:
                record.first_batch = CachedBatch(batch, size)
            except Exception as error:  # Matters only if this pass turns out to train.
                record.first_batch = error
        record.batches += 1
        if record.repeats is not None and record.replayed is None:
            self._look_for_repeats(record, batch)
        return batch

    def drop_other_waits(self, tally: Tally) -> None:
        """The wait for a second loader that runs beside the first is training's; that for validation is not."""
        spans = [
            span
            for span in self._meter.spans
            if (owner := span[3]) is None or owner.trains or (owner.with_gradients and owner.is_live())
        ]
        if not self._meter.steps and any(record.was_resumed for record in tally.passes):
            # The first wait stands in for an epoch's turn, in which no batches are skipped.
            waits = [span for span in spans if span[3] is not None]
            spans = [span for span in spans if span[3] is None] + waits[: 1 + tally.batches]
        self._meter.spans = spans

    def _enter_loader(self, record: Pass) -> Any:
        self.inside_loader = True
        if not self.is_main_thread:
            return None
        if self._ledger.is_watching:
            self._ledger.watch.stop()
        return self._meter.clock.mark() if record.with_gradients or record.may_train else None

    def _leave_loader(self, record: Pass, begin: Any) -> None:
        self.inside_loader = False
        if begin is not None:
            self._meter.add_span(DATA_WAIT, begin, record)
        if self._ledger.is_watching and self.is_main_thread:
            self._ledger.watch.start()

    def _look_for_repeats(self, record: Pass, batch: Any) -> None:
        assert record.repeats is not None
        record.has_repeats = record.has_repeats or record.repeats.finds_repeats(batch)
        if record.has_repeats and record.trains:
            self._participant.refuse(
                "unsupported",
                f"each of the {record.repeats.workers} workers gives the same samples, because the "
                f"IterableDataset ({record.describe()}) does not share its data among them. "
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
