"""Changes a library once the program imports it, and never imports it first."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import wraps
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


class _NotifyingLoader:
    def __init__(self, spec: ModuleSpec, notify: Callable[[ModuleType], None]) -> None:
        self._spec = spec
        self._loader: Any = spec.loader
        self._notify = notify

    def exec_module(self, module: ModuleType) -> None:
        self._spec.loader = module.__loader__ = self._loader
        self._loader.exec_module(module)
        self._notify(sys.modules.get(self._spec.name, module))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)


class _ImportWatcher:
    def __init__(self) -> None:
        self.callbacks: dict[str, list[Callable[[Any], None]]] = {}
        self._searching: set[str] = set()

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        # Another watcher of this kind would ask this one in turn.
        if name not in self.callbacks or name in self._searching:
            return None
        self._searching.add(name)
        try:
            finders = [finder for finder in sys.meta_path if hasattr(finder, "find_spec")]
            spec = next(filter(None, (finder.find_spec(name, path, target) for finder in finders)), None)
        finally:
            self._searching.discard(name)
        if spec is not None and hasattr(spec.loader, "exec_module"):
            loader: Any = _NotifyingLoader(spec, lambda module: self._notify(name, module))
            spec.loader = loader
        return spec

    def _notify(self, name: str, module: ModuleType) -> None:
        for callback in self.callbacks.pop(name, []):
            callback(module)


_watcher = _ImportWatcher()
# In a warm process: what was imported before the reporter started, in the order in which the imports ended.
preloaded: list[ModuleType] = []


def when_imported(name: str, callback: Callable[[Any], None]) -> None:
    if name in sys.modules:
        callback(sys.modules[name])
        return
    _watcher.callbacks.setdefault(name, []).append(callback)
    if _watcher not in sys.meta_path:
        sys.meta_path.insert(0, _watcher)


def wrap(holder: Any, path: str, around: Callable[..., Any]) -> None:
    """Sends calls of the function at the dotted `path` to `around(original, ...)`.

    A version of the library that lacks the function is left as it is.
    """
    *parents, name = path.split(".")
    for parent in parents:
        holder = getattr(holder, parent, None)
    original = None if holder is None else getattr(holder, name, None)
    if original is None:
        return

    @wraps(original)
    def wrapper(*arguments: Any, **keywords: Any) -> Any:
        return around(original, *arguments, **keywords)

    setattr(holder, name, wrapper)
    # In a cold process, later modules would have imported the wrapper.
    is_later = False
    for module in preloaded:
        if is_later and module.__dict__.get(name) is original:
            module.__dict__[name] = wrapper
        is_later = is_later or module is holder


def wrap_when_imported(module: str, path: str, around: Callable[..., Any]) -> None:
    when_imported(module, lambda imported: wrap(imported, path, around))
