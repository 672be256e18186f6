"""Where time is read: on the host, or on a GPU that runs behind it."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from trawl.cuda import busiest_device, cuda_in_use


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


class JaxClock(HostClock):
    """JAX queues dozens of steps and has no events to time them. So the host is kept just one step ahead."""

    name = "host, one step ahead of JAX"
    # Looking through the arrays may take this share of the time, while it finds nothing to wait for.
    _LOOKING_SHARE = 0.005

    def __init__(self, jax: Any) -> None:
        super().__init__()
        self._jax = jax
        self._awaited: Any = None
        self._look_at = 0.0

    def synchronize(self) -> None:
        for array in self._unfinished():
            self._wait_for(array)

    def keep_pace(self) -> None:
        self._wait_for(self._awaited)
        self._awaited, began = None, time.perf_counter()
        if began >= self._look_at:
            # The smallest, since holding it keeps its memory.
            self._awaited = min(self._unfinished(), key=lambda array: array.size, default=None)
            if self._awaited is None:
                self._look_at = began + (time.perf_counter() - began) / self._LOOKING_SHARE

    def _unfinished(self) -> list[Any]:
        return [array for array in self._jax.live_arrays() if not array.is_deleted() and not array.is_ready()]

    @staticmethod
    def _wait_for(array: Any) -> None:
        # A later step may have been given its memory. A failure is the program's to meet.
        with suppress(RuntimeError):
            if array is not None and not array.is_deleted():
                array.block_until_ready()


def jax_in_use() -> Any:
    """jax if the program has started it, else None. Asking for its arrays any sooner would take a GPU's memory."""
    is_started = getattr(sys.modules.get("jax._src.xla_bridge"), "_backends", None)
    return sys.modules.get("jax") if is_started else None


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
    if cuda := cuda_in_use():
        return CudaClock(cuda, busiest_device(cuda))
    jax = jax_in_use()
    return JaxClock(jax) if hasattr(jax, "live_arrays") else HostClock()
