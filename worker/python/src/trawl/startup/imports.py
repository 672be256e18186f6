"""Records a cold process's third-party imports, so that a warm process can do the same ones in the same order."""

from __future__ import annotations

import builtins
import importlib.util
import json
import os
import sys
import threading
import time
from contextlib import suppress
from typing import Any

import trawl_warm

from trawl import boot
from trawl.callbacks import Callback

# Shorter imports are not worth a second process.
_LEAST_SECONDS = 0.5
_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
_PRELOAD = "/dev/trawl/preload.so"


def _file_of(module: object) -> str:
    """Without asking the module, which may be lazy."""
    with suppress(AttributeError):
        file = object.__getattribute__(module, "__dict__").get("__file__")
        return file if isinstance(file, str) else ""
    return ""


def installed_place(name: str) -> str | None:
    """Where the package of that module is, if it is an installed one."""
    package = name.partition(".")[0]
    place = _file_of(sys.modules.get(package))
    if package not in sys.modules:
        with suppress(ImportError, ValueError):
            spec = importlib.util.find_spec(package)
            place = (spec and spec.origin) or ""
    return place if "-packages/" in place else None


def changes_since(variables: dict[str, str]) -> dict[str, str | None]:
    now = trawl_warm.shared_variables()
    return {name: now.get(name) for name in {*now, *variables} if now.get(name) != variables.get(name)}


class ImportHook(Callback):
    """Sees each import statement until the training begins."""

    def __init__(self) -> None:
        self._original = builtins.__import__
        self._hook: Any = self._import
        self._variables = trawl_warm.shared_variables()
        self._is_on = True

    def install(self) -> None:
        builtins.__import__ = self._hook
        trial = boot.join_trial()
        if trial is not None:
            trial.callbacks.append(self)

    def remove(self) -> None:
        self._is_on = False
        if builtins.__import__ is self._hook:
            builtins.__import__ = self._original

    def optimizer_found(self, optimizer: Any) -> None:
        self.remove()

    def step_ended(self, number: int) -> None:
        if self._is_on:
            self.remove()

    def _import(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> Any:
        if self._is_on and level == 0 and threading.current_thread() is threading.main_thread():
            self._before(name, list(fromlist or ()))
        return self._original(name, globals, locals, fromlist, level)

    def _before(self, name: str, names: list[str]) -> None:
        raise NotImplementedError


class _Recorder(ImportHook):
    def __init__(self, process: dict[str, Any]) -> None:
        super().__init__()
        self._pid = os.getpid()
        self._path = os.path.join(os.environ["TRAWL_WARM"], f"{self._pid}.imports")
        environment = dict(process["variables"])
        # The warm process's own tracer adds it again.
        others = [item for item in environment.pop("LD_PRELOAD", "").split(":") if item not in ("", _PRELOAD)]
        if others:
            environment["LD_PRELOAD"] = ":".join(others)
        self._record: dict[str, Any] = {
            "process": process,
            "interpreter": process["interpreter"],
            "environment": environment,
            "cwd": process["cwd"],
            "imports": [],
            "seconds": 0.0,
            "has_trained": False,
        }

    def step_ended(self, number: int) -> None:
        if number == 1:
            self.remove()
            self._record["has_trained"] = True
            self._write()

    def _before(self, name: str, names: list[str]) -> None:
        """Does the import itself, to see what it brings in. The program's own then finds it done."""
        module = sys.modules.get(name)
        if module is not None and all(one in getattr(module, "__dict__", ()) for one in names):
            return
        if os.getpid() != self._pid:
            return self.remove()
        place = installed_place(name)
        if place is None:
            return
        entry = {"name": name, "names": names, "place": place, "changes": changes_since(self._variables)}
        folders = tuple(os.path.abspath(folder) + os.sep for folder in sys.path)
        known, began = set(map(id, list(sys.modules.values()))), time.monotonic()
        self.remove()
        try:
            self._original(name, {}, {}, names, 0)
        finally:
            # A library that has put in a hook of its own keeps it, and the record ends.
            if builtins.__import__ is self._original:
                builtins.__import__, self._is_on = self._hook, True
        files = [_file_of(module) for module in list(sys.modules.values()) if id(module) not in known]
        outside = [
            file for file in files if "-packages/" not in file and not file.startswith(_STANDARD_LIBRARY)
        ]
        # The user's own code runs afresh in every trial.
        if any(file.startswith(folders) for file in outside):
            return self.remove()
        if files:
            self._record["imports"].append(entry)
            self._record["seconds"] += time.monotonic() - began
            self._write()

    def _write(self) -> None:
        is_worth_it = self._record["seconds"] >= _LEAST_SECONDS
        # The training always says that it was the training, so that no launcher is taken for it.
        if (is_worth_it or self._record["has_trained"]) and os.getpid() == self._pid:
            with suppress(OSError), open(self._path, "w") as file:
                json.dump(self._record if is_worth_it else {**self._record, "seconds": 0}, file)


def record(process: dict[str, Any]) -> None:
    """`process` is what `trawl_warm.describe` gave."""
    _Recorder(process).install()
