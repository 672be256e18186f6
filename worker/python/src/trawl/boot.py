"""Joins this process to the trial that its environment describes."""

from __future__ import annotations

import os
from contextlib import suppress
from functools import lru_cache

from trawl import frameworks, trackers
from trawl.arguments import loader_flags
from trawl.exit_handler import ExitHandler
from trawl.protocol.events import EventWriter
from trawl.settings import BadSettings, Settings, is_unmeasured
from trawl.trial import Trial
from trawl.unmeasured import UnmeasuredRun


@lru_cache(maxsize=None)
def join_trial() -> Trial | None:
    """What the explicit forms need. None outside trawl."""
    if "TRAWL_PROTOCOL" not in os.environ or "TRAWL_EVENTS" not in os.environ:
        return None
    with suppress(BadSettings):
        if is_unmeasured(os.environ):
            return None
    events = EventWriter(os.environ["TRAWL_EVENTS"], os.environ.get("TRAWL_SHARED_DIR"))
    try:
        settings = Settings(os.environ)
    except BadSettings as error:
        # The program must not run on, since its trackers would be on.
        events.error("settings", str(error))
        os.write(2, f"trawl: {error}\n".encode())
        os._exit(2)
    trial = Trial(settings, events)
    if settings.profile is not None:
        from trawl.timing.profiling import Profiling

        trial.callbacks.append(Profiling(settings.profile, trial))
    elif settings.diagnose:
        from trawl.diagnosis.diagnose import Diagnosis

        trial.callbacks.append(Diagnosis(trial))
    if settings.check_learning and trial.switches.wanted:
        from trawl.learning.check import LearningCheck

        trial.callbacks.append(LearningCheck(trial))
    ExitHandler(trial).install()
    for framework in frameworks.known():
        framework.install(trial)
    return trial


@lru_cache(maxsize=None)
def start() -> None:
    """What has to happen before the program's first line."""
    trial = join_trial()
    if trial is None:
        _start_unmeasured()
        return
    if trial.settings.protect and trial.settings.scratch:
        trackers.turn_off(trial.settings.scratch, trial.settings.kept_env)
    if notes := os.environ.get("TRAWL_SCRIPT_NOTES"):
        # Imported late, since it needs a module that only a trial has on its path.
        from trawl.startup.job_script import ScriptWatch

        ScriptWatch(trial, notes).install()
    if trial.settings.attach:
        loader_flags.install()
        for framework in frameworks.known():
            framework.fit_to_job()
            if trial.settings.can_run_mode:
                framework.attach(trial)


def _start_unmeasured() -> None:
    try:
        if not is_unmeasured(os.environ):
            return
        run = UnmeasuredRun(Settings(os.environ))
    except BadSettings as error:
        os.write(2, f"trawl: {error}. The program runs unchanged.\n".encode())
        return
    for framework in frameworks.known():
        framework.install(run)
        framework.attach(run)
