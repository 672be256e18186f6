"""Settings that slow every line a little, so that no stack shows them. They are turned off in some steps."""

from __future__ import annotations

import os
import random
from collections.abc import Callable
from statistics import median
from typing import Any

from trawl.diagnosis.sampler import Frame, caller
from trawl.patching import wrap

_LEAST_STEPS = 3


class Experiment:
    cause = ""

    def __init__(self, torch: Any) -> None:
        # The user's line that made the setting.
        self.site: Frame | None = None
        self.seconds: list[float] = []
        self._torch = torch
        self._is_removed = False

    def applies(self) -> bool:
        raise NotImplementedError

    def remove(self, is_removed: bool) -> None:
        raise NotImplementedError


class AnomalyDetection(Experiment):
    cause = "anomaly_detection"

    def __init__(self, torch: Any) -> None:
        super().__init__(torch)
        self._set = torch.set_anomaly_enabled
        self._asked: tuple[Any, ...] = (False,)
        self._was_turned_on = False
        self._rounds_on = 0
        wrap(torch, "set_anomaly_enabled", self._on_setting)

    def _on_setting(self, set_mode: Callable[..., None], *arguments: Any, **keywords: Any) -> None:
        self._asked = (*arguments, *keywords.values())
        if self._asked[0]:
            self._was_turned_on = True
            self.site = self.site if self._rounds_on > 1 else caller()
        if not self._is_removed:
            set_mode(*arguments, **keywords)

    def applies(self) -> bool:
        # The compiler turns it on while it traces, which it does only once.
        self._rounds_on += bool(self._was_turned_on or self._asked[0])
        self._was_turned_on = False
        return self._rounds_on > 1

    def remove(self, is_removed: bool) -> None:
        self._is_removed = is_removed
        self._set(*((False,) if is_removed else self._asked))


class TooManyThreads(Experiment):
    cause = "too_many_threads"

    def __init__(self, torch: Any) -> None:
        super().__init__(torch)
        self._set = torch.set_num_threads
        self._threads = 0
        wrap(torch, "set_num_threads", self._on_setting)

    def _on_setting(self, set_threads: Callable[[int], None], count: int) -> None:
        self.site = caller()
        set_threads(count)

    def applies(self) -> bool:
        self._threads = max(self._threads, self._torch.get_num_threads())
        return self._threads > len(os.sched_getaffinity(0))

    def remove(self, is_removed: bool) -> None:
        self._set(len(os.sched_getaffinity(0)) if is_removed else self._threads)


class Experiments:
    def __init__(self, torch: Any) -> None:
        self._all = [AnomalyDetection(torch), TooManyThreads(torch)]
        self._current: Experiment | None = None
        self._untouched: list[float] = []
        self._waiting: list[Experiment | None] = []
        # In a random order, since the program may do something at every other step.
        self._chance = random.Random(0)

    def step_ended(self, seconds: float | None) -> None:
        if seconds is not None:
            (self._untouched if self._current is None else self._current.seconds).append(seconds)
        self.stop()
        if not self._waiting:
            self._waiting = [None, *(each for each in self._all if each.applies())]
            self._chance.shuffle(self._waiting)
        self._current = self._waiting.pop()
        if self._current is not None:
            self._current.remove(True)

    def stop(self) -> None:
        if self._current is not None:
            self._current.remove(False)
        self._current = None

    def savings(self) -> list[tuple[Experiment, float]]:
        """The seconds that removing each takes off a step."""
        tried = [each for each in self._all if min(len(each.seconds), len(self._untouched)) >= _LEAST_STEPS]
        return [(each, max(0.0, median(self._untouched) - median(each.seconds))) for each in tried]
