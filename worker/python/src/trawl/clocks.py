"""Where time is read: on the host, or on a GPU that runs behind it."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any

from trawl import process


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


def cuda_in_use() -> Any:
    """torch.cuda if the program has started CUDA, else None."""
    cuda = getattr(process.loaded_torch(), "cuda", None)
    return cuda if cuda is not None and cuda.is_initialized() else None


def is_capturing_a_graph() -> bool:
    cuda = cuda_in_use()
    return cuda is not None and bool(cuda.is_current_stream_capturing())


def busiest_device(cuda: Any) -> int:
    """`model.to("cuda:1")` leaves the current device at 0, where a stray tensor may land. So go by the memory."""
    current = cuda.current_device()
    return max(range(cuda.device_count()), key=lambda index: (cuda.memory_reserved(index), index == current))


def training_clock() -> HostClock:
    cuda = cuda_in_use()
    return CudaClock(cuda, busiest_device(cuda)) if cuda else HostClock()


def allocator_metrics(device: int | None) -> dict[str, float]:
    cuda = cuda_in_use()
    statistics = cuda.memory_stats(busiest_device(cuda) if device is None else device) if cuda else {}
    names = {
        "gpu_memory": "reserved_bytes.all.peak",
        "cuda.allocated_peak": "allocated_bytes.all.peak",
        "cuda.alloc_retries": "num_alloc_retries",
        "cuda.ooms": "num_ooms",
    }
    return {name: statistics[key] for name, key in names.items() if key in statistics}
