"""Turns the switches on, takes back those that fail, and says which took effect."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

from trawl import process
from trawl.callbacks import Callback
from trawl.memory import out_of_memory_cause
from trawl.patching import when_imported, wrap, wrap_when_imported
from trawl.shapes import map_tensors
from trawl.switches import request
from trawl.switches.compile_time import CompileTimer, graphs_compiled
from trawl.switches.loss_scaling import LossScaler
from trawl.switches.models import ModelCall, ModelFinder
from trawl.switches.optimizers import OptimizerSwitch
from trawl.switches.request import CHANNELS_LAST, COMPILE, CUDNN_BENCHMARK, FUSED_OPTIMIZER, PRECISION
from trawl.switches.survey import (
    HALF_TYPES,
    Survey,
    channels_last_format,
    image_weights,
    obstacle_to_fusing,
    obstacle_to_half,
)

if TYPE_CHECKING:
    from trawl.trial import Trial

# Of each model. A failure in these is tried again without each switch, to find the one at fault.
_CALLS_ON_TRIAL = 3
# A GAN's second model may first train some steps after its first.
_UPDATES_TO_FIND_MODELS = 12
_LONGEST_CAUSE = 200
_NO_MODEL = "trawl saw no call of a torch.nn.Module that is trained, outside compiled code"


def describe_failure(error: BaseException) -> str:
    error = getattr(error, "inner_exception", None) or error
    return f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0][:_LONGEST_CAUSE]}".rstrip(
        ". :"
    )


class Switchboard(Callback):
    def __init__(self, trial: Trial) -> None:
        settings = trial.settings
        self.survey = Survey()
        self.compile_timer = CompileTimer(trial.meter)
        # Those that are asked for and have met no obstacle so far.
        self.wanted = {} if settings.mode == "noop" else request.changes(settings.switches)
        self.is_on = True
        # The learning check sees the models' calls through this.
        self.around_call: Callable[..., Any] | None = None
        self._trial = trial
        self._torch: Any = None
        self._finder: ModelFinder | None = None
        self._calls: list[ModelCall] = []
        self._optimizers: weakref.WeakKeyDictionary[Any, OptimizerSwitch] = weakref.WeakKeyDictionary()
        self._scaler = LossScaler(self.survey)
        self._failures: dict[str, str] = {}
        self._asked = dict(self.wanted)
        self._obstacles: dict[str, str] | None = None
        self._undo_flags = ExitStack()
        self._updates = 0
        self._is_replaying = self._in_model = self._has_compiled = self._has_found_training = False
        self.survey.has_own_compiled_code = lambda: (
            trial.step_counter.watch.has_compiled_code and not self._has_compiled
        )

    def attach(self) -> None:
        when_imported("torch", self._on_import)
        if CHANNELS_LAST in self.wanted:
            for name in ("save", "save_file"):
                wrap_when_imported("safetensors.torch", name, _save_contiguous)

    def _on_import(self, torch: Any) -> None:
        self._torch = torch
        self.survey.watch_autocast(torch)
        if self.wanted:
            self._finder = ModelFinder(torch, self._consider)
        if self.wanted.get(PRECISION) == "fp16":
            wrap(torch.autograd, "backward", self._backward)

    def hand_precision_to_framework(self, device: str) -> str:
        """The half precision that a framework must now set, if any. On a CPU they know only bf16."""
        value: str = self.wanted.get(PRECISION, "")
        if value not in HALF_TYPES or (device != "cuda" and (device, value) != ("cpu", "bf16")):
            return ""
        if obstacle_to_half(value, self._torch.device(device)):
            return ""
        self.survey.framework_sets_precision = True
        return value

    @property
    def framework_sets_precision(self) -> bool:
        return self.survey.framework_sets_precision

    # Finding what to change

    def optimizer_found(self, optimizer: Any) -> None:
        self.survey.add_optimizer(optimizer)
        if self._finder is None or not hasattr(optimizer, "register_state_dict_post_hook"):
            return
        if optimizer not in self._optimizers:
            self._optimizers[optimizer] = OptimizerSwitch(optimizer)
            optimizer.register_step_pre_hook(self._before_step)
            self._updates = 0
            self._finder.start()
        self._optimizers[optimizer].is_stale = True

    def model_found(self, model: Any) -> None:
        self.survey.add_model(model)

    def _consider(self, module: Any) -> bool:
        """Takes over its calls if it is trained. True if it is a model, trained or frozen."""
        if self._in_model or any(call.model() is module for call in self._calls):
            return True
        if next(module.parameters(), None) is None:
            return False
        if set(map(id, self.survey.weights)).isdisjoint(map(id, module.parameters())):
            return True
        self.survey.add_model(module)
        parts = set(map(id, module.modules()))
        for call in self._calls:
            if id(call.model()) in parts:
                call.release()
        self._calls = [call for call in self._calls if call.model() and id(call.model()) not in parts]
        self._calls.append(ModelCall(module, self._run))
        with self.turned(False):
            self._look_for_obstacles()
        return True

    def _look_for_obstacles(self) -> None:
        """With the switches off. A model that is found later may still have convolutions."""
        if self._has_found_training:
            return
        self._obstacles = self.survey.obstacles()
        self.wanted = {
            name: value
            for name, value in self._asked.items()
            if name not in self._failures and not self._obstacle(name, value)
        }

    def _obstacle(self, name: str, value: Any) -> str:
        obstacles = self._obstacles or {}
        return obstacles.get(name) or obstacles.get(request.label(name, value), "")

    # Turning on and off

    @contextmanager
    def turned(self, on: bool) -> Iterator[None]:
        before = self.is_on
        self.turn(on)
        try:
            yield
        finally:
            self.turn(before)

    @contextmanager
    def replaying(self) -> Iterator[None]:
        """The learning check scales its own losses, and must find no new models."""
        if self._finder is not None:
            self._finder.stop()
        self._is_replaying = True
        try:
            yield
        finally:
            self._is_replaying = False

    def turn(self, on: bool) -> None:
        self.is_on = on
        self._undo_flags.close()
        if self._calls and on:
            backends = self._torch.backends
            if self.wanted.get(PRECISION) == "tf32":
                self._set_flag(backends.cuda.matmul, "allow_tf32")
                self._set_flag(backends.cudnn, "allow_tf32")
            if CUDNN_BENCHMARK in self.wanted:
                self._set_flag(backends.cudnn, "benchmark")
            if CHANNELS_LAST in self.wanted:
                self._lay_out(channels_last=True)
                self._undo_flags.callback(self._lay_out, channels_last=False)
        for switch in self._optimizers.values():
            switch.is_stale = True

    def _set_flag(self, holder: Any, name: str) -> None:
        try:
            self._undo_flags.callback(setattr, holder, name, getattr(holder, name))
            setattr(holder, name, True)
        except RuntimeError:
            # The program used the newer setting for TF32, which may not be mixed with the older.
            self._undo_flags.callback(setattr, holder, "fp32_precision", holder.fp32_precision)
            holder.fp32_precision = "tf32"

    def _lay_out(self, channels_last: bool) -> None:
        models = (model for call in self._calls if (model := call.model()) is not None)
        for weight in (weight for model in models for weight in image_weights(model)):
            layout = channels_last_format(weight) if channels_last else self._torch.contiguous_format
            weight.data = weight.data.clone(memory_format=layout)
            if weight.grad is not None:
                weight.grad = weight.grad.clone(memory_format=layout)
        for switch in self._optimizers.values():
            switch.has_other_layout = channels_last

    def _give_up(self, name: str, reason: str) -> None:
        with self.turned(False):
            self.wanted.pop(name, None)
        self._failures[name] = reason
        if self._has_found_training:
            self._refuse(name, reason)

    # The model's calls

    def _run(self, call: ModelCall, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        if self._in_model:
            return call.call(arguments, keywords)
        if self.around_call is not None:
            return self.around_call(call, arguments, keywords)
        return self.run_model(call, arguments, keywords)

    def run_model(self, call: ModelCall, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        self._in_model = True
        try:
            if not self.is_on:
                return call.call(arguments, keywords)
            call.calls += self._torch.is_grad_enabled()
            try:
                return self._run_switched(call, arguments, keywords)
            except Exception as error:
                by_compiler = type(error).__module__.startswith(("torch._dynamo", "torch._inductor"))
                if out_of_memory_cause(error) or (call.calls > _CALLS_ON_TRIAL and not by_compiler):
                    raise
                failure = error
            return self._run_without_culprit(call, arguments, keywords, failure)
        finally:
            self._in_model = False

    def _run_switched(self, call: ModelCall, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        torch, wanted = self._torch, self.wanted
        # Evaluation keeps the program's own precision, and is not compiled a second time.
        trains = torch.is_grad_enabled()
        forward = self._compiled(call) if trains and COMPILE in wanted else None
        half = self._own_half_type() if trains else None
        if half is None:
            output = call.call(arguments, keywords, forward)
        else:
            with ExitStack() as stack:
                self.survey.is_switch_entering = True
                stack.enter_context(torch.autocast(call.device, dtype=half))
                self.survey.is_switch_entering = False
                output = call.call(arguments, keywords, forward)
            output = map_tensors(output, lambda out: out.float() if out.dtype == half else out, torch.Tensor)
        if CHANNELS_LAST in wanted:
            # The program may go on to call view().
            output = map_tensors(output, lambda out: out.contiguous() if out.ndim > 3 else out, torch.Tensor)
        return output

    def _own_half_type(self) -> Any:
        name = HALF_TYPES.get(self.wanted.get(PRECISION, ""))
        is_ours = name and self.is_on and not self.framework_sets_precision and not self.survey.own_autocast
        return getattr(self._torch, name or "") if is_ours else None

    def _compiled(self, call: ModelCall) -> Any:
        # With no loader, the first call shows which axis is the batch, and compiled code would hide that.
        watch = self._trial.step_counter.watch
        if call.compiled is None and (call.calls > 1 or watch.loader_masks is not None):
            self._has_compiled = True
            model: Any = call.model()
            call.compiled = self.compile_timer.compile(self._torch, model.forward, self.wanted[COMPILE])
        return call.compiled

    def _run_without_culprit(
        self, call: ModelCall, arguments: tuple[Any, ...], keywords: dict[str, Any], failure: Exception
    ) -> Any:
        wanted = self.wanted
        suspects = [name for name in (COMPILE, CHANNELS_LAST, PRECISION) if name in wanted]
        attempts = [[name] for name in suspects] + ([suspects] if len(suspects) > 1 else [])
        for culprits in attempts:
            self.wanted = {name: value for name, value in wanted.items() if name not in culprits}
            self.turn(True)
            try:
                output = self._run_switched(call, arguments, keywords)
            except Exception:
                continue
            for name in culprits:
                words = "the model failed to compile" if name == COMPILE else "the model fails with it"
                self._failures[name] = f"{words} ({describe_failure(failure)})"
                if self._has_found_training:
                    self._refuse(name, self._failures[name])
            return output
        self.wanted = wanted
        self.turn(True)
        raise failure

    # Backward passes and updates

    def _scales_loss(self) -> bool:
        return bool(self._calls) and not self._is_replaying and self._own_half_type() is self._torch.float16

    def _backward(self, backward: Callable[..., None], /, *arguments: Any, **keywords: Any) -> None:
        if self._scales_loss() and self._torch._C._current_graph_task_id() == -1:
            return self._scaler.backward(backward, *arguments, **keywords)
        return backward(*arguments, **keywords)

    def _before_step(self, optimizer: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        if self._updates <= _UPDATES_TO_FIND_MODELS:
            self._updates += 1
            if self._updates > _UPDATES_TO_FIND_MODELS and self._finder is not None:
                self._finder.stop()
        closure = arguments[1] if len(arguments) > 1 else keywords.get("closure")
        if not callable(closure):
            return self._before_update(optimizer)

        def then_prepare() -> Any:
            loss = closure()
            self._before_update(optimizer)
            return loss

        return arguments[:1], {**keywords, "closure": then_prepare}

    def _before_update(self, optimizer: Any) -> None:
        if self._obstacles is None:
            self._look_for_obstacles()
        if self._optimizers[optimizer].is_stale:
            self.fit_optimizers()
        if self._scales_loss():
            self._scaler.before_update(optimizer)

    def fit_optimizers(self) -> None:
        for optimizer, switch in self._optimizers.items():
            switch.fit(optimizer, fused=False)
            if self.is_on and FUSED_OPTIMIZER in self.wanted and not obstacle_to_fusing(optimizer):
                switch.fit(optimizer, fused=True)

    # What is reported

    def training_found(self) -> None:
        for name, value in self._trial.settings.switches.items():
            if fault := request.bad_value(name, value):
                self._trial.refuse("knob", fault)
        if self._obstacles is None:
            self._look_for_obstacles()
        elif self.survey.own_autocast and not self.framework_sets_precision:
            # The program turned it on within its model.
            for value in HALF_TYPES:
                self._obstacles[request.label(PRECISION, value)] = self.survey.obstacle(PRECISION, value)
        for name, value in self._asked.items():
            if reason := self._failures.get(name) or self._obstacle(name, value) or self._no_effect(name):
                self._give_up(name, reason)
                self._refuse(name, reason)
        self._has_found_training = True

    def _no_effect(self, name: str) -> str:
        if name == PRECISION and self.framework_sets_precision:
            return "" if self.survey.own_autocast else "the framework was given it, and did not use it"
        if name != FUSED_OPTIMIZER and not self._calls:
            return _NO_MODEL
        if name == COMPILE and self.is_on and not graphs_compiled():
            return "the model failed to compile (torch.compile captured no graph)"
        return ""

    def confirm(self) -> None:
        """For switches that were off until now."""
        for name in list(self.wanted):
            if name != PRECISION and (reason := self._no_effect(name)):
                self._give_up(name, reason)

    def _refuse(self, name: str, reason: str) -> None:
        self._trial.refuse("unsupported", f"cannot set {request.label(name, self._asked[name])}: {reason}")

    def params(self) -> dict[str, Any]:
        return dict(self.wanted)

    def unsupported(self) -> dict[str, str]:
        return self._obstacles or {}


def _save_contiguous(save: Callable[..., Any], tensors: Any, /, *arguments: Any, **keywords: Any) -> Any:
    """safetensors refuses any other layout."""
    contiguous = map_tensors(tensors, lambda tensor: tensor.contiguous(), process.loaded_torch().Tensor)
    return save(contiguous, *arguments, **keywords)
