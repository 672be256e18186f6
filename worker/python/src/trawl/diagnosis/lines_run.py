"""Watches one step's PyTorch operations, to learn which of the user's lines are the training itself."""

from __future__ import annotations

import sys
from collections import Counter
from types import FrameType
from typing import Any

from trawl.diagnosis.sampler import Frame, is_users
from trawl.diagnosis.source import Loop
from trawl.operations import OperationWatch
from trawl.shapes import arrays_in

_LEAST_SAMPLES = 8


class LinesRun:
    def __init__(self) -> None:
        self.has_watched = False
        self._watch: OperationWatch | None = None
        self._with_gradients: set[tuple[str, int]] = set()
        # For each line, the operations that ran under each of its instructions.
        self._operations: dict[tuple[str, int], Counter[tuple[str, int]]] = {}

    def start(self, torch: Any) -> None:
        self._watch = OperationWatch(torch, self._on_operation)
        self._watch.start()

    def stop(self) -> None:
        if self._watch is not None:
            self._watch.stop()
            self.has_watched = True

    def _on_operation(self, function: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        result = function(*arguments, **keywords)
        has_gradient = any(getattr(array, "grad_fn", None) is not None for _, array in arrays_in(result))
        frame: FrameType | None = sys._getframe()
        while frame is not None:
            if is_users(frame.f_code.co_filename):
                line = frame.f_code.co_filename, frame.f_lineno
                self._operations.setdefault(line, Counter())[frame.f_code.co_name, frame.f_lasti] += 1
                if has_gradient:
                    self._with_gradients.add(line)
            frame = frame.f_back
        return result

    def has_gradients(self, frame: Frame) -> bool:
        return (frame.file, frame.line) in self._with_gradients

    def uses_tensors(self, frame: Frame) -> bool:
        return (frame.file, frame.line) in self._operations

    def goes_over_samples(self, loop: Loop, batch_size: int) -> bool:
        """Whether all that the loop's body does, it does once for each sample."""
        counts = [
            count for line in loop.body for count in self._operations.get((loop.file, line), {}).values()
        ]
        if batch_size < _LEAST_SAMPLES or not counts:
            return False
        # A comprehension shares its line with what runs once.
        once_each = [count % batch_size == 0 for count in counts if count > 2 or not loop.is_comprehension]
        return bool(once_each) and all(once_each)
