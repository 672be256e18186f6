"""Hands out one batch again and again, for the synthetic mode."""

from __future__ import annotations

import copy
from typing import Any

from trawl import process

# So many copies are real, and are then examined for changes that the version counter does not show.
_TRIAL_COPIES = 3


class _KeptTensor:
    """Copying a large batch can take longer than the step, so memory is shared until it is written to."""

    def __init__(self, pristine: Any, pinned: bool) -> None:
        self._pristine = pristine
        self._pinned = pinned
        self._handed_out = 0
        self._shared = self._clone()
        self._version = self._shared._version if not self._is_inference() else None
        self._gets_changed = self._version is None or pristine.is_sparse or pristine.requires_grad

    def hand_out(self) -> Any:
        self._handed_out += 1
        if self._gets_changed or 1 < self._handed_out <= _TRIAL_COPIES:
            return self._clone()
        if self._handed_out == _TRIAL_COPIES + 1:
            self._gets_changed = not self._is_intact()
        if self._gets_changed or self._shared._version != self._version:
            self._gets_changed = True
            return self._clone()
        return self._shared.detach()

    def _is_inference(self) -> bool:
        return bool(self._shared.is_inference())

    def _is_intact(self) -> bool:
        try:
            return bool(self._shared.equal(self._pristine))
        except RuntimeError:  # Nested tensors and some others cannot be compared.
            return False

    def _clone(self) -> Any:
        clone = self._pristine.detach()
        clone = clone.pin_memory() if self._pinned else clone.clone()
        return clone.requires_grad_() if self._pristine.requires_grad else clone


class CachedBatch:
    """A program may pop from a batch or scale it in place, and the next copy is still as the loader gave it."""

    def __init__(self, batch: Any, size: int | None) -> None:
        self.size = size
        copies: dict[int, Any] = {}
        self._pristine = copy.deepcopy(batch, copies)
        torch = process.loaded_torch()
        self._tensors: dict[int, _KeptTensor] = {}
        # deepcopy lists every original that it met under the id of its memo.
        for original in copies.get(id(copies), []):
            if torch is not None and isinstance(original, torch.Tensor):
                pristine = copies[id(original)]
                pinned = torch.cuda.is_initialized() and not original.is_sparse and original.is_pinned()
                self._tensors[id(pristine)] = _KeptTensor(pristine, pinned)

    def copy(self) -> Any:
        return copy.deepcopy(self._pristine, {key: kept.hand_out() for key, kept in self._tensors.items()})
