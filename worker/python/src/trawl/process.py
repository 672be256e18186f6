"""What this process is within the trial. Nothing here imports PyTorch."""

from __future__ import annotations

import os
import sys
from typing import Any

_RANK_VARIABLES = ("RANK", "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "PALS_RANKID", "SLURM_PROCID")


def loaded_torch() -> Any:
    """The torch module if the program has imported it, else None."""
    return sys.modules.get("torch")


def rank() -> int:
    distributed = sys.modules.get("torch.distributed")
    if distributed and distributed.is_available() and distributed.is_initialized():
        return int(distributed.get_rank())
    for name in _RANK_VARIABLES:
        if os.environ.get(name, "").isdecimal():
            return int(os.environ[name])
    return 0


def is_loader_worker() -> bool:
    data = sys.modules.get("torch.utils.data")
    return data is not None and data.get_worker_info() is not None


def gradients_enabled() -> bool:
    torch = loaded_torch()
    return torch is None or bool(torch.is_grad_enabled())
