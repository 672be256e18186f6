"""PyTorch: the hooks on its loaders, models, backward passes and optimizers."""

from __future__ import annotations

import os
import sys
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import partial, wraps
from types import FunctionType
from typing import Any

from trawl import process, ranks
from trawl.cuda import busiest_device, gpu_in_use
from trawl.frameworks.base import Framework, watch_loader_class
from trawl.loaders import duplicates
from trawl.model.calls import Model
from trawl.patching import when_imported, wrap, wrap_when_imported
from trawl.timing.clocks import GpuClock, HostClock
from trawl.timing.meter import BACKWARD, FORWARD, OPTIMIZER
from trawl.trial import Trial

_WATCHED = "_trawl_watched"


class PyTorch(Framework):
    sampler_package = "torch"

    def install(self, trial: Trial) -> None:
        when_imported("torch", lambda torch: _watch_optimizers(torch, trial))

    def attach(self, trial: Trial) -> None:
        def on_import(torch: Any) -> None:
            trial.say_waiting_for("optimizer")
            _watch_models(torch, trial)
            _watch_backward_and_load(torch, trial)
            if trial.settings.mode == "infer":
                _watch_for_inference(torch, trial)

        if "num_workers" in trial.settings.overrides or trial.settings.varies_workers:
            wrap_when_imported("torch.utils.data", "get_worker_info", duplicates.on_worker_info)
        watch_loader_class(trial, "torch.utils.data.dataloader", "DataLoader")
        # First, so that the trial's own hook on the backward pass sees the loss before it is scaled.
        trial.switches.attach()
        when_imported("torch", on_import)

    def data_loader_in(self, loader: Any) -> Any:
        return loader

    def rank_and_count(self) -> tuple[int, int] | None:
        group = _process_group()
        return (group.get_rank(), group.get_world_size()) if group else None

    def close_process_group(self) -> None:
        if group := _process_group():
            group.destroy_process_group()

    def device_clock(self) -> HostClock | None:
        gpu = gpu_in_use()
        return GpuClock(gpu, busiest_device(gpu)) if gpu else None

    def add_provenance(self, facts: dict[str, Any]) -> None:
        torch = process.loaded_torch()
        if torch is not None:
            facts.update(_describe(torch))


def _run_closure(optimizer: object, closure: Any = None, **keywords: Any) -> Any:
    """A step that is not applied. Its closure may hold the forward pass, which shows what is trained."""
    return closure() if callable(closure) else None


class _StepWatcher:
    """Wraps each optimizer class's `step`. PyTorch's global hooks could not keep noop from applying one."""

    def __init__(self, torch: Any, trial: Trial) -> None:
        self._trial = trial
        # An optimizer may call its base class's step, or that of another which it holds.
        self._is_stepping = False
        self._kinds: set[Any] = set()
        # In most trials nothing has to happen before a step, and each call costs microseconds.
        self._looks_before = trial.settings.phases or trial.settings.mode == "noop"
        # torch.compile must run these, not trace them. It sets an attribute, which a bound method refuses.
        untraced = getattr(torch, "_disable_dynamo", lambda function: function)
        after: Callable[[object], None] = (
            self._after_timed if trial.settings.phases else trial.optimizer_stepped
        )
        self._may_step, self._stepped = self._before, after

        # That costs as much as the rest of a step's bookkeeping, so it waits until something is compiled.
        def stay_untraced(optimize: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
            self._may_step, self._stepped = untraced(partial(self._before)), untraced(partial(after))
            context = optimize(*arguments, **keywords)
            # PyTorch 2.1 has just unwrapped every optimizer's step.
            for kind in list(self._kinds):
                self.watch(kind)
            return context

        wrap_when_imported("torch._dynamo", "optimize", stay_untraced)

    def watch(self, kind: Any) -> None:
        self._kinds.add(kind)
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

    def _after_timed(self, optimizer: object) -> None:
        trial = self._trial
        # From the step's start, or from the end of the backward pass that its closure ran.
        trial.meter.add_span(OPTIMIZER, trial.meter.latest_mark)
        trial.optimizer_stepped(optimizer)


def _watch_optimizers(torch: Any, trial: Trial) -> None:
    watcher = _StepWatcher(torch, trial)

    def on_creation(
        original: Callable[..., None], optimizer: Any, /, *arguments: Any, **keywords: Any
    ) -> None:
        original(optimizer, *arguments, **keywords)
        watcher.watch(type(optimizer))
        trial.optimizer_made(optimizer)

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


def _watch_backward_and_load(torch: Any, trial: Trial) -> None:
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


def _watch_for_inference(torch: Any, trial: Trial) -> None:
    is_compiling = getattr(getattr(torch, "compiler", None), "is_compiling", lambda: False)

    def on_forward(module: object, inputs: object) -> None:
        if not is_compiling() and not torch.is_grad_enabled():
            trial.model_ran_without_gradients()
            if trial.selector.training_loop is not None:
                hook.remove()

    hook = torch.nn.modules.module.register_module_forward_pre_hook(on_forward)


def _watch_models(torch: Any, trial: Trial) -> None:
    """Lets the trial see the calls of models, and keeps its hooks out of compiled code."""
    models = trial.step_counter.watch
    models.attach(torch)
    is_compiling = getattr(getattr(torch, "compiler", None), "is_compiling", lambda: False)

    def on_compile(compile_function: Callable[..., Any], context: Any, function: Any) -> Any:
        compiled = compile_function(context, function)
        # A compiled module comes here again with its forward function.
        if not isinstance(compiled, FunctionType) or compiled is function:
            return compiled
        # The reporter's hook is gone by the time that the compiled part runs.
        warnings.filterwarnings("ignore", r"Using `torch.compile\(module\)` when there are global hooks")
        model, models.has_compiled_code = Model(), True

        @wraps(compiled)
        def boundary(*arguments: Any, **keywords: Any) -> Any:
            if is_compiling():
                return compiled(*arguments, **keywords)
            return models.call_compiled(compiled, model, arguments, keywords)

        # By this, PyTorch knows that it may unwrap a function that is compiled twice.
        if hasattr(compiled, "_torchdynamo_wrapper_id"):
            vars(boundary)["_torchdynamo_wrapper_id"] = id(boundary)
        return boundary

    wrap_when_imported("torch._dynamo.eval_frame", "OptimizeContext.__call__", on_compile)


def _process_group() -> Any:
    """torch.distributed while it has a process group, else None."""
    distributed = sys.modules.get("torch.distributed")
    is_active = distributed is not None and distributed.is_available() and distributed.is_initialized()
    return distributed if is_active else None


def _describe(torch: Any) -> dict[str, Any]:
    facts: dict[str, Any] = {
        "torch": str(torch.__version__),
        "cuda": torch.version.cuda,
        "cudnn": None,
        "nccl": None,
        "device": "cpu",
        "torch_threads": torch.get_num_threads(),
        "ranks_joined": ranks.count_joined(),
    }
    gpu = gpu_in_use()
    if gpu is not None:
        facts["device"] = gpu.get_device_name(busiest_device(gpu))
    if gpu is not torch.cuda:
        return facts
    # Builds without these libraries raise, and newer ones do if the two ways to set TF32 were mixed.
    readers = {
        "cudnn": lambda: torch.backends.cudnn.version(),
        "nccl": lambda: ".".join(map(str, gpu.nccl.version())),
        "cudnn_benchmark": lambda: torch.backends.cudnn.benchmark,
        "cudnn_tf32": lambda: torch.backends.cudnn.allow_tf32,
        "matmul_tf32": lambda: torch.backends.cuda.matmul.allow_tf32,
    }
    for name, read in readers.items():
        with suppress(AttributeError, RuntimeError, TypeError):
            facts[name] = read()  # type: ignore[no-untyped-call]
    return facts
