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


class CudaClock(HostClock):
    """Marks are events queued among the kernels, so the host never waits and keeps its lead."""

    name = "CUDA events"

    def __init__(self, cuda: Any, device: int) -> None:
        self._cuda = cuda
        self.device = device
        # Fixed, since a prefetcher may ask for batches while a side stream is current.
        self._stream = cuda.current_stream(device)
        self._latest: Any = None
        self.mark = self._record_event

    def _record_event(self) -> Any:
        # An event recorded into a CUDA graph has no time.
        if not self._cuda.is_current_stream_capturing():
            self._latest = self._cuda.Event(enable_timing=True)
            self._latest.record(self._stream)
        return self._latest

    def reached(self, mark: Any) -> bool:
        return bool(mark.query())

    def between(self, begin: Any, end: Any) -> float:
        return float(begin.elapsed_time(end)) / 1000

    def synchronize(self) -> None:
        self._cuda.synchronize(self.device)


def training_clock() -> HostClock:
    for framework in frameworks.known():
        if clock := framework.device_clock():
            return clock
    return HostClock()
