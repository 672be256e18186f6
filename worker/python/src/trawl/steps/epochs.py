"""Where an epoch turns, and how many samples it has."""

from __future__ import annotations

from collections.abc import Callable

from trawl.loaders.loops import Pass
from trawl.samples.counts import Tally


class Epochs:
    def __init__(self, announce_length: Callable[[float | None], None]) -> None:
        self.number = 0
        self.samples = 0.0
        # The pass whose end is the epoch's.
        self.leader: Pass | None = None
        self._announce_length = announce_length
        # What each loader of this epoch promises, until an epoch has been seen.
        self._promised: dict[tuple[object, int | None], float] = {}
        self._origins: set[object] = set()

    def begin_passes(self, new: list[Pass], tally: Tally, can_promise: bool) -> None:
        """These passes have just trained for the first time."""
        previous, longest = self.leader, max(reversed(new), key=lambda record: record.length() or 0)
        if previous is None or not previous.is_live() or self._replaces(longest, previous, tally):
            self.leader = longest
            if previous is not None and (longest.origin in self._origins or longest.data is previous.data):
                # A loop that calls next(iter(loader)) for each batch has no epochs.
                if previous.exhausted or previous.batches > 1:
                    self._turn(previous, longest, tally)
                return
        self._origins.update(record.origin for record in new)
        if self.number or not can_promise:
            return
        if len(new) > 1:
            # Side by side, so each step has a batch of each, for as long as the shortest lasts.
            steps = min(record.length() or 0 for record in new) * len(new) / tally.batches
            self._promised[longest.origin, None] = steps * tally.samples
        else:
            promised = longest.expected_samples(tally.samples / tally.batches)
            self._promised[longest.origin, longest.data_length] = promised or 0
        self._announce_length(sum(self._promised.values()))

    @staticmethod
    def _replaces(record: Pass, previous: Pass, tally: Tally) -> bool:
        """The program may keep the last epoch's iterator. Loaders that take turns were opened together."""
        return record.origin == previous.origin and previous not in tally.passes and record.opened_late

    def _turn(self, previous: Pass, record: Pass, tally: Tally) -> None:
        # What was seen replaces what the loader's length promised, which limits such as Lightning's cut short.
        is_partial = previous.was_resumed or previous.skips_batches()
        expected = record.expected_samples(tally.samples / tally.batches) if is_partial else None
        self._announce_length(expected or self.samples)
        self.number += 1
        self.samples = 0.0
        self._origins = {each.origin for each in tally.passes}
