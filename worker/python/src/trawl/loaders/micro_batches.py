"""The knob `micro_batch_scale`: larger batches and fewer of them in a step, so the optimizer's batch stays."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any

from trawl.callbacks import Callback
from trawl.loaders import overrides
from trawl.loaders.batch_size import batch_size_of
from trawl.settings import is_positive, is_whole

if TYPE_CHECKING:
    from trawl.trial import Trial

KNOB = "micro_batch_scale"


class Accumulation:
    """A framework's gradient accumulation."""

    def __init__(self, holder: Any, name: str, obstacle: str = "", others: tuple[str, ...] = ()) -> None:
        """`name` and `others` are the attributes of `holder` that count batches."""
        self.holder = holder
        self.obstacle = obstacle
        self._names = (name, *others)

    @property
    def batches(self) -> int:
        return int(getattr(self.holder, self._names[0]))

    def remainder(self, scale: float) -> str:
        for name in self._names:
            if not is_whole(round(getattr(self.holder, name) / scale, 6), 1):
                return f"{name} is {getattr(self.holder, name)}, which {scale:g} does not divide"
        return ""

    def divide(self, scale: float) -> None:
        for name in self._names:
            setattr(self.holder, name, round(getattr(self.holder, name) / scale))


class MicroBatches(Callback):
    def __init__(self, trial: Trial) -> None:
        self._trial = trial
        self._scale = trial.settings.micro_batch_scale
        self._accumulation: Accumulation | None = None
        self._obstacle = "only Lightning and Hugging Face's Trainer let trawl set the gradient accumulation"
        self._failure = ""
        self._divided: list[Any] = []

    def training_began(self, accumulation: Accumulation) -> None:
        self._accumulation = accumulation
        self._obstacle = accumulation.obstacle or "the trainer makes its loader in a way of its own"

    def loader_made(self, loader: Any) -> None:
        """Before the framework plans the epoch, and before any other knob is set on the loader."""
        accumulation, scale = self._accumulation, self._scale
        if accumulation is None or self._trial.silent:
            return
        self._obstacle = accumulation.obstacle or overrides.obstacles(loader).get("batch_size", "")
        if scale == 1 or not is_positive(scale) or self._obstacle or self._failure:
            return
        if any(holder is accumulation.holder for holder in self._divided):
            return
        self._failure = accumulation.remainder(scale)
        if not self._failure and not self._divided:
            self._failure = self._scale_batch(loader, scale)
        if not self._failure:
            accumulation.divide(scale)
            self._divided.append(accumulation.holder)

    def _scale_batch(self, loader: Any, scale: float) -> str:
        knobs = self._trial.settings.overrides
        if fault := overrides.bad_value(knobs):
            return fault
        own_scale = knobs.get("batch_scale", 1)
        own_size = knobs.get("batch_size") or batch_size_of(overrides.holder_of_settings(loader)) or 1
        size = max(1, round(own_size * own_scale))
        if not is_whole(round(size * scale, 6), 1):
            return f"a batch of {size} times {scale:g} is not a whole number of samples"
        knobs["batch_scale"] = size * scale / own_size
        failure = self._trial.loaders.apply_overrides(loader)
        if failure:
            knobs["batch_scale"] = own_scale
        return failure

    def training_found(self) -> None:
        if not is_positive(self._scale):
            self._trial.refuse("knob", f"{KNOB} must be a number above 0, not {json.dumps(self._scale)}")
        elif self._scale != 1 and not self._divided:
            self._trial.refuse("unsupported", f"cannot set {KNOB}: {self._failure or self._obstacle}")

    def params(self) -> dict[str, Any]:
        return {} if self._accumulation is None else {"gradient_accumulation": self._accumulation.batches}

    def unsupported(self) -> dict[str, str]:
        return {KNOB: self._obstacle} if self._obstacle else {}
