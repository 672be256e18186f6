"""The noop mode: reads the training loaders epoch after epoch, in the program's place."""

from __future__ import annotations

from typing import NoReturn

from trawl.loaders.loops import Pass, PassIterator
from trawl.loaders.manager import Feed
from trawl.reporter import Participant
from trawl.steps.recorder import Steps


def drain(passes: list[Pass], participant: Participant, feed: Feed, steps: Steps) -> NoReturn:
    """Never lets the program's loop end, or it would go on to validate and save an untrained model."""
    ledger = feed.ledger
    ledger.stop_watching()
    ledger.take_pass(None)
    participant.meter.spans = []
    steps.begin_first_step(None if passes[-1].batches else passes[-1].began)

    def read(iterator: PassIterator) -> PassIterator:
        while True:
            try:
                feed.fetcher.next_batch(iterator)
                return iterator
            except StopIteration:
                record = iterator.trawl_pass
            if not record.batches:
                if participant.meter.steps > 1:
                    participant.leave(0)
                cause = "gave no batch when it was iterated again" if participant.meter.steps else "is empty"
                participant.fail("no_steps", f"the training loader ({record.describe()}) {cause}")
            # The old workers must be gone before new ones start, as in the program's own loop.
            iterator.trawl_batches = iter(())
            iterator = feed.reopen(record)

    iterators = [record.live_iterator() or feed.reopen(record) for record in passes]
    while True:
        iterators = [read(iterator) for iterator in iterators]
        for iterator in iterators:
            iterator.trawl_pass.trains = True
        tally = ledger.take_pass(None)
        assert tally is not None
        steps.end(tally)
