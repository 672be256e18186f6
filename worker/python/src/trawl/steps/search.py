"""Tells the steps of a batch-size search from those of the training that follows it.

A search tries each size for a few steps, and drops each loader before its end.
"""

from __future__ import annotations

from trawl.loaders.loops import LoaderLoop
from trawl.samples.counts import StepCount

# In place of a loop's signature.
MADE_UP_BATCHES = "steps on made-up batches"

_LONGEST_TRY = 20
_MOST_TRIES = 40


class SearchFilter:
    def __init__(self) -> None:
        self.is_over = False
        # Of the loops before the present one.
        self.signatures: list[str] = []
        self._sizes: set[float | None] = set()
        self._tries = self._longest = self._steps = 0
        self._loop: LoaderLoop | None = None
        self._size: float | None = None

    def starts_anew(self, count: StepCount) -> bool:
        """Whether this step shows that all before it were part of a search."""
        loop = count.loops[-1] if count.loops else None
        loop = self._loop if self._loop in count.loops else loop
        is_same_try = loop is self._loop if loop or self._loop else count.batch_size == self._size
        if is_same_try or not self._steps:
            self._steps += 1
            self._loop, self._size = loop, count.batch_size
            self._sizes.add(count.batch_size)
            outlasts = 0 < self._longest < self._steps and (loop is not None or len(self._sizes) > 1)
            self.is_over = self._steps > _LONGEST_TRY or (outlasts and loop is not None)
            if outlasts:
                self._longest = 0
            return outlasts
        previous = self._loop
        if previous is not None and loop is not None:
            is_a_try = not previous.exhausted and previous.loader is not loop.loader and not loop.has_stepped
            is_a_try &= not previous.is_live() or previous.origin == loop.origin
        else:
            # With no loader, a size that changes at every step is the program's nature.
            is_a_try = loop is not None or (previous is None and self._steps > 1)
        if previous is not None or loop is not None:
            self.signatures.append(MADE_UP_BATCHES if previous is None else previous.signature)
        self._tries += 1
        self.is_over = not is_a_try or self._tries > _MOST_TRIES
        is_new = count.batch_size not in self._sizes or (previous is None and loop is not None)
        # Loaders that take turns stay open too, so only a longer run can tell.
        is_new &= previous is None or not previous.is_live() or self._steps > 1
        self._sizes.add(count.batch_size)
        self._longest = max(self._longest, self._steps)
        self._loop, self._size, self._steps = loop, count.batch_size, 1
        return is_new and not self.is_over
