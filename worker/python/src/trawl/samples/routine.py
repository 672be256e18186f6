"""Decides when the model need not be watched. Watching costs some tenths of a millisecond in each step."""

from __future__ import annotations

from time import perf_counter

_STEPS_TO_TRUST = 8
# Between looks, which keeps their cost near half a percent: where only the model gives a figure, and where it
# merely confirms the loader's. Each call of a model adds to the cost of a look.
_SECONDS_IF_NEEDED = 0.1
_SECONDS_TO_CONFIRM = 1.0
_SECONDS_FOR_A_CALL = 0.005


class Routine:
    """What a step consists of, once several in a row have been alike."""

    def __init__(self) -> None:
        self.batches = 0
        self.backward_passes = 0
        self.look_at = 0.0
        self._pattern: object = None
        self._steps_alike = 0
        self._can_be_trusted = True

    def distrust(self) -> None:
        """A step was miscounted for want of watching, which must not happen again."""
        self._can_be_trusted = False

    def has_been_trusted(self) -> bool:
        return self._steps_alike >= _STEPS_TO_TRUST

    def follows(self, batches: int, backward_passes: int, samples: float | None = None) -> bool:
        """Takes a step that was watched, and says whether it was like the one before."""
        pattern = (batches, backward_passes, samples)
        is_alike = pattern == self._pattern
        self._steps_alike = self._steps_alike + 1 if is_alike else 0
        self._pattern, self.batches, self.backward_passes = pattern, batches, backward_passes
        return is_alike

    def interrupt(self) -> None:
        self._steps_alike = 0

    def allows_a_pause(self, model_is_needed: bool, calls: int) -> bool:
        pause = _SECONDS_IF_NEEDED if model_is_needed else _SECONDS_TO_CONFIRM
        self.look_at = perf_counter() + pause + calls * _SECONDS_FOR_A_CALL
        return self._can_be_trusted and self.has_been_trusted()
