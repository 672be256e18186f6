"""Where an epoch turns, and how many samples it has."""

from __future__ import annotations

from collections.abc import Callable

from trawl.loaders.loops import LoaderLoop
from trawl.samples.counts import StepCount


class Epochs:
    def __init__(self, report_length: Callable[[float | None], None]) -> None:
        self.number = 0
        self.samples = 0.0
        # The loop whose end is the epoch's.
        self.main_loop: LoaderLoop | None = None
        self._report_length = report_length
        # The samples expected of each loader of this epoch, until an epoch has been seen.
        self._expected: dict[tuple[object, int | None], float] = {}
        self._origins: set[object] = set()

    def begin_loops(self, new: list[LoaderLoop], count: StepCount, can_predict: bool) -> None:
        """These loops have just trained for the first time."""
        previous, longest = self.main_loop, max(reversed(new), key=lambda loop: loop.length() or 0)
        if previous is None or not previous.is_live() or self._replaces(longest, previous, count):
            self.main_loop = longest
            if previous is not None and (longest.origin in self._origins or longest.data is previous.data):
                # A loop that calls next(iter(loader)) for each batch has no epochs.
                if previous.exhausted or previous.batches > 1:
                    self._turn(previous, longest, count)
                return
        self._origins.update(loop.origin for loop in new)
        if self.number or not can_predict:
            return
        if len(new) > 1:
            # Side by side, so each step has a batch of each, for as long as the shortest lasts.
            steps = min(loop.length() or 0 for loop in new) * len(new) / count.batches
            self._expected[longest.origin, None] = steps * count.samples
        else:
            expected = longest.expected_samples(count.samples / count.batches)
            self._expected[longest.origin, longest.data_length] = expected or 0
        self._report_length(sum(self._expected.values()))

    @staticmethod
    def _replaces(loop: LoaderLoop, previous: LoaderLoop, count: StepCount) -> bool:
        """The program may keep the last epoch's iterator. Loaders that take turns were opened together."""
        return loop.origin == previous.origin and previous not in count.loops and loop.opened_late

    def _turn(self, previous: LoaderLoop, loop: LoaderLoop, count: StepCount) -> None:
        # What was seen replaces the loader's length, since a program may limit the batches in an epoch.
        is_partial = previous.was_resumed or previous.skipped_batches() > 0
        expected = loop.expected_samples(count.samples / count.batches) if is_partial else None
        self._report_length(expected or self.samples)
        self.number += 1
        self.samples = 0.0
        self._origins = {each.origin for each in count.loops}
