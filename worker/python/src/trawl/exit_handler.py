"""Writes what is left when the process ends, and says why if it ran out of memory or took no step."""

from __future__ import annotations

import atexit
import os
import sys
import threading
from collections.abc import Callable
from functools import wraps
from typing import Any

from trawl import process
from trawl.memory import out_of_memory_cause
from trawl.patching import wrap_when_imported
from trawl.settings import CANNOT_RUN_ALLREDUCE
from trawl.trial import Trial

# Set by the trial's first Python process, so that those which it starts know that they are not the program.
_FIRST_PROCESS = "TRAWL_REPORTER_PID"


def _is_exiting() -> bool:
    return bool(sys.modules["multiprocessing.util"].is_exiting())


class ExitHandler:
    def __init__(self, trial: Trial) -> None:
        self._trial = trial
        self._pid = os.getpid()
        self._is_first = os.environ.setdefault(_FIRST_PROCESS, str(self._pid)) == str(self._pid)
        self._failed = False
        self._out_of_memory = ""
        self._ended_pid = 0

    def install(self) -> None:
        print_exception, exit_process = sys.excepthook, sys.exit

        def on_exception(kind: type[BaseException], error: BaseException, traceback: Any) -> None:
            self._note_failure(error)
            print_exception(kind, error, traceback)

        # Hydra prints an exception itself and then exits, so the hook above never sees it.
        @wraps(exit_process)
        def on_exit(status: Any = None) -> Any:
            if status not in (None, 0):
                self._note_failure(sys.exc_info()[1])
            return exit_process(status)

        sys.excepthook, sys.exit = on_exception, on_exit
        atexit.register(self._end)
        wrap_when_imported("multiprocessing.process", "BaseProcess._bootstrap", self._run_child)
        wrap_when_imported("multiprocessing.process", "BaseProcess.join", self._join_child)

    def _run_child(self, run: Callable[..., int], /, *arguments: Any, **keywords: Any) -> int:
        """A forked rank ends without running `atexit`, and no child's exception reaches `sys.excepthook`."""
        status = run(*arguments, **keywords)
        self._failed |= status != 0
        if self._trial.meter.steps:
            self._end()
        return status

    def _join_child(self, join: Callable[..., None], child: Any, /, *arguments: Any, **keywords: Any) -> None:
        """A script that has spawned its ranks would go on to use what they never finished, or wait for it."""
        join(child, *arguments, **keywords)
        trial = self._trial
        if trial.meter.steps or trial.selector.training_loop or trial.exit_status is not None:
            return
        if threading.current_thread() is threading.main_thread() and trial.stop.ended_a_child():
            if child.exitcode == 0 and not _is_exiting():
                trial.exit(0)

    def _end(self) -> None:
        if self._ended_pid == os.getpid() or self._trial.silent or process.is_loader_worker():
            return
        self._ended_pid = os.getpid()
        self._report()
        self._trial.close_process_groups()

    def _note_failure(self, error: BaseException | None) -> None:
        self._failed = True
        cause = out_of_memory_cause(error)
        if cause is not None:
            self._out_of_memory = f"{type(cause).__name__}: {cause}"

    def _report(self) -> None:
        trial = self._trial
        is_program = self._is_the_program()
        if is_program or trial.meter.steps or trial.meter.has_metrics():
            trial.finish()
        trial.stop.look()
        if not is_program or trial.silent or trial.exit_status is not None or trial.stop.step is not None:
            return
        if self._out_of_memory:
            trial.events.error("oom", self._out_of_memory)
        # A crash explains itself in the log, and an error event would take that explanation's place.
        elif not self._failed and getattr(sys, "last_value", None) is None and not trial.meter.steps:
            measures = (
                trial.settings.attach or trial.loaders.has_explicit_loader
            ) and not trial.settings.observe
            if measures and not trial.events.holds_a_result():
                kind, message = self._explain_no_steps()
                # Any other process may be a helper that only made an optimizer, with the training still to come.
                if self._is_the_command() or trial.loaders.has_explicit_loader:
                    trial.events.error(kind, message)
                else:
                    print(f"trawl: {message}", file=sys.stderr)

    def _is_the_program(self) -> bool:
        """A script may prepare its data in one Python process and train in the next."""
        trial = self._trial
        if (
            trial.meter.steps
            or trial.has_optimizer
            or trial.selector.training_loop
            or trial.loaders.has_explicit_loader
        ):
            return True
        return self._is_the_command() and process.loaded_torch() is not None

    def _is_the_command(self) -> bool:
        """The runner makes the command's own process the leader of a group."""
        return self._is_first and os.getpid() == self._pid == os.getpgrp()

    def _explain_no_steps(self) -> tuple[str, str]:
        trial, selector = self._trial, self._trial.selector
        seen = ", ".join(selector.described)
        if not trial.settings.can_run_mode:
            return "unsupported", CANNOT_RUN_ALLREDUCE
        if trial.settings.mode == "infer":
            return (
                "unsupported",
                "infer needs a program that runs a model on a loader's batches under no_grad",
            )
        if trial.settings.check_learning and trial.switches.wanted and selector.training_loop:
            return "unsupported", "the program ended before trawl could check that it learns the same"
        if selector.name and seen:
            return "loader", selector.describe_missing_loader()
        if trial.checkpoint_read:
            cause = (
                f"it read {trial.checkpoint_read}, so it may have resumed a run that had finished. "
                "Turn resuming off, or give it {{trial_dir}} as its output folder"
            )
        elif seen:
            cause = (
                f"it iterated {seen}, but no optimizer step followed a batch. "
                "Use mode: infer for a program that evaluates, or wrap the loader in trawl.measure()"
            )
        elif trial.loaders.has_explicit_loader:
            cause = "the loader given to trawl.measure() was never iterated"
        else:
            cause = (
                "no DataLoader was iterated and no optimizer kept stepping. "
                "Check its arguments, or mark its loop with trawl.measure(loader) or trawl.step(n)"
            )
        return "no_steps", f"the program ended before any training step: {cause}"
