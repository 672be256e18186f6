"""Adds up the time that torch.compile takes, and keeps it out of the steps."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import perf_counter
from typing import Any

from trawl.timing.meter import Meter


class CompileTimer:
    def __init__(self, meter: Meter) -> None:
        self.seconds = 0.0
        self._meter = meter
        self._began: tuple[float, Any, Any] | None = None
        self._is_installed = False

    def compile(self, torch: Any, function: Callable[..., Any], mode: Any) -> Any:
        began = perf_counter()
        # Most of this call's time goes to importing the compiler.
        compiled = torch.compile(function, mode=None if mode is True else mode)
        self.add(perf_counter() - began)
        handler = getattr(importlib.import_module("torch._dynamo"), "callback_handler", None)
        if handler is not None and not self._is_installed:
            self._is_installed = True
            handler.register_start_callback(self._on_start)
            handler.register_end_callback(self._on_end)
        return compiled

    @contextmanager
    def paused(self) -> Iterator[None]:
        before = self.seconds
        try:
            yield
        finally:
            if self.seconds != before:
                self.add(before - self.seconds)

    def add(self, seconds: float) -> None:
        self.seconds += seconds
        self._meter.metric("compile_s", self.seconds)

    def _on_start(self, *_: Any) -> None:
        self._began = perf_counter(), self._meter.clock, self._meter.clock.mark()

    def _on_end(self, *_: Any) -> None:
        if self._began is not None:
            (began, clock, mark), self._began = self._began, None
            self.add(perf_counter() - began)
            if clock is self._meter.clock:
                self._meter.leave_out(mark)


def graphs_compiled() -> int:
    return int(importlib.import_module("torch._dynamo.utils").counters["stats"]["unique_graphs"])
