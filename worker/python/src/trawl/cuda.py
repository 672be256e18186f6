"""What the program's GPU shows, without starting CUDA or waiting for it."""

from __future__ import annotations

import os
from typing import Any

from trawl import process

_UUID_BYTES = 16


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
