"""For language models: the tokens in a sample, and the share of the model's input that is padding."""

from __future__ import annotations

from collections import deque
from time import perf_counter
from typing import Any, NamedTuple

from trawl import process
from trawl.cuda import Reading, can_be_read
from trawl.shapes import Arrays

_SECONDS_BETWEEN_READINGS = 0.5
_MASK = "attention_mask"
# PyTorch's own layers mark the padding, where Hugging Face marks the tokens.
_PADDING_MASK = "padding_mask"


class Tokens(NamedTuple):
    positions: int
    # A number, or a tensor that may still be on the device.
    real: Any


def masks_in(arrays: Arrays) -> Arrays:
    return [(name, array) for name, array in arrays if name == _MASK or name.endswith(_PADDING_MASK)]


def count_tokens(inputs: Arrays, padding_id: int | None, loader_masks: Arrays | None) -> Tokens | None:
    """Of one call of a model that has an embedding. `loader_masks` is None for a program with no loader."""
    torch = process.loaded_torch()
    ids = next((array for name, array in inputs if name == "input_ids"), inputs[0][1])
    if ids.ndim != 2 or ids.dtype not in (torch.int64, torch.int32) or not can_be_read(ids):
        return None
    positions = ids.numel()
    for name, mask in masks_in(inputs) + (loader_masks or []):
        if mask.shape == ids.shape and can_be_read(mask):
            marked = mask.count_nonzero()
            return Tokens(positions, marked if name == _MASK else positions - marked)
    if padding_id is not None:
        return Tokens(positions, (ids != padding_id).sum())
    return Tokens(positions, positions if loader_masks is None else positions - _trailing_zeros(ids))


def _trailing_zeros(ids: Any) -> Any:
    """What pad_sequence leaves. Where most zeros are elsewhere, or fill whole rows, 0 is a real token."""
    zeros = ids == 0
    trailing = (zeros.flip(1).cumprod(1) * ~zeros[:, :1]).sum()
    return trailing * (2 * trailing > zeros.sum())


class TokenTotals:
    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        self._unread: list[Tokens] = []
        self._unread_samples = 0.0
        self._read_at = 0.0
        # The samples, the positions, and the real tokens on each device.
        self._readings: deque[tuple[float, int, list[Reading]]] = deque()
        self._samples = self._positions = self._real = 0.0

    def add(self, tokens: list[Tokens], samples: float) -> None:
        self._unread += tokens
        self._unread_samples += samples

    def metrics(self, wait_for_device: bool) -> dict[str, float]:
        if self._unread and (wait_for_device or perf_counter() >= self._read_at):
            self._start_reading()
        while self._readings and (wait_for_device or all(r.has_arrived() for r in self._readings[0][2])):
            samples, positions, real = self._readings.popleft()
            self._samples += samples
            self._positions += positions
            self._real += sum(reading.value() for reading in real)
        if not self._samples or not self._positions:
            return {}
        return {
            "tokens_per_sample": self._real / self._samples,
            "padding_share": 1 - self._real / self._positions,
        }

    def _start_reading(self) -> None:
        by_device: dict[Any, list[Any]] = {}
        for tokens in self._unread:
            by_device.setdefault(getattr(tokens.real, "device", None), []).append(tokens.real)
        stack = process.loaded_torch().stack
        real = [Reading(stack(parts).sum() if device else sum(parts)) for device, parts in by_device.items()]
        self._readings.append((self._unread_samples, sum(tokens.positions for tokens in self._unread), real))
        self._unread, self._unread_samples = [], 0.0
        self._read_at = perf_counter() + _SECONDS_BETWEEN_READINGS
