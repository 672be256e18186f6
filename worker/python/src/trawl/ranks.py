"""This process among the ranks of a distributed program."""

from __future__ import annotations

import os

from trawl import frameworks
from trawl.tables import RANK_VARIABLES


def _place_in_library() -> tuple[int, int] | None:
    """The rank and the number of ranks. A library that has only one may be used beside another that has all."""
    for framework in frameworks.known():
        place = framework.rank_and_count()
        if place is not None and place[1] > 1:
            return place
    return None


def own_rank() -> int:
    """A script that starts its own ranks may never set a variable, so its library is asked first."""
    if place := _place_in_library():
        return place[0]
    # The innermost launcher's is first: horovodrun and mpiexec pass on the SLURM_PROCID of their script.
    values = (os.environ.get(name, "") for name in RANK_VARIABLES)
    return next((int(value) for value in values if value.isdecimal()), 0)


def count_joined() -> int:
    """How many ranks can wait for each other. 1 for copies of a program that each train alone."""
    place = _place_in_library()
    return place[1] if place else 1


def close_process_groups() -> None:
    for framework in frameworks.known():
        framework.close_process_group()
