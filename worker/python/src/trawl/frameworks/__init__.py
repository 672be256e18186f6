"""What the reporter knows of each framework. To add one, write NAME.py with a `Framework`, and list it here."""

from __future__ import annotations

from functools import lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from trawl.frameworks.base import Framework


@lru_cache(maxsize=None)
def known() -> tuple[Framework, ...]:
    """Where several can answer a question, the first counts."""
    # Imported late: they use the rest of the reporter, which uses this table.
    from trawl.frameworks import (
        accelerate,
        horovod,
        jax,
        lightning,
        mpi4py,
        pytorch,
        torchdata,
        transformers,
        webdataset,
    )

    return (
        lightning.Lightning(),
        transformers.Transformers(),
        accelerate.Accelerate(),
        pytorch.PyTorch(),
        torchdata.TorchData(),
        webdataset.WebDataset(),
        jax.Jax(),
        horovod.Horovod(),
        mpi4py.Mpi4py(),
    )
