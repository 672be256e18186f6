"""Sees what the program hands to its models, and which of those calls a backward pass goes through.

A hook on every module would slow each layer, and would be compiled into a compiled model. So PyTorch's global hook
is in place only outside models: it takes itself away when a model is entered, and comes back when that returns.
"""

from __future__ import annotations

import sys
import weakref
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from threading import get_ident
from typing import Any

from trawl.model.calls import Call, Model
from trawl.model.tokens import count_tokens
from trawl.shapes import Arrays, arrays_in

# PyTorch numbers its hooks from 0.
_HOOK = -1
_EVEN_ON_FAILURE = "_forward_hooks_always_called"
# Bounds the memory of a program that runs a model for hours without a step.
_MOST_CALLS = 100_000


class ModelWatch:
    def __init__(self, on_call: Callable[[Call | None], None]) -> None:
        """`on_call` gets None for a call without gradients."""
        self.calls: list[Call] = []
        self.backward_passes = 0
        # With gradients or without.
        self.calls_seen = 0
        # The masks in the latest batch. None while the model's input comes from no loader.
        self.loader_masks: Arrays | None = None
        self.has_compiled_code = False
        self.on_new_model: Callable[[Any], None] = lambda module: None
        self._on_call = on_call
        self._torch: Any = None
        self._hooks: dict[int, Any] = {}
        self._thread: int | None = None
        self._models: dict[int, tuple[Any, Model]] = {}
        self._entered: Any = None
        self._open_call: Call | None = None
        self._layout_hook: Any = None
        self._in_compiled_code = False
        self._last_input: tuple[Callable[[], Any], int] | None = None
        self._outputs: deque[Any] = deque(maxlen=4)

    def attach(self, torch: Any) -> None:
        with suppress(AttributeError):
            self._hooks = torch.nn.modules.module._global_forward_pre_hooks
            self._is_compiling = getattr(getattr(torch, "compiler", None), "is_compiling", lambda: False)
            self._torch = torch

    def start(self) -> None:
        """Watches this thread. Before PyTorch 2.1, only this recovers from a model that raised an exception."""
        self.stop()
        self._thread = get_ident()
        if self._torch is not None and not self._in_compiled_code:
            self._hooks[_HOOK] = self._enter

    def stop(self) -> None:
        self._thread = None
        self._hooks.pop(_HOOK, None)
        if self._entered is not None:
            self._entered._forward_hooks.pop(_HOOK, None)
            vars(self._entered).get(_EVEN_ON_FAILURE, {}).pop(_HOOK, None)
            self._entered = None
        if self._layout_hook is not None:
            self._layout_hook.remove()
            self._layout_hook = None

    def backward_began(self) -> None:
        """Checkpointed layers will run again, and must not be seen twice."""
        if self._open_call is not None and (self._entered is not None or self._in_compiled_code):
            self._open_call.is_trained = True
        self.backward_passes += 1
        self._last_input = None
        self.stop()

    def clear(self) -> None:
        self.calls, self.backward_passes, self.calls_seen, self._last_input = [], 0, 0, None

    def call_compiled(
        self, function: Callable[..., Any], model: Model, arguments: tuple[Any, ...], keywords: dict[str, Any]
    ) -> Any:
        if self._in_compiled_code:
            return function(*arguments, **keywords)
        is_outermost = self._hooks.pop(_HOOK, None) is not None
        if is_outermost:
            self._begin(model, None, arguments, keywords)
        self._in_compiled_code = True
        try:
            output = function(*arguments, **keywords)
            if is_outermost:
                self._follow(output)
            return output
        finally:
            self._in_compiled_code = False
            if self._thread is not None and self._entered is None:
                self._hooks[_HOOK] = self._enter

    def _enter(self, module: Any, arguments: tuple[Any, ...]) -> None:
        if self._is_compiling() or get_ident() != self._thread:
            return
        known = self._models.get(id(module))
        if known is None or known[0]() is not module:
            known = self._meet(module)
            if known[1].has_weights:
                self.on_new_model(module)
        if not known[1].has_weights:
            return
        self._hooks.pop(_HOOK, None)
        self._entered, module._forward_hooks[_HOOK] = module, self._leave
        vars(module).get(_EVEN_ON_FAILURE, {})[_HOOK] = True
        # Global hooks are not given the keyword arguments.
        keywords = sys._getframe(1).f_locals.get("kwargs") if self._torch.is_grad_enabled() else None
        self._begin(known[1], module, arguments, keywords)

    def _leave(self, module: Any, arguments: Any, output: Any) -> None:
        if module is not self._entered:
            return
        self._follow(output)
        self.start()

    def _meet(self, module: Any) -> tuple[Any, Model]:
        key = id(module)
        self._models[key] = (weakref.ref(module, lambda _: self._models.pop(key, None)), Model(module))
        return self._models[key]

    def _begin(self, model: Model, module: Any, arguments: tuple[Any, ...], keywords: Any) -> None:
        self._open_call = None
        self.calls_seen += 1
        if not self._torch.is_grad_enabled():
            self._on_call(None)
        elif len(self.calls) < _MOST_CALLS and not self._torch._C._get_tracing_state():
            # Tensor subclasses may refuse anything, and the program must not fail for being watched.
            with suppress(Exception):
                self._record(model, module, arguments, keywords)

    def _record(self, model: Model, module: Any, arguments: tuple[Any, ...], keywords: Any) -> None:
        inputs = [
            pair for pair in arrays_in((arguments, keywords)) if isinstance(pair[1], self._torch.Tensor)
        ]
        if not inputs:
            return
        main = next((array for _, array in inputs if array.ndim > 1), inputs[0][1])
        call = Call(model, arguments, inputs, main)
        call.backward_pass = self.backward_passes
        if not call.is_derived:
            last, version = self._last_input, 0 if main.is_inference() else main._version
            if last is not None and last[0]() is main and last[1] == version and self.calls:
                # The same tensor again. It is trained if either call is.
                self._open_call = next(known for known in reversed(self.calls) if not known.is_derived)
                return
            self._last_input = weakref.ref(main), version
            if model.may_take_tokens:
                call.tokens = count_tokens(inputs, model.padding_id, self.loader_masks)
            if self.loader_masks is None:
                # A hook within compiled code would be compiled with it.
                if not self.has_compiled_code:
                    self._layout_hook = model.learn_layout(module, call.shape)
                call.is_generated = any(known() is self._storage_of(main) for known in self._outputs)
        self._open_call = call
        self.calls.append(call)
        self._on_call(call)

    def _follow(self, output: Any) -> None:
        """Has the backward pass say whether it came through this output."""
        call, self._open_call = self._open_call, None
        with suppress(Exception):
            if self.loader_masks is None and type(output) is self._torch.Tensor:
                self._outputs.append(weakref.ref(self._storage_of(output)))
            if call is None or (call.is_derived and not self.calls[0].is_derived):
                return
            arrays = arrays_in(output)
            # With nothing to follow, as when the model keeps its loss, gradients being on has to do.
            call.is_trained |= not arrays and output is not None
            for _, array in arrays:
                if getattr(array, "grad_fn", None) is not None:
                    array.grad_fn.register_prehook(call.on_gradient)

    @staticmethod
    def _storage_of(tensor: Any) -> Any:
        """What a tensor shares with its detached self."""
        has_one = hasattr(tensor, "untyped_storage") and tensor.layout is sys.modules["torch"].strided
        return tensor.untyped_storage() if has_one else tensor
