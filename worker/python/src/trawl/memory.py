"""Tells a lack of memory from other failures."""

from __future__ import annotations

import re

from trawl.tables import ALLOCATION_FAILED

# What each allocator says before its words for a failure. A program's own message may have the words too.
_ALLOCATORS = (
    r"(?:CUDA|HIP|XPU|MPS backend)(?: error:)? ",
    r"(?:\[enforce fail .*)?DefaultCPUAllocator: ",
    r"(?:CUDA|HIP|cuDNN|cuFFT|cusolver) error: (?:CU|HIP)[A-Z_]+",
    r"RESOURCE_EXHAUSTED: ",
)
# A loader's worker passes the message on as the last line of a traceback.
_ALLOCATION_FAILED = re.compile(
    rf"^(?:[\w.]+Error: )?(?:{'|'.join(_ALLOCATORS)})(?:{'|'.join(map(re.escape, ALLOCATION_FAILED))})",
    re.MULTILINE,
)
_DEEPEST_CAUSE = 16


def out_of_memory_cause(error: BaseException | None) -> BaseException | None:
    """A failed allocation on the CPU is a plain RuntimeError, and frameworks wrap either in their own."""
    for _ in range(_DEEPEST_CAUSE):
        if error is None or isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError":
            return error
        if isinstance(error, RuntimeError) and _ALLOCATION_FAILED.search(str(error)):
            return error
        error = error.__cause__ or error.__context__
    return None
