"""Samples the training thread and the loader's workers over some steps, and gives the user's costliest lines."""

from __future__ import annotations

import sys
import time
from collections import defaultdict, deque
from typing import Any

from trawl import process
from trawl.cuda import gpu_in_use
from trawl.diagnosis import causes
from trawl.diagnosis.charging import Charge, Charger
from trawl.diagnosis.findings import Findings, Tally
from trawl.diagnosis.lines_run import LinesRun
from trawl.diagnosis.sampler import Frame, Sampler, Stack, is_users, stack_from
from trawl.diagnosis.workers import WorkerSamples
from trawl.loaders import overrides
from trawl.trial import Trial


class LineProfile:
    def __init__(self, trial: Trial) -> None:
        self.steps = 0
        self._trial = trial
        self._workers = WorkerSamples(trial.settings.scratch)
        self._lines_run = LinesRun()
        self._sampler: Sampler | None = None
        self._began = 0.0
        self._turns = 0
        self._step_ends: set[Stack] = set()
        self._loop: Any = None
        self._training_models: list[Any] = []
        # The sampler's thread adds to the first, and each step's end moves them to the second.
        self._fresh: deque[tuple[Stack, bool, float]] = deque()
        self._tallies: defaultdict[tuple[Stack, bool], Tally] = defaultdict(Tally)
        if trial.settings.scratch:
            self._workers.install()

    def watch_next_step(self) -> None:
        """Not in a program with compiled code, which would be compiled again."""
        torch = process.loaded_torch()
        if hasattr(getattr(torch, "overrides", None), "_get_current_function_mode"):
            if not self._trial.step_counter.watch.has_compiled_code:
                self._lines_run.start(torch)

    def stop_watching(self) -> None:
        self._lines_run.stop()

    def start(self) -> None:
        self._began, self._loop = time.monotonic(), self._trial.selector.training_loop
        self._training_models = [
            model for model in self._trial.switches.survey.trained_models if model.training
        ]
        self._sampler = Sampler(self._take)

    def _take(self, stack: Stack, seconds: float) -> None:
        # A GAN may put one model in evaluation mode to train the other.
        models = self._training_models
        is_evaluating = bool(models) and not any(model.training for model in models)
        self._fresh.append((stack, is_evaluating or self._reads_other_loader(), seconds))

    def _reads_other_loader(self) -> bool:
        loop = self._trial.step_counter.loop_in_hand
        return loop is not None and not loop.with_gradients and not loop.trains

    def step_ended(self) -> None:
        loop = self._trial.selector.training_loop
        is_turn, self._loop = loop is not self._loop, loop
        self.steps += 1
        self._turns += is_turn
        self._step_ends.add(stack_from(sys._getframe()))
        while self._fresh:
            stack, is_evaluating, seconds = self._fresh.popleft()
            self._tallies[stack, is_evaluating].add(seconds, seconds * is_turn, (self.steps,))

    def skip_until_now(self) -> None:
        """The time since the step ended was the profiler's."""
        self._fresh.clear()
        if self._sampler is not None:
            self._sampler.counted_until = time.perf_counter()

    def stop(self) -> None:
        self.stop_watching()
        if self._sampler is not None:
            self._sampler.stop()

    def lines(
        self,
        gpu_idle: dict[str, float] | None,
        savings: list[tuple[str, Frame | None, float, int]],
        with_training: bool = False,
    ) -> list[dict[str, Any]]:
        """Each saving has a cause, its line, the seconds that it adds to a step, and the steps that were without it."""
        trial, findings = self._trial, Findings()
        loop = trial.selector.training_loop
        file, _, number = loop.origin[0].rpartition(":") if loop else ("", "", "")
        loader = Frame(file, "", int(number)) if is_users(file) else None
        stacks = [stack for stack, _ in self._tallies if causes.BACKWARD in map(causes.by_frame, stack)]
        stacks += self._step_ends
        charger = Charger(stacks, self._lines_run, trial.batch_size, loader, gpu_in_use() is not None)
        for (stack, is_evaluating), tally in self._tallies.items():
            findings.add_sampled(charger.charge(stack, is_evaluating), tally)
        workers = overrides.settings_in_use(loop.loader).get("num_workers", 0) if loop else 0
        if loop and workers:
            sampled = self._workers.read(self._began, loop.data_length).items()
            in_workers = [(charger.charge_loading(stack), seconds) for stack, seconds in sampled]
            findings.share_out_wait(in_workers, workers, self.steps, self._turns, loader)
        self._workers.remove()
        findings.add_backward_of_loops()
        if padding := trial.step_counter.tokens.metrics(wait_for_device=True).get("padding_share"):
            findings.add_padding(padding, charger.find_call("pad_sequence", "pad") or loader)
        for cause, line, seconds, steps_without in savings:
            findings.total += seconds * steps_without
            findings.add_estimate(Charge(cause, line or charger.first_line), seconds * self.steps)
        return findings.lines(gpu_idle, with_training)
