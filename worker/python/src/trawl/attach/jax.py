"""JAX has no optimizer to watch, so taking a gradient is what shows that a loader trains."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import Any

from trawl.patching import wrap_when_imported
from trawl.trial import Trial


def watch(trial: Trial) -> None:
    def differentiate(transform: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
        gradient = transform(*arguments, **keywords)

        @wraps(gradient)
        def watched(*arguments: Any, **keywords: Any) -> Any:
            return on_gradient(gradient, *arguments, **keywords)

        return watched

    def on_gradient(function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
        trial.jax_differentiated()
        return function(*arguments, **keywords)

    wrap_when_imported("jax", "grad", differentiate)
    wrap_when_imported("jax", "value_and_grad", differentiate)
    wrap_when_imported("jax", "vjp", on_gradient)
