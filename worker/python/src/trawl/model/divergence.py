"""Notices that the loss has stopped being finite."""

from __future__ import annotations

import math
from collections import deque
from time import perf_counter
from typing import Any

from trawl.cuda import Reading, can_be_read

MESSAGE = "the loss is not finite (NaN or infinite), so the training has diverged"

_SECONDS_BETWEEN_LOOKS = 0.1
# In a row. Programs skip a bad batch now and then, and a loss scaler overflows until it has found its scale.
_MOST_NANS = 5
_MOST_OVERFLOWS = 50


class LossWatch:
    def __init__(self) -> None:
        self._readings: deque[Reading] = deque()
        self._look_at = 0.0
        self._nans = self._not_finite = 0
        self._was_ever_finite = False

    def has_diverged(self, loss: Any) -> bool:
        """Takes the tensor that backward() was called on. A GPU's answer comes with a later call."""
        now = perf_counter()
        if now < self._look_at and not self._not_finite:
            return False
        if not can_be_read(loss) or loss.numel() != 1 or not loss.is_floating_point():
            return False
        self._look_at = now + _SECONDS_BETWEEN_LOOKS
        self._readings.append(Reading(loss.detach()))
        while self._readings and self._readings[0].has_arrived():
            self._take(self._readings.popleft().value())
        return self._nans >= _MOST_NANS or self._not_finite >= _MOST_OVERFLOWS

    def ended_diverged(self) -> bool:
        """For a trial that ends too soon for the usual proof."""
        while self._readings:
            self._take(self._readings.popleft().value())
        return self._nans > 1 or (self._not_finite > 1 and not self._was_ever_finite)

    def _take(self, loss: float) -> None:
        if math.isfinite(loss):
            self._nans = self._not_finite = 0
            self._was_ever_finite = True
        else:
            self._nans += math.isnan(loss)
            self._not_finite += 1
