"""The option `check_learning`: records the program's first steps, and compares them with and without the switches."""

from __future__ import annotations

import importlib
import math
from collections.abc import Callable
from contextlib import ExitStack
from time import perf_counter
from typing import Any

from trawl import process
from trawl.callbacks import Callback
from trawl.cuda import cuda_in_use
from trawl.learning.compare import Changed, NotComparable, compare_curves, compare_gradients, percent
from trawl.learning.replay import ModelEntry, Replay, Update, norm_of
from trawl.learning.state import without_dropout
from trawl.learning.tape import Loss, Tape
from trawl.memory import out_of_memory_cause
from trawl.operations import OperationWatch
from trawl.patching import wrap
from trawl.switches.models import ModelCall
from trawl.switches.request import COMPILE, PRECISION
from trawl.switches.survey import weights_of
from trawl.switches.switchboard import describe_failure
from trawl.trial import Trial

_STEPS = 4
_CHANGED = "it changes what the model learns: "
_UNCHECKED = "trawl cannot check that it learns the same: "


class LearningCheck(Callback):
    def __init__(self, trial: Trial) -> None:
        self._trial = trial
        self._switches = trial.switches
        self._torch: Any = None
        self._tape: Any = None
        self._operations: Any = None
        self._is_recording = True
        self._began = 0.0
        self._losses: list[Loss] = []
        self._updates: list[Update] = []
        self._steps: list[list[Update]] = []
        self._verdict = ""
        # Until the check, the program runs untouched.
        self._switches.turn(False)
        self._switches.around_call = self._on_model_call

    # Recording

    def optimizer_found(self, optimizer: Any) -> None:
        if self._is_recording and hasattr(optimizer, "register_step_post_hook"):
            if self._on_update not in optimizer._optimizer_step_post_hooks.values():
                optimizer.register_step_post_hook(self._on_update)

    def _begin(self) -> None:
        self._torch = torch = process.loaded_torch()
        importlib.import_module("torch.utils.weak")
        self._began = perf_counter()
        self._tape = Tape(torch)
        self._operations = OperationWatch(torch, self._on_operation)
        wrap(torch.autograd, "backward", self._on_backward)
        wrap(
            torch.amp if hasattr(torch.amp, "GradScaler") else torch.cuda.amp,
            "GradScaler.scale",
            self._on_scaling,
        )
        self._operations.start()

    def _on_model_call(self, call: ModelCall, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        if self._tape is None:
            self._begin()
        model = ModelEntry(self._switches, call)
        # A program that reports by itself has no step at which the check could run.
        if self._trial.silent:
            self._stop_recording()
            self._switches.turn(True)
            return model(*arguments, **keywords)
        with self._operations.paused():
            return self._tape.record(model, arguments, keywords, is_model=True)

    def _on_operation(self, function: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        if not self._is_recording or getattr(function, "__name__", "") == "backward":
            return function(*arguments, **keywords)
        return self._tape.record(function, arguments, keywords, is_model=False)

    def _on_scaling(self, scale: Callable[..., Any], scaler: Any, outputs: Any) -> Any:
        scaled = scale(scaler, outputs)
        if self._is_recording:
            self._tape.pass_through(outputs, scaled)
        return scaled

    def _on_backward(
        self, backward: Callable[..., None], losses: Any, *arguments: Any, **keywords: Any
    ) -> None:
        if not self._is_recording or self._torch._C._current_graph_task_id() != -1:
            return backward(losses, *arguments, **keywords)
        with self._operations.paused():
            tensors = [losses] if isinstance(losses, self._torch.Tensor) else list(losses)
            recorded = [self._tape.loss(tensor) for tensor in tensors]
            for loss in recorded:
                loss.is_complete &= (arguments[0] if arguments else keywords.get("grad_tensors")) is None
            self._losses += recorded
            backward(losses, *arguments, **keywords)
            # A framework's precision is on already, and with it no step may ever come.
            if self._switches.framework_sets_precision and all(loss.is_complete for loss in recorded):
                if not all(math.isfinite(tensor.detach().sum()) for tensor in tensors):
                    self._compare([[Update(recorded, [])]], has_curve=False)

    def _on_update(self, optimizer: Any, arguments: Any, keywords: Any) -> None:
        if not self._is_recording or self._tape is None:
            return
        if self._losses:
            self._updates.append(Update(self._losses, []))
            self._losses = []
        latest = self._updates or (self._steps[-1] if self._steps else [])
        if latest:
            latest[-1].optimizers.append((optimizer, norm_of([each.grad for each in weights_of(optimizer)])))

    def withholds_step(self) -> bool:
        if not self._is_recording:
            return False
        self._steps.append(self._updates)
        self._updates = []
        if len(self._steps) < _STEPS and self._switches.wanted:
            return True
        self._stop_recording()
        if self._switches.wanted:
            self._check()
        return True

    def _stop_recording(self) -> None:
        self._is_recording, self._switches.around_call = False, None
        if self._operations is not None:
            self._operations.stop()

    # Comparing

    def _check(self) -> None:
        steps = [
            step for step in self._steps if step and all(loss.is_complete for u in step for loss in u.losses)
        ]
        if self._switches.survey.is_sharded():
            self._trial.fail("unsupported", _UNCHECKED + "the weights are sharded")
        if not steps:
            self._trial.fail(
                "unsupported",
                _UNCHECKED + "the way from the model to the loss has a part that trawl cannot repeat, "
                "such as a custom autograd function or compiled code",
            )
        self._compare(steps[-_STEPS:], has_curve=True)
        self._steps, self._losses, self._tape = [], [], None
        self._switches.turn(True)
        self._switches.confirm()
        if cuda := cuda_in_use():
            # The peak that is reported must be the switched program's.
            cuda.empty_cache()
            for device in {weight.device for weight in self._switches.survey.weights if weight.is_cuda}:
                cuda.reset_peak_memory_stats(device)
        self._trial.meter.metric("check_s", perf_counter() - self._began)

    def _compare(self, steps: list[list[Update]], has_curve: bool) -> None:
        was_recording, self._is_recording, around_call = self._is_recording, False, self._switches.around_call
        self._switches.around_call = None
        try:
            with self._trial.standing_aside(), self._switches.replaying(), self._keeping_versions():
                replay = Replay(self._torch, self._tape, self._switches)
                try:
                    self._verdict = self._compare_replays(replay, steps, has_curve)
                finally:
                    replay.restore()
        except Changed as difference:
            self._trial.fail("unsupported", f"{_CHANGED}{difference}")
        except NotComparable as cause:
            # One bad batch, or a program that diverges by itself, is for the usual watch on the loss.
            if has_curve:
                self._trial.fail("unsupported", f"{_UNCHECKED}{cause}")
        except Exception as error:
            if out_of_memory_cause(error):
                raise
            self._trial.fail(
                "unsupported", f"{_UNCHECKED}a step failed when repeated ({describe_failure(error)})"
            )
        self._is_recording, self._switches.around_call = was_recording, around_call

    def _keeping_versions(self) -> ExitStack:
        """The weights are put back, so a graph that the program still holds, as a GAN does, must not see a change."""
        stack, survey = ExitStack(), self._switches.survey
        for tensor in (*survey.weights, *(buffer for model in survey.models for buffer in model.buffers())):
            if not tensor.is_inference():
                stack.enter_context(self._torch.autograd._unsafe_preserve_version_counter(tensor))
        return stack

    def _compare_replays(self, replay: Replay, steps: list[list[Update]], has_curve: bool) -> str:
        switches = self._switches
        is_coarse = bool(PRECISION in switches.wanted or switches.survey.own_autocast or cuda_in_use())
        if COMPILE in switches.wanted:
            # As it will train. Compiling it once more without dropout is the check's cost, and not the job's.
            for update in steps[-1] * 2:
                replay.gradients(update, switched=True)
        with ExitStack() as stack:
            stack.enter_context(switches.compile_timer.paused())
            if any(map(replay.is_random, steps[-1])):
                stack.enter_context(without_dropout(self._torch, replay.models))
            shares = [compare_gradients(replay, update, is_coarse) for update in steps[-1]]
        loss, gradient = (percent(max(each)) for each in zip(*shares))
        curve = compare_curves(replay, steps) if has_curve else ""
        return f"On the same weights and batch the loss differs by {loss} and the gradients by {gradient}; {curve}."

    def provenance(self) -> dict[str, Any]:
        return {"learning_check": self._verdict} if self._verdict else {}
