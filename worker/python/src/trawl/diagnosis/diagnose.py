"""The option `diagnose`: a trial that names the slow lines, and whose rate means nothing."""

from __future__ import annotations

import os
import tempfile
from contextlib import suppress
from time import perf_counter
from typing import Any

from trawl import process
from trawl.callbacks import Callback
from trawl.cuda import cuda_in_use
from trawl.diagnosis.experiments import Experiments
from trawl.diagnosis.gpu_idle import read_gpu_idle
from trawl.diagnosis.line_profile import LineProfile
from trawl.patching import when_imported
from trawl.trial import Trial

# The first step warms up, and the operations of the second are watched. On a GPU the next few are traced.
_WATCHED_STEP = 2
_TRACED_STEPS = 3


class Diagnosis(Callback):
    def __init__(self, trial: Trial) -> None:
        self._trial = trial
        self._profile = LineProfile(trial)
        self._experiments: Experiments | None = None
        self._trace: Any = None
        self._gpu_idle: dict[str, float] | None = None
        self._step_began: float | None = None
        self._has_reported = False
        when_imported("torch", self._on_import)

    def _on_import(self, torch: Any) -> None:
        self._experiments = Experiments(torch)

    def step_ended(self, number: int) -> None:
        if number < _WATCHED_STEP:
            self._profile.watch_next_step()
            return
        if number == _WATCHED_STEP:
            self._profile.stop_watching()
            self._start_trace()
        if self._trace is not None:
            if number < _WATCHED_STEP + _TRACED_STEPS:
                return
            self._read_trace()
        if self._step_began is None:
            self._profile.start()
        else:
            self._profile.step_ended()
        if self._experiments is not None:
            self._experiments.step_ended(self._step_began and perf_counter() - self._step_began)
        self._step_began = perf_counter()

    def _start_trace(self) -> None:
        if cuda_in_use() is None:
            return
        profiler = process.loaded_torch().profiler
        # The program may be running the profiler itself, or the site may forbid it.
        with suppress(RuntimeError):
            trace = profiler.profile(
                activities=[profiler.ProfilerActivity.CPU, profiler.ProfilerActivity.CUDA]
            )
            trace.start()
            self._trace = trace

    def _read_trace(self) -> None:
        trace, self._trace = self._trace, None
        with suppress(RuntimeError, OSError, ValueError):
            trace.stop()
            with tempfile.TemporaryDirectory(dir=self._trial.settings.scratch or None) as folder:
                path = os.path.join(folder, "trace.json")
                trace.export_chrome_trace(path)
                self._gpu_idle = read_gpu_idle(path)

    def trial_ended(self) -> None:
        if self._has_reported or not self._trial.meter.steps:
            return
        self._has_reported = True
        self._profile.stop()
        if self._trace is not None:
            self._read_trace()
        savings = []
        if self._experiments is not None:
            self._experiments.stop()
            savings = [
                (each.cause, each.site, saved, len(each.seconds))
                for each, saved in self._experiments.savings()
            ]
        lines = self._profile.lines(self._gpu_idle, savings)
        self._trial.events.add(
            "profile", lines=lines, gpu_idle=self._gpu_idle, sampled_steps=self._profile.steps
        )
        self._trial.events.flush()
