"""Tells the runner, and the shells of a job script, which of the script's commands is the training."""

from __future__ import annotations

import atexit
import json
import os
import sys
import time
from contextlib import suppress
from typing import Any

from trawl_warm import command_line

from trawl import process, ranks
from trawl.callbacks import Callback
from trawl.patching import when_imported
from trawl.trial import Trial

_REPORTER_FOLDER = os.path.dirname(os.path.dirname(__file__)) + os.sep


class ScriptWatch(Callback):
    def __init__(self, trial: Trial, notes: str) -> None:
        self._trial = trial
        self._notes = notes
        self._mode = os.environ.get("TRAWL_SCRIPT_MODE")
        # A launcher such as torchrun is part of the training, so its start counts.
        self._began = float(os.environ.setdefault("TRAWL_SCRIPT_BEGAN", repr(time.time())))
        self._line = os.environ.get("TRAWL_SCRIPT_LINE", "")
        # The command of each shell that led here, as DEPTH.RANK.PID.COUNT.
        self._runs = os.environ.get("TRAWL_SCRIPT_RUNS", "").split()
        self._command = command_line()
        self._has_told = False
        if not self._line:
            # A launcher has cleared the environment.
            with suppress(OSError, ValueError), open(self._path("latest")) as latest:
                self._line, *self._runs, _ = latest.read().split("\0")

    def install(self) -> None:
        self._trial.callbacks.append(self)
        atexit.register(self._ended)
        for framework in ("torch", "jax", "tensorflow"):
            when_imported(framework, self._may_train)
        if self._mode == "setup":
            sys.addaudithook(self._audit)

    def step_ended(self, number: int) -> None:
        if not self._has_told:
            self._tell()

    def fell_silent(self) -> None:
        self.step_ended(1)

    def _path(self, name: str) -> str:
        return os.path.join(self._notes, name)

    def _may_train(self, framework: object) -> None:
        # A shell that this process starts is not part of the script.
        os.environ.pop("TRAWL_SCRIPT_MODE", None)
        if sys.argv[0] != "-c":
            for run in self._runs:
                with suppress(OSError), open(f"{self._trial.settings.stop}.{run}", "w"):
                    pass

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        """A program that speaks the protocol by itself shows that by opening the file."""
        if (
            event == "open"
            and not self._has_told
            and str(arguments[0]).startswith(self._trial.settings.events)
        ):
            if not sys._getframe(1).f_code.co_filename.startswith(_REPORTER_FOLDER):
                self._tell()

    def _ended(self) -> None:
        trial = self._trial
        has_crashed = trial.has_optimizer and getattr(sys, "last_value", None) is not None
        if not self._has_told and (has_crashed or trial.exit_status is not None):
            self._tell()
            with suppress(OSError), open(f"{trial.settings.stop}.trained", "w"):
                pass

    def _tell(self) -> None:
        self._has_told = True
        if process.is_loader_worker():
            return
        os.makedirs(self._notes, exist_ok=True)
        if ranks.own_rank() == 0:
            with open(self._path("command"), "w") as command:
                json.dump(self._command, command)
        # A trial that resumes the script has nothing to add to what the set-up found.
        if not self._runs or not self._runs[0].startswith("0."):
            return
        for run in self._runs:
            link = self._path("resume." + run.rsplit(".", 2)[0])
            for ending in ("", ".state"):
                with suppress(FileExistsError):
                    os.symlink(run + ending, link + ending)
        training = {
            "line": int(self._line),
            "run": self._runs[0],
            "command": self._command,
            "began": self._began,
            "ranks_joined": ranks.count_joined(),
        }
        for name, text in (("began", f"{self._began!r}\n"), ("trainings", json.dumps(training) + "\0")):
            with open(self._path(name), "a") as file:
                file.write(text)
