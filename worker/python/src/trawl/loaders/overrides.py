"""Sets a sweep's values on a DataLoader that the program has already made."""

from __future__ import annotations

import json
from typing import Any

from trawl import process
from trawl.loaders.batch_size import length_of, sized_samplers, whole_batch_sampler
from trawl.settings import is_positive, is_whole

LOADER_KNOBS = ("num_workers", "prefetch_factor", "pin_memory", "persistent_workers")
MAKES_BATCHES = "its data set makes the batches"
_OWN_BATCH_SIZE = "_trawl_own_batch_size"
_PYTORCH_PREFETCH_FACTOR = 2
_RULES: dict[str, tuple[str, Any]] = {
    "num_workers": ("a whole number from 0", lambda value: is_whole(value, 0)),
    "prefetch_factor": ("a whole number from 1", lambda value: is_whole(value, 1)),
    "pin_memory": ("true or false", lambda value: isinstance(value, bool)),
    "persistent_workers": ("true or false", lambda value: isinstance(value, bool)),
    "batch_size": ("a whole number from 1", lambda value: is_whole(value, 1)),
    "batch_scale": ("a number above 0", is_positive),
}


class KnobError(Exception):
    pass


def bad_value(knobs: dict[str, Any]) -> str:
    for name, value in knobs.items():
        if name not in _RULES:
            return f"'{name}' is not a knob of the loader; those are {', '.join(_RULES)}"
        expected, is_valid = _RULES[name]
        if not is_valid(value):
            return f"{name} must be {expected}, not {json.dumps(value)}"
    return ""


def effective(knobs: dict[str, Any], batch_size_seen: float | None = None) -> dict[str, Any]:
    """Those that ask for something: any program can run at its own batch size."""
    met = [("batch_scale", 1), ("batch_size", batch_size_seen)]
    return {name: value for name, value in knobs.items() if (name, value) not in met}


def sizing(knobs: dict[str, Any]) -> dict[str, Any]:
    return {name: knobs[name] for name in ("batch_size", "batch_scale") if name in knobs}


def obstacles(given: Any) -> dict[str, str]:
    """Why each knob that cannot be set on this loader cannot."""
    loader = _data_loader_within(given)
    if loader is None:
        reason = f"the loader is a {type(given).__name__}, not a DataLoader"
        return dict.fromkeys((*LOADER_KNOBS, "batch_size"), reason)
    if sized_samplers(loader):
        return {}
    if loader.batch_sampler is None:
        return {"batch_size": f"the loader's batch_size is None, so {MAKES_BATCHES}"}
    return {"batch_size": f"the batch sampler, a {type(loader.batch_sampler).__name__}, has no batch_size"}


def refusal(knobs: dict[str, Any], reason: str) -> str:
    names = " and ".join(effective(knobs))
    return f"cannot set {names}: {reason}. Pass the value to the program with a placeholder in its command"


def settings_in_use(loader: Any) -> dict[str, Any]:
    loader = holder_of_knobs(loader)
    values = {name: getattr(loader, name, None) for name in LOADER_KNOBS}
    return {name: value for name, value in values.items() if isinstance(value, int)}


def holder_of_knobs(loader: Any) -> Any:
    inner = _data_loader_within(loader)
    return loader if inner is None else inner


def _data_loader_within(loader: Any) -> Any:
    """The DataLoader itself, or the one inside Accelerate's wrapper or a WebLoader. None if there is none."""
    torch = process.loaded_torch()
    parts = getattr(loader, "__dict__", {})
    pipeline = parts.get("pipeline")
    first_stage = pipeline[0] if isinstance(pipeline, list) and pipeline else None
    for candidate in (parts.get("base_dataloader"), loader, first_stage):
        if torch is not None and isinstance(candidate, torch.utils.data.DataLoader):
            return candidate
    return None


class Tuning:
    """The knobs on one loader. A failure is kept, since it matters only if this turns out to train."""

    def __init__(self, loader: Any, knobs: dict[str, Any]) -> None:
        self.failure = self.size_obstacle = ""
        self.batch_ratio = 1.0
        self._changes: list[tuple[dict[str, Any], str, Any, Any]] = []
        try:
            self._apply(loader, knobs)
        except KnobError as error:
            self.failure = str(error)
            self.undo()

    def undo(self) -> None:
        while self._changes:
            attributes, name, before, _ = self._changes.pop()
            attributes[name] = before

    def has_changed(self) -> bool:
        return any(before != after for _, _, before, after in self._changes)

    def restate(self) -> None:
        for attributes, name, _, after in self._changes:
            if name == "batch_size":
                attributes[name] = after

    def _set(self, holder: Any, name: str, value: Any) -> None:
        # Through __dict__, since a DataLoader refuses assignments once it is made.
        self._changes.append((vars(holder), name, vars(holder).get(name), value))
        vars(holder)[name] = value

    def _apply(self, given: Any, knobs: dict[str, Any]) -> None:
        knobs = effective(knobs)
        if not knobs or bad_value(knobs):
            return
        loader = _data_loader_within(given)
        if loader is None:
            raise KnobError(refusal(knobs, obstacles(given)["batch_size"]))
        self._set_workers(loader, knobs)
        if "pin_memory" in knobs:
            self._set(loader, "pin_memory", knobs["pin_memory"])
        if sizing(knobs):
            self._set_batch_size(loader, sizing(knobs))
        # Persistent workers that are already running have the old settings.
        self._set(loader, "_iterator", None)
        if vars(loader).get("_initial_iter_for_state_dict"):
            vars(loader)["_initial_iter_for_state_dict"] = False

    def _set_workers(self, loader: Any, knobs: dict[str, Any]) -> None:
        workers = int(knobs.get("num_workers", loader.num_workers))
        self._set(loader, "num_workers", workers)
        if workers:
            factor = knobs.get("prefetch_factor", loader.prefetch_factor or _PYTORCH_PREFETCH_FACTOR)
            self._set(loader, "prefetch_factor", int(factor))
            persistent = knobs.get("persistent_workers", loader.persistent_workers)
            self._set(loader, "persistent_workers", persistent)
            return
        for name in ("prefetch_factor", "persistent_workers"):
            if knobs.get(name):
                raise KnobError(
                    f"cannot set {name}: it needs num_workers above 0. "
                    "Set num_workers too, or exclude this combination"
                )
        self._set(loader, "prefetch_factor", None)
        self._set(loader, "persistent_workers", False)
        self._set(loader, "timeout", 0)

    def _set_batch_size(self, loader: Any, knobs: dict[str, Any]) -> None:
        samplers = sized_samplers(loader)
        if not samplers:
            # The other knobs stay, since the first batch may show that the program has this size already.
            self.size_obstacle = obstacles(loader)["batch_size"]
            return
        # Loaders may share a sampler, which must not be scaled twice.
        own = vars(samplers[-1]).setdefault(_OWN_BATCH_SIZE, samplers[-1].batch_size)
        size = max(1, round(knobs.get("batch_size", own) * knobs.get("batch_scale", 1)))
        self.batch_ratio = size / own
        outermost = whole_batch_sampler(loader)
        # Accelerate's shards wrap the sampler or the stream, and keep the size again.
        stream = loader.dataset if type(loader.dataset).__name__ == "IterableDatasetShard" else None
        for holder in (*samplers, stream, loader if outermost is None else None):
            if isinstance(getattr(holder, "__dict__", {}).get("batch_size"), int):
                self._set(holder, "batch_size", size)
        sampler = loader.batch_sampler if outermost is None else outermost
        if type(sampler).__module__.partition(".")[0] not in ("torch", "torchdata", "accelerate"):
            made = length_of(next(iter(sampler), None))
            if made != size:
                reason = f"the batch sampler, a {type(sampler).__name__}, gave {made} samples for {size}"
                raise KnobError(refusal(knobs, reason))


class Tuner:
    """Which loaders have had the knobs set."""

    def __init__(self, knobs: dict[str, Any]) -> None:
        self._knobs = knobs
        # By id, since a loader need not be hashable. It is held, so that its id is not used again.
        self._tuned: dict[int, tuple[Any, Tuning]] = {}

    def tune(self, loader: Any) -> None:
        loader = holder_of_knobs(loader)
        if self._knobs and id(loader) not in self._tuned:
            self._tuned[id(loader)] = (loader, Tuning(loader, self._knobs))

    def tuning_of(self, loader: Any) -> Tuning | None:
        entry = self._tuned.get(id(holder_of_knobs(loader)))
        return entry[1] if entry else None

    def retire(self, loader: Any) -> None:
        """Lets go of it. It keeps its settings."""
        self._tuned.pop(id(holder_of_knobs(loader)), None)

    def keep_only(self, loaders: list[Any]) -> None:
        """The others were tuned in case they trained, and get their own settings back."""
        kept = {id(holder_of_knobs(loader)) for loader in loaders}
        for key in set(self._tuned) - kept:
            self._tuned.pop(key)[1].undo()
        # One of them may have shared its batch sampler with a loader that is kept.
        for _, tuning in self._tuned.values():
            tuning.restate()
