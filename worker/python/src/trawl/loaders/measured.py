"""What `trawl.measure` returns inside a trial."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from trawl.trial import Trial


class MeasuredLoader:
    """Unlike a generator, it keeps the loader's length and attributes, and can be iterated again."""

    def __init__(self, loader: Any, samples: float | Callable[[Any], float] | None, trial: Trial) -> None:
        vars(self).update(_trawl_loader=loader, _trawl_samples=samples, _trawl_trial=trial)
        trial.take_explicit_loader(loader)

    def __iter__(self) -> Iterator[Any]:
        trial: Trial = self._trawl_trial
        return trial.loaders.open_loop(self._trawl_loader, iter, explicit=True, samples=self._trawl_samples)

    def __len__(self) -> int:
        return len(self._trawl_loader)

    def __bool__(self) -> bool:
        return bool(self._trawl_loader)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_trawl_"):  # Asked before __init__, as copy does.
            raise AttributeError(name)
        return getattr(self._trawl_loader, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._trawl_loader, name, value)
