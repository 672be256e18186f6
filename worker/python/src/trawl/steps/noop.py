"""The noop mode: reads the training loaders epoch after epoch, in the program's place."""

from __future__ import annotations

from collections.abc import Iterator

from trawl.loaders.loops import LoaderLoop, LoopIterator
from trawl.loaders.manager import LoaderManager
from trawl.reporter import Reporter
from trawl.samples.counts import StepCount


def read_forever(loops: list[LoaderLoop], reporter: Reporter, loaders: LoaderManager) -> Iterator[StepCount]:
    """Yields a step for each batch of the loops.

    It never lets the program's loop end, or that would go on to validate and save an untrained model.
    """
    step_counter = loaders.step_counter
    step_counter.stop_watching()
    step_counter.take_loop(None)
    reporter.meter.spans = []

    def read(iterator: LoopIterator) -> LoopIterator:
        while True:
            try:
                loaders.reader.next_batch(iterator)
                return iterator
            except StopIteration:
                loop = iterator.trawl_loop
            if not loop.batches:
                if reporter.meter.steps > 1:
                    reporter.exit(0)
                cause = "gave no batch when it was iterated again" if reporter.meter.steps else "is empty"
                reporter.fail("no_steps", f"the training loader ({loop.describe()}) {cause}")
            # The old workers must be gone before new ones start, as in the program's own loop.
            iterator.trawl_batches = iter(())
            iterator = loaders.reopen(loop)

    iterators = [loop.live_iterator() or loaders.reopen(loop) for loop in loops]
    while True:
        iterators = [read(iterator) for iterator in iterators]
        for iterator in iterators:
            iterator.trawl_loop.trains = True
        count = step_counter.take_loop(None)
        assert count is not None
        yield count
