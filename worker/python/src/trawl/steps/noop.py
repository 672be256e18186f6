"""The noop mode: reads the training loaders epoch after epoch, in the program's place."""

from __future__ import annotations

from typing import NoReturn

from trawl.loaders.loops import LoaderLoop, LoopIterator
from trawl.loaders.manager import LoaderManager
from trawl.reporter import Reporter
from trawl.steps.recorder import StepRecorder


def drain(
    loops: list[LoaderLoop], reporter: Reporter, loaders: LoaderManager, steps: StepRecorder
) -> NoReturn:
    """Never lets the program's loop end, or it would go on to validate and save an untrained model."""
    step_counter = loaders.step_counter
    step_counter.stop_watching()
    step_counter.take_loop(None)
    reporter.meter.spans = []
    steps.begin_first_step(None if loops[-1].batches else loops[-1].began)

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
        steps.end(count)
