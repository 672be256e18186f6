"""Names the card that the program uses as NVML does. An index would not do: each rank may number them its own way."""

from __future__ import annotations

import os

from trawl.timing import clocks

_UUID_BYTES = 16


def uuid_in_use() -> str | None:
    """None unless the program has started CUDA by itself."""
    cuda = clocks.cuda_in_use()
    if cuda is None:
        return None
    index = clocks.busiest_device(cuda)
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
