"""JAX has no optimizer to watch, so taking a gradient is what shows that a loader trains."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from typing import Any

from trawl.frameworks.base import Framework
from trawl.patching import wrap_when_imported
from trawl.timing.clocks import HostClock
from trawl.trial import Trial


class Jax(Framework):
    def attach(self, trial: Trial) -> None:
        def differentiate(transform: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
            gradient = transform(*arguments, **keywords)

            @wraps(gradient)
            def watched(*arguments: Any, **keywords: Any) -> Any:
                return on_gradient(gradient, *arguments, **keywords)

            return watched

        def on_gradient(function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
            trial.gradient_computed()
            return function(*arguments, **keywords)

        wrap_when_imported("jax", "grad", differentiate)
        wrap_when_imported("jax", "value_and_grad", differentiate)
        wrap_when_imported("jax", "vjp", on_gradient)

    def device_clock(self) -> HostClock | None:
        jax = _jax_in_use()
        return _JaxClock(jax) if hasattr(jax, "live_arrays") else None

    def add_provenance(self, facts: dict[str, Any]) -> None:
        jax = _jax_in_use()
        if jax is not None and facts.get("device", "cpu") == "cpu":
            facts["device"] = jax.local_devices()[0].device_kind


def _jax_in_use() -> Any:
    """jax if the program has started it, else None. Asking for its arrays any sooner would take a GPU's memory."""
    is_started = getattr(sys.modules.get("jax._src.xla_bridge"), "_backends", None)
    return sys.modules.get("jax") if is_started else None


class _JaxClock(HostClock):
    """JAX queues dozens of steps and has no events to time them. So the host is kept just one step ahead."""

    name = "host, one step ahead of JAX"
    # Looking through the arrays may take this share of the time, while it finds nothing to wait for.
    _LOOKING_SHARE = 0.005

    def __init__(self, jax: Any) -> None:
        super().__init__()
        self._jax = jax
        self._awaited: Any = None
        self._look_at = 0.0

    def synchronize(self) -> None:
        for array in self._unfinished():
            self._wait_for(array)

    def keep_pace(self) -> None:
        self._wait_for(self._awaited)
        self._awaited, began = None, time.perf_counter()
        if began >= self._look_at:
            # The smallest, since holding it keeps its memory.
            self._awaited = min(self._unfinished(), key=lambda array: array.size, default=None)
            if self._awaited is None:
                self._look_at = began + (time.perf_counter() - began) / self._LOOKING_SHARE

    def _unfinished(self) -> list[Any]:
        return [array for array in self._jax.live_arrays() if not array.is_deleted() and not array.is_ready()]

    @staticmethod
    def _wait_for(array: Any) -> None:
        # A later step may have been given its memory. A failure is the program's to meet.
        with suppress(RuntimeError):
            if array is not None and not array.is_deleted():
                array.block_until_ready()
