"""This process among the ranks of a distributed program. Nothing here imports a framework."""

from __future__ import annotations

import os
import sys
from typing import Any

# The innermost launcher first: horovodrun and mpiexec pass on the SLURM_PROCID of the script that ran them.
_RANK_VARIABLES = (
    "HOROVOD_RANK",
    "RANK",
    "OMPI_COMM_WORLD_RANK",
    "MV2_COMM_WORLD_RANK",
    "PMI_RANK",
    "PMIX_RANK",
    "PALS_RANKID",
    "SLURM_PROCID",
)
_HOROVOD_MODULES = ("horovod.torch", "horovod.tensorflow")


def _process_group() -> Any:
    """torch.distributed while it has a process group, else None."""
    distributed = sys.modules.get("torch.distributed")
    is_active = distributed is not None and distributed.is_available() and distributed.is_initialized()
    return distributed if is_active else None


def _horovod() -> Any:
    for module in map(sys.modules.get, _HOROVOD_MODULES):
        # One that was built without this framework imports, and is empty.
        if module is not None and hasattr(module, "is_initialized") and module.is_initialized():
            return module
    return None


def _mpi() -> Any:
    mpi = sys.modules.get("mpi4py.MPI")
    return mpi if mpi is not None and mpi.Is_initialized() and not mpi.Is_finalized() else None


def _place_in_library() -> tuple[int, int] | None:
    """The rank and the number of ranks. A library that has only one may be used beside another that has all."""
    places = []
    if group := _process_group():
        places.append((group.get_rank(), group.get_world_size()))
    if horovod := _horovod():
        places.append((horovod.rank(), horovod.size()))
    if mpi := _mpi():
        places.append((mpi.COMM_WORLD.Get_rank(), mpi.COMM_WORLD.Get_size()))
    return next((place for place in places if place[1] > 1), None)


def own_rank() -> int:
    """A script that starts its own ranks may never set a variable, so its library is asked first."""
    if place := _place_in_library():
        return place[0]
    values = (os.environ.get(name, "") for name in _RANK_VARIABLES)
    return next((int(value) for value in values if value.isdecimal()), 0)


def count_joined() -> int:
    """How many ranks can wait for each other. 1 for copies of a program that each train alone."""
    place = _place_in_library()
    return place[1] if place else 1


def close_libraries() -> None:
    """Does what the lines after the training loop would have. MPI profilers write only at MPI_Finalize."""
    if group := _process_group():
        group.destroy_process_group()
    if horovod := _horovod():
        horovod.shutdown()
    if mpi := _mpi():
        mpi.Finalize()
