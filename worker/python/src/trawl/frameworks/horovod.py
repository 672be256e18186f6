"""Horovod's ranks."""

from __future__ import annotations

import sys
from typing import Any

from trawl.frameworks.base import Framework


class Horovod(Framework):
    def rank_and_count(self) -> tuple[int, int] | None:
        horovod = _initialised()
        return (horovod.rank(), horovod.size()) if horovod else None

    def close_process_group(self) -> None:
        if horovod := _initialised():
            horovod.shutdown()


def _initialised() -> Any:
    for module in map(sys.modules.get, ("horovod.torch", "horovod.tensorflow")):
        # One that was built without this framework imports, and is empty.
        if module is not None and hasattr(module, "is_initialized") and module.is_initialized():
            return module
    return None
