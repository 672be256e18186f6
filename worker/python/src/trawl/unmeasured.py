"""A real run under `trawl exec`, which takes the knobs and the switches and is otherwise left alone."""

from __future__ import annotations

import os
import sys
from typing import Any

from trawl import process
from trawl.protocol.events import EventWriter
from trawl.settings import Settings
from trawl.trial import Trial

_WORKER_SETTINGS = ("num_workers", "prefetch_factor", "persistent_workers")


class _NoEvents(EventWriter):
    def __init__(self) -> None:
        super().__init__(os.devnull, None)
        self.is_held = False

    def add(self, event: str, **fields: Any) -> None:
        pass

    def write_aside(self, event: str, **fields: Any) -> None:
        pass

    def has_other_writer(self) -> bool:
        return False


class UnmeasuredRun(Trial):
    """Steps are still found, since they show which loader trains. None is timed or written."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings, _NoEvents())
        self._said: set[str] = set()

    def refuse(self, kind: str, message: str) -> None:
        # Nothing here depends on the count of samples.
        if kind == "samples" or message in self._said or process.is_loader_worker():
            return
        self._said.add(message)
        print(f"trawl: {message}. Training goes on without this change.", file=sys.stderr)
        loop = self.selector.training_loop
        if loop is not None and loop.has_duplicates:
            self.loaders.withdraw_overrides(loop, _WORKER_SETTINGS)

    def look_at_loss(self, loss: Any) -> None:
        pass
