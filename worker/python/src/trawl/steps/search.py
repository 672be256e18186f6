"""Tells the steps of a batch-size finder from those of the training that follows it.

A finder takes a few steps at each size, and drops each loader before its end.
"""

from __future__ import annotations

from trawl.loaders.loops import Pass
from trawl.samples.counts import Tally

# In place of a pass's signature.
MADE_UP_BATCHES = "steps on made-up batches"

_LONGEST_PROBE = 20
_MOST_PROBES = 40


class Probes:
    def __init__(self) -> None:
        self.are_over = False
        # Of the passes before the present one.
        self.signatures: list[str] = []
        self._sizes: set[float | None] = set()
        self._probes = self._longest = self._steps = 0
        self._pass: Pass | None = None
        self._size: float | None = None

    def precede(self, tally: Tally) -> bool:
        """Whether this step shows that all before it were probes."""
        record = tally.passes[-1] if tally.passes else None
        record = self._pass if self._pass in tally.passes else record
        is_same_run = record is self._pass if record or self._pass else tally.batch_size == self._size
        if is_same_run or not self._steps:
            self._steps += 1
            self._pass, self._size = record, tally.batch_size
            self._sizes.add(tally.batch_size)
            outlasts = 0 < self._longest < self._steps and (record is not None or len(self._sizes) > 1)
            self.are_over = self._steps > _LONGEST_PROBE or (outlasts and record is not None)
            if outlasts:
                self._longest = 0
            return outlasts
        previous = self._pass
        if previous is not None and record is not None:
            is_probe = (
                not previous.exhausted and previous.loader is not record.loader and not record.has_stepped
            )
            is_probe &= not previous.is_live() or previous.origin == record.origin
        else:
            # With no loader, a size that changes at every step is the program's nature.
            is_probe = record is not None or (previous is None and self._steps > 1)
        if previous is not None or record is not None:
            self.signatures.append(MADE_UP_BATCHES if previous is None else previous.signature)
        self._probes += 1
        self.are_over = not is_probe or self._probes > _MOST_PROBES
        is_new = tally.batch_size not in self._sizes or (previous is None and record is not None)
        # Loaders that take turns stay open too, so only a longer run can tell.
        is_new &= previous is None or not previous.is_live() or self._steps > 1
        self._sizes.add(tally.batch_size)
        self._longest = max(self._longest, self._steps)
        self._pass, self._size, self._steps = record, tally.batch_size, 1
        return is_new and not self.are_over
