"""Lets the trial see the calls of models, and keeps its hooks out of compiled code."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from functools import wraps
from types import FunctionType
from typing import Any

from trawl.model.calls import Model
from trawl.patching import wrap_when_imported
from trawl.trial import Trial


def watch(torch: Any, trial: Trial) -> None:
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
