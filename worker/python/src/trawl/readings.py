"""Reads numbers from a GPU without waiting for it."""

from __future__ import annotations

from typing import Any

from trawl import process
from trawl.timing import clocks


def can_be_read(tensor: Any) -> bool:
    """Sharded tensors would communicate, and other accelerators would compile a program for it."""
    if type(tensor) is not process.loaded_torch().Tensor:
        return False
    return not clocks.is_capturing_a_graph() if tensor.is_cuda else bool(tensor.device.type == "cpu")


class Reading:
    """A number, or a tensor that holds one. The copy to the host is queued behind the device's work."""

    def __init__(self, number: Any) -> None:
        self._copied = None
        if getattr(number, "is_cuda", False):
            cuda = process.loaded_torch().cuda
            stream = cuda.current_stream(number.device)
            number = number.to("cpu", non_blocking=True)
            self._copied = cuda.Event()
            self._copied.record(stream)
        self._number = number

    def has_arrived(self) -> bool:
        return self._copied is None or bool(self._copied.query())

    def value(self) -> float:
        """Waits if it has not arrived."""
        if not self.has_arrived():
            self._copied.synchronize()  # type: ignore[union-attr]
        return float(self._number)
