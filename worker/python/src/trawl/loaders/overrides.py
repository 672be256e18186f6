"""Sets a sweep's values on a DataLoader that the program has already made."""

from __future__ import annotations

import json
import sys
from typing import Any

from trawl import frameworks, process
from trawl.loaders.batch_size import length_of, sized_samplers, whole_batch_sampler
from trawl.settings import is_positive, is_whole

LOADER_SETTINGS = ("num_workers", "prefetch_factor", "pin_memory", "persistent_workers")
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


class OverrideError(Exception):
    pass


def bad_value(overrides: dict[str, Any]) -> str:
    for name, value in overrides.items():
        if name not in _RULES:
            return f"'{name}' is not a knob of the loader; those are {', '.join(_RULES)}"
        expected, is_valid = _RULES[name]
        if not is_valid(value):
            return f"{name} must be {expected}, not {json.dumps(value)}"
    return ""


def effective(overrides: dict[str, Any], batch_size_seen: float | None = None) -> dict[str, Any]:
    """Those that ask for something: any program can run at its own batch size."""
    met = [("batch_scale", 1), ("batch_size", batch_size_seen)]
    return {name: value for name, value in overrides.items() if (name, value) not in met}


def sizing(overrides: dict[str, Any]) -> dict[str, Any]:
    return {name: overrides[name] for name in ("batch_size", "batch_scale") if name in overrides}


def obstacles(given: Any) -> dict[str, str]:
    """The settings that cannot be overridden on this loader, each with the reason."""
    loader = _data_loader_within(given)
    if loader is None:
        reason = f"the loader is a {type(given).__name__}, not a DataLoader"
        return dict.fromkeys((*LOADER_SETTINGS, "batch_size"), reason)
    if sized_samplers(loader):
        return {}
    if loader.batch_sampler is None:
        return {"batch_size": f"the loader's batch_size is None, so {MAKES_BATCHES}"}
    return {"batch_size": f"the batch sampler, a {type(loader.batch_sampler).__name__}, has no batch_size"}


def refusal(overrides: dict[str, Any], reason: str) -> str:
    names = " and ".join(effective(overrides))
    return f"cannot set {names}: {reason}. Pass the value to the program with a placeholder in its command"


def settings_in_use(loader: Any) -> dict[str, Any]:
    loader = holder_of_settings(loader)
    values = {name: getattr(loader, name, None) for name in LOADER_SETTINGS}
    return {name: value for name, value in values.items() if isinstance(value, int)}


def holder_of_settings(loader: Any) -> Any:
    inner = _data_loader_within(loader)
    return loader if inner is None else inner


def _data_loader_within(loader: Any) -> Any:
    """The DataLoader itself, or the one inside a framework's wrapper. None if there is none."""
    torch = process.loaded_torch()
    for framework in frameworks.known():
        candidate = framework.data_loader_in(loader)
        if torch is not None and isinstance(candidate, torch.utils.data.DataLoader):
            return candidate
    return None


class Override:
    """The sweep's values on one loader. A failure is kept, since it matters only if this turns out to train."""

    def __init__(self, loader: Any, overrides: dict[str, Any]) -> None:
        self.failure = self.size_obstacle = ""
        self.batch_ratio = 1.0
        self._changes: list[tuple[dict[str, Any], str, Any, Any]] = []
        try:
            self._apply(loader, overrides)
        except OverrideError as error:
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

    def _apply(self, given: Any, overrides: dict[str, Any]) -> None:
        overrides = effective(overrides)
        if not overrides or bad_value(overrides):
            return
        loader = _data_loader_within(given)
        if loader is None:
            raise OverrideError(refusal(overrides, obstacles(given)["batch_size"]))
        self._set_workers(loader, overrides)
        if "pin_memory" in overrides:
            self._set(loader, "pin_memory", overrides["pin_memory"])
        if sizing(overrides):
            self._set_batch_size(loader, sizing(overrides))
        # Persistent workers that are already running have the old settings.
        self._set(loader, "_iterator", None)
        if vars(loader).get("_initial_iter_for_state_dict"):
            vars(loader)["_initial_iter_for_state_dict"] = False

    def _set_workers(self, loader: Any, overrides: dict[str, Any]) -> None:
        workers = int(overrides.get("num_workers", loader.num_workers))
        multiprocessing = sys.modules["multiprocessing"]
        is_own_choice = loader.num_workers or loader.multiprocessing_context
        if workers and not is_own_choice and _has_fork_server(multiprocessing):
            # A program that had no workers may lack the guard for __main__ that a fork server needs.
            self._set(loader, "_DataLoader__multiprocessing_context", multiprocessing.get_context("fork"))
        self._set(loader, "num_workers", workers)
        if workers:
            factor = overrides.get("prefetch_factor", loader.prefetch_factor or _PYTORCH_PREFETCH_FACTOR)
            self._set(loader, "prefetch_factor", int(factor))
            persistent = overrides.get("persistent_workers", loader.persistent_workers)
            self._set(loader, "persistent_workers", persistent)
            return
        for name in ("prefetch_factor", "persistent_workers"):
            if overrides.get(name):
                raise OverrideError(
                    f"cannot set {name}: it needs num_workers above 0. "
                    "Set num_workers too, or exclude this combination"
                )
        self._set(loader, "prefetch_factor", None)
        self._set(loader, "persistent_workers", False)
        self._set(loader, "timeout", 0)

    def _set_batch_size(self, loader: Any, overrides: dict[str, Any]) -> None:
        samplers = sized_samplers(loader)
        if not samplers:
            # The other values stay, since the first batch may show that the program has this size already.
            self.size_obstacle = obstacles(loader)["batch_size"]
            return
        # Loaders may share a sampler, which must not be scaled twice.
        own = vars(samplers[-1]).setdefault(_OWN_BATCH_SIZE, samplers[-1].batch_size)
        size = max(1, round(overrides.get("batch_size", own) * overrides.get("batch_scale", 1)))
        self.batch_ratio = size / own
        outermost = whole_batch_sampler(loader)
        others = [holder for each in frameworks.known() for holder in each.batch_size_holders(loader)]
        for holder in (*samplers, *others, loader if outermost is None else None):
            if isinstance(getattr(holder, "__dict__", {}).get("batch_size"), int):
                self._set(holder, "batch_size", size)
        sampler = loader.batch_sampler if outermost is None else outermost
        package = type(sampler).__module__.partition(".")[0]
        if not any(package == each.sampler_package for each in frameworks.known()):
            made = length_of(next(iter(sampler), None))
            if made != size:
                reason = f"the batch sampler, a {type(sampler).__name__}, gave {made} samples for {size}"
                raise OverrideError(refusal(overrides, reason))


class Overrider:
    """Which loaders have the sweep's values."""

    def __init__(self, overrides: dict[str, Any]) -> None:
        self._overrides = overrides
        # By id, since a loader need not be hashable. It is held, so that its id is not used again.
        self._applied: dict[int, tuple[Any, Override]] = {}

    def apply(self, loader: Any) -> None:
        loader = holder_of_settings(loader)
        if self._overrides and id(loader) not in self._applied:
            self._applied[id(loader)] = (loader, Override(loader, self._overrides))

    def applied_to(self, loader: Any) -> Override | None:
        entry = self._applied.get(id(holder_of_settings(loader)))
        return entry[1] if entry else None

    def retire(self, loader: Any) -> None:
        """Lets go of it. It keeps its settings."""
        self._applied.pop(id(holder_of_settings(loader)), None)

    def keep_only(self, loaders: list[Any]) -> None:
        """The others were changed in case they trained, and get their own settings back."""
        kept = {id(holder_of_settings(loader)) for loader in loaders}
        for key in set(self._applied) - kept:
            self._applied.pop(key)[1].undo()
        # One of them may have shared its batch sampler with a loader that is kept.
        for _, override in self._applied.values():
            override.restate()


def _has_fork_server(multiprocessing: Any) -> bool:
    """It is the default from Python 3.14 on."""
    chosen = multiprocessing.get_start_method(allow_none=True)
    return bool((chosen or multiprocessing.get_all_start_methods()[0]) == "forkserver")
