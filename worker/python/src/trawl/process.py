"""What this process is within the trial. Nothing here imports PyTorch."""

from __future__ import annotations

import sys
from typing import Any


def loaded_torch() -> Any:
    """The torch module if the program has imported it, else None."""
    return sys.modules.get("torch")


def is_multiprocessing_child() -> bool:
    multiprocessing = sys.modules.get("multiprocessing")
    return multiprocessing is not None and multiprocessing.parent_process() is not None


def is_being_spawned() -> bool:
    """A spawned child imports the program's modules before it learns whether it is a loader's worker."""
    multiprocessing = sys.modules.get("multiprocessing")
    return multiprocessing is not None and hasattr(multiprocessing.current_process(), "_inheriting")


def is_loader_worker() -> bool:
    data = sys.modules.get("torch.utils.data")
    return data is not None and data.get_worker_info() is not None


def gradients_enabled() -> bool:
    torch = sys.modules.get("torch")
    return torch is None or bool(torch.is_grad_enabled())
