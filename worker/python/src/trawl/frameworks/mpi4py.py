"""MPI's ranks, through mpi4py."""

from __future__ import annotations

import sys
from typing import Any

from trawl.frameworks.base import Framework


class Mpi4py(Framework):
    def rank_and_count(self) -> tuple[int, int] | None:
        mpi = _initialised()
        return (mpi.COMM_WORLD.Get_rank(), mpi.COMM_WORLD.Get_size()) if mpi else None

    def close_process_group(self) -> None:
        """MPI profilers write only at MPI_Finalize."""
        if mpi := _initialised():
            mpi.Finalize()


def _initialised() -> Any:
    mpi = sys.modules.get("mpi4py.MPI")
    return mpi if mpi is not None and mpi.Is_initialized() and not mpi.Is_finalized() else None
