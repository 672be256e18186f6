"""What the program's GPU shows, without starting CUDA or waiting for it."""

from __future__ import annotations

import os
from typing import Any

from trawl import process

_UUID_BYTES = 16
_AUTOTUNING_STEPS = 3
_PEAKS = {
    "gpu_memory": "allocated_bytes.all.peak",
    "cuda.allocated_peak": "allocated_bytes.all.peak",
    "cuda.reserved_peak": "reserved_bytes.all.peak",
}
_COUNTS = {"cuda.alloc_retries": "num_alloc_retries", "cuda.ooms": "num_ooms"}


def cuda_in_use() -> Any:
    """torch.cuda if the program has started CUDA, else None."""
    cuda = getattr(process.loaded_torch(), "cuda", None)
    return cuda if cuda is not None and cuda.is_initialized() else None


def gpu_in_use() -> Any:
    """torch.cuda (NVIDIA and AMD) or torch.xpu (Intel) if the program has tensors there, else None.

    An optimizer or a loader that pins memory starts the driver even where training is on the CPU.
    """
    for name in ("cuda", "xpu"):
        gpu = getattr(process.loaded_torch(), name, None)
        if getattr(gpu, "is_initialized", bool)() and gpu.memory_reserved(busiest_device(gpu)):  # type: ignore[union-attr]
            return gpu
    return None


def is_capturing_a_graph() -> bool:
    cuda = cuda_in_use()
    return cuda is not None and bool(cuda.is_current_stream_capturing())


def busiest_device(cuda: Any) -> int:
    """`model.to("cuda:1")` leaves the current device at 0, where a stray tensor may land. So go by the memory."""
    current = cuda.current_device()
    return max(range(cuda.device_count()), key=lambda index: (cuda.memory_reserved(index), index == current))


class AllocatorWatch:
    """Peaks leave out the first steps, in which autotuning takes whatever memory there is."""

    def __init__(self) -> None:
        self._peaks: dict[str, float] = {}
        self._reset_at: int | None = None

    def metrics(self, device: int | None, steps: int) -> dict[str, float]:
        gpu = gpu_in_use()
        if gpu is None or steps == self._reset_at:
            return {}
        device = busiest_device(gpu) if device is None else device
        statistics = gpu.memory_stats(device)
        # The program may reset PyTorch's peaks itself.
        for name in _PEAKS:
            if _PEAKS[name] in statistics:
                self._peaks[name] = max(self._peaks.get(name, 0), statistics[_PEAKS[name]])
        metrics = {
            **self._peaks,
            **{name: statistics[key] for name, key in _COUNTS.items() if key in statistics},
        }
        if self._reset_at is None and steps >= _AUTOTUNING_STEPS:
            gpu.reset_peak_memory_stats(device)
            self._peaks, self._reset_at = {}, steps
        return metrics


def uuid_in_use() -> str | None:
    """Names the card as NVML does, since each rank may number the cards its own way.

    None unless the program has started CUDA by itself.
    """
    cuda = cuda_in_use()
    if cuda is None:
        return None
    index = busiest_device(cuda)
    # Slices of one card must not look like that card twice.
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")
    if index < len(visible) and visible[index].startswith("MIG-"):
        return visible[index]
    uuid = getattr(cuda.get_device_properties(index), "uuid", None) or _ask_driver(index)
    return f"GPU-{uuid}" if uuid else None


def _ask_driver(index: int) -> str | None:
    """For a PyTorch whose device properties have no `uuid`."""
    import ctypes
    import uuid

    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return None
    device, raw = ctypes.c_int(), ctypes.create_string_buffer(_UUID_BYTES)
    if driver.cuDeviceGet(ctypes.pointer(device), index) or driver.cuDeviceGetUuid(raw, device):
        return None
    return str(uuid.UUID(bytes=raw.raw))


def can_be_read(tensor: Any) -> bool:
    """Sharded tensors would communicate, and other accelerators would compile a program for it."""
    if type(tensor) is not process.loaded_torch().Tensor:
        return False
    return not is_capturing_a_graph() if tensor.is_cuda else bool(tensor.device.type == "cpu")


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
