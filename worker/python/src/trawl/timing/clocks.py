"""Where time is read: on the host, or on a GPU that runs behind it."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any

from trawl import frameworks


class HostClock:
    """A mark is a moment. A device's marks can be read only once the device has reached them."""

    name = "host"
    device: int | None = None

    def __init__(self) -> None:
        self.mark: Callable[[], Any] = time.perf_counter

    def reached(self, mark: Any) -> bool:
        return True

    def between(self, begin: Any, end: Any) -> float:
        return float(end - begin)

    def synchronize(self) -> None:
        pass

    def keep_pace(self) -> None:
        """Called before a step is ended."""

    def follow_training(self) -> None:
        """Called as an optimizer steps."""


class GpuClock(HostClock):
    """Marks are events queued among the kernels, so the host never waits and keeps its lead."""

    def __init__(self, gpu: Any, device: int) -> None:
        self.name = f"{gpu.__name__.rpartition('.')[2].upper()} events"
        self._gpu = gpu
        self._is_capturing = getattr(gpu, "is_current_stream_capturing", bool)
        self.device = device
        # Not simply the current one, since a prefetcher may ask for batches while a side stream is current.
        self._stream = gpu.current_stream(device)
        self._latest: Any = None
        self.mark = self._record_event

    def follow_training(self) -> None:
        # A graph is replayed on another stream than it was captured on.
        self._stream = None if self._is_capturing() else self._gpu.current_stream(self.device)

    def _record_event(self) -> Any:
        # An event recorded into a CUDA graph has no time.
        if not self._is_capturing():
            if self._stream is None:
                self._stream = self._gpu.current_stream(self.device)
            self._latest = self._gpu.Event(enable_timing=True)
            self._latest.record(self._stream)
        return self._latest

    def reached(self, mark: Any) -> bool:
        return bool(mark.query())

    def between(self, begin: Any, end: Any) -> float:
        return float(begin.elapsed_time(end)) / 1000

    def synchronize(self) -> None:
        self._gpu.synchronize(self.device)


def training_clock() -> HostClock:
    for framework in frameworks.known():
        if clock := framework.device_clock():
            return clock
    return HostClock()
