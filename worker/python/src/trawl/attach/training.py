"""Tells the trial of optimizer steps, backward passes and the like."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import partial, wraps
from typing import Any

from trawl.patching import wrap, wrap_when_imported
from trawl.timing.meter import BACKWARD, FORWARD, OPTIMIZER
from trawl.trial import Trial

_WATCHED = "_trawl_watched"


def _run_closure(optimizer: object, closure: Any = None, **keywords: Any) -> Any:
    """A step that is not applied. Lightning's closure holds the forward pass, which shows what is trained."""
    return closure() if callable(closure) else None


class _StepWatcher:
    """Wraps each optimizer class's `step`. PyTorch's global hooks could not keep noop from applying one."""

    def __init__(self, torch: Any, trial: Trial) -> None:
        self._trial = trial
        # An optimizer may call its base class's step, or that of another which it holds.
        self._is_stepping = False
        # In most trials nothing has to happen before a step, and each call costs microseconds.
        self._looks_before = trial.settings.phases or trial.settings.mode == "noop"
        # torch.compile must run these, not trace them. It sets an attribute, which a bound method refuses.
        untraced = getattr(torch, "_disable_dynamo", lambda function: function)
        self._may_step, self._stepped = self._before, self._after

        # That costs as much as the rest of a step's bookkeeping, so it waits until something is compiled.
        def stay_untraced(optimize: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
            self._may_step, self._stepped = untraced(partial(self._before)), untraced(partial(self._after))
            return optimize(*arguments, **keywords)

        wrap_when_imported("torch._dynamo", "optimize", stay_untraced)

    def watch(self, kind: Any) -> None:
        step = kind.step
        if getattr(step, _WATCHED, False):
            return

        @wraps(step)
        def watched_step(optimizer: Any, /, *arguments: Any, **keywords: Any) -> Any:
            if self._is_stepping:
                return step(optimizer, *arguments, **keywords)
            is_applied = not self._looks_before or self._may_step()
            self._is_stepping = True
            try:
                result = (step if is_applied else _run_closure)(optimizer, *arguments, **keywords)
            finally:
                self._is_stepping = False
            self._stepped(optimizer)
            return result

        setattr(watched_step, _WATCHED, True)
        kind.step = watched_step

    def _before(self) -> bool:
        if self._trial.settings.phases:
            self._trial.meter.mark()
        return self._trial.settings.mode != "noop" or self._trial.optimizer_may_step()

    def _after(self, optimizer: object) -> None:
        trial = self._trial
        if trial.settings.phases:
            # From the step's start, or from the end of the backward pass that its closure ran.
            trial.meter.add_span(OPTIMIZER, trial.meter.latest_mark)
        trial.optimizer_stepped(optimizer)


def watch_optimizers(torch: Any, trial: Trial) -> None:
    watcher = _StepWatcher(torch, trial)

    def on_creation(
        original: Callable[..., None], optimizer: Any, /, *arguments: Any, **keywords: Any
    ) -> None:
        original(optimizer, *arguments, **keywords)
        watcher.watch(type(optimizer))
        trial.optimizer_made()

    def time_backward(backward: Callable[..., None], /, *arguments: Any, **keywords: Any) -> None:
        meter = trial.meter
        # Checkpointed layers run backward passes within the backward pass.
        if torch._C._current_graph_task_id() != -1:
            return backward(*arguments, **keywords)
        meter.add_span(FORWARD, meter.latest_mark)
        begin = meter.latest_mark
        backward(*arguments, **keywords)
        meter.add_span(BACKWARD, begin)

    wrap(torch.optim.Optimizer, "__init__", on_creation)
    wrap(torch.optim.Optimizer, "__setstate__", on_creation)
    if trial.settings.phases:
        wrap(torch.autograd, "backward", time_backward)


def watch_for_other_evidence(torch: Any, trial: Trial) -> None:
    trial.say_waiting_for("optimizer")
    began, ended = trial.backward_began, trial.backward_ended
    current_task = getattr(getattr(torch, "_C", None), "_current_graph_task_id", lambda: -1)

    def stay_untraced(optimize: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
        nonlocal began, ended
        untraced = getattr(torch, "_disable_dynamo", lambda function: function)
        began, ended = untraced(partial(trial.backward_began)), untraced(partial(trial.backward_ended))
        return optimize(*arguments, **keywords)

    def on_backward(backward: Callable[..., None], tensors: Any, *arguments: Any, **keywords: Any) -> None:
        # Checkpointed layers run backward passes within the backward pass.
        if current_task() != -1:
            return backward(tensors, *arguments, **keywords)
        began()
        backward(tensors, *arguments, **keywords)
        ended(tensors[0] if isinstance(tensors, (list, tuple)) and tensors else tensors)

    def on_load(load: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
        source = arguments[0] if arguments else keywords.get("f")
        path = source if isinstance(source, (str, os.PathLike)) else getattr(source, "name", None)
        if isinstance(path, (str, os.PathLike)):
            trial.checkpoint_read = os.fspath(path)
        return load(*arguments, **keywords)

    wrap_when_imported("torch._dynamo", "optimize", stay_untraced)
    wrap(torch.autograd, "backward", on_backward)
    wrap(torch, "load", on_load)
    if trial.settings.mode == "infer":
        _watch_for_inference(torch, trial)


def _watch_for_inference(torch: Any, trial: Trial) -> None:
    is_compiling = getattr(getattr(torch, "compiler", None), "is_compiling", lambda: False)

    def on_forward(module: object, inputs: object) -> None:
        if not is_compiling() and not torch.is_grad_enabled():
            trial.model_ran_without_gradients()
            if trial.selector.training_loop is not None:
                hook.remove()

    hook = torch.nn.modules.module.register_module_forward_pre_hook(on_forward)
