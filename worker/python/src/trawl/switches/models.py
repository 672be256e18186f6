"""Finds the models that are trained, and takes over their calls.

A model keeps its class, its `forward` and the names of its weights. The call goes through the attribute that
`Module.compile` uses, which PyTorch leaves out of copies and pickles.
"""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable
from typing import Any

from trawl import frameworks, process

_CALL = "_compiled_call_impl"


class ModelCall:
    """Stands in for one model's call."""

    def __init__(self, model: Any, run: Callable[[ModelCall, tuple[Any, ...], dict[str, Any]], Any]) -> None:
        self.calls = 0
        self.compiled: Callable[..., Any] | None = None
        self.device = next(weight.device.type for weight in model.parameters() if weight.requires_grad)
        self.model = weakref.ref(model)
        self._run = run
        self._own = vars(model).get(_CALL)
        vars(model)[_CALL] = self

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        return self._run(self, arguments, keywords)

    def __reduce__(self) -> tuple[Any, ...]:
        """For modules that pickle all their attributes."""
        return type(None), ()

    def call(self, arguments: tuple[Any, ...], keywords: dict[str, Any], forward: Any = None) -> Any:
        """With the model's hooks around `forward`, which is its own by default."""
        model: Any = self.model()
        if forward is None:
            return (self._own or model._call_impl)(*arguments, **keywords)
        attributes = vars(model)
        before, attributes["forward"] = attributes.get("forward"), forward
        try:
            return model._call_impl(*arguments, **keywords)
        finally:
            if before is None:
                del attributes["forward"]
            else:
                attributes["forward"] = before

    def release(self) -> None:
        if (model := self.model()) is not None:
            vars(model)[_CALL] = self._own


class ModelFinder:
    """Replaces `Module.__call__` while no model runs. A hook would come too late to change the first call."""

    def __init__(self, torch: Any, consider: Callable[[Any], bool]) -> None:
        """`consider` is given each module that is called from outside any other, and says if it is a model."""
        self._module = torch.nn.Module
        self._is_looking = False
        self._plain_call = plain_call = torch.nn.Module.__call__
        is_compiling = getattr(getattr(torch, "compiler", None), "is_compiling", lambda: False)
        wrappers = torch.nn.parallel.DistributedDataParallel

        def call(module: Any, /, *arguments: Any, **keywords: Any) -> Any:
            if is_compiling() or not self._is_training_call(torch):
                return plain_call(module, *arguments, **keywords)
            if isinstance(module, wrappers) or any(
                each.only_redirects(module) for each in frameworks.known()
            ):
                return plain_call(module, *arguments, **keywords)
            if not consider(module):
                return plain_call(module, *arguments, **keywords)
            self._module.__call__ = plain_call
            try:
                return plain_call(module, *arguments, **keywords)
            finally:
                if self._is_looking:
                    self._module.__call__ = call

        self._call = call

    @staticmethod
    def _is_training_call(torch: Any) -> bool:
        return (
            torch.is_grad_enabled()
            and threading.current_thread() is threading.main_thread()
            # Checkpointed layers run again within the backward pass.
            and torch._C._current_graph_task_id() == -1
            and not torch._C._get_tracing_state()
            and not process.is_loader_worker()
        )

    def start(self) -> None:
        self._is_looking, self._module.__call__ = True, self._call

    def stop(self) -> None:
        if self._is_looking:
            self._is_looking, self._module.__call__ = False, self._plain_call
