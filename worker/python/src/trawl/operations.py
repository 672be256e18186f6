"""Shows a function each PyTorch operation that the training thread runs."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any


class OperationWatch:
    def __init__(self, torch: Any, run: Callable[[Any, tuple[Any, ...], dict[str, Any]], Any]) -> None:
        """`run` is given the operation and its arguments, and must return its result."""

        def on_operation(
            mode: Any, function: Any, types: Any, arguments: Any = (), keywords: Any = None
        ) -> Any:
            return run(function, arguments, keywords or {})

        self.is_on = False
        self._mode = type(
            "Watch", (torch.overrides.TorchFunctionMode,), {"__torch_function__": on_operation}
        )()
        self._is_current: Callable[[], bool] = lambda: (
            torch.overrides._get_current_function_mode() is self._mode
        )
        # A loader's worker would stay slow for as long as it lives.
        os.register_at_fork(after_in_child=self.stop)

    def start(self) -> None:
        if not self.is_on:
            self.is_on = True
            self._mode.__enter__()

    def stop(self) -> None:
        """Does nothing within an operation, or under a mode of the program's own."""
        if self.is_on and self._is_current():
            self.is_on = False
            self._mode.__exit__(None, None, None)

    @contextmanager
    def paused(self) -> Iterator[None]:
        was_on = self.is_on
        self.stop()
        try:
            yield
        finally:
            if was_on:
                self.start()
