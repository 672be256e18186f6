"""Reports a training program's steps to trawl. Outside a trial, everything here does nothing.

PyTorch programs are measured with no change. These are the explicit forms, for everything else:

    for batch in trawl.measure(loader):
        with trawl.phase("forward"):
            loss = model(batch)
        trawl.metric("loss", loss)
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, SupportsFloat, TypeVar, cast

from trawl import boot
from trawl.loaders.measured import MeasuredLoader

__all__ = ["measure", "metric", "phase", "step"]

_Loader = TypeVar("_Loader", bound="Iterable[Any]")

_trial = boot.join_trial()


def measure(loader: _Loader, samples: float | Callable[[Any], float] | None = None) -> _Loader:
    """Names the training loader. The result is used just as `loader` is.

    `samples` is the size of a batch, or a function that finds it, where the loader's own is not right.
    """
    if _trial is None:
        return loader
    return cast("_Loader", MeasuredLoader(loader, samples, _trial))


def step(samples: SupportsFloat) -> None:
    """Ends a step that processed `samples`. Raises SystemExit when trawl has seen enough."""
    if _trial is not None:
        _trial.explicit_step(float(samples))


def phase(name: str) -> AbstractContextManager[None]:
    """Times a part of the step, on the GPU's clock where there is one."""
    if _trial is None or _trial.silent:
        return nullcontext()
    return _trial.meter.phase(name)


def metric(name: str, value: SupportsFloat) -> None:
    """Reports a figure; the last value is kept. A tensor is read later, so the GPU is not waited for."""
    if _trial is not None and not _trial.silent:
        _trial.meter.metric(name, value)
