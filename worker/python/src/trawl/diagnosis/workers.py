"""Samples inside the loader's workers, which hand their stacks over in a file since they may end at any time."""

from __future__ import annotations

import json
import os
import time
from collections import Counter, deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from trawl import process
from trawl.diagnosis.sampler import Frame, Sampler, Stack
from trawl.loaders.batch_size import length_of
from trawl.patching import wrap_when_imported


class WorkerSamples:
    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._sampled_process = 0
        self._unwritten: deque[tuple[Stack, float]] = deque()

    def install(self) -> None:
        for kind in ("Map", "Iterable"):
            wrap_when_imported("torch.utils.data._utils.fetch", f"_{kind}DatasetFetcher.fetch", self._fetch)

    def _path(self) -> str:
        # The monotonic clock, by which the lines are chosen, is the node's own.
        return os.path.join(self._folder, f"worker-stacks-{os.uname().nodename}")

    def _fetch(self, fetch: Callable[..., Any], fetcher: Any, /, *arguments: Any) -> Any:
        if not process.is_loader_worker():
            return fetch(fetcher, *arguments)
        if self._sampled_process != os.getpid():
            self._sampled_process = os.getpid()
            Sampler(self._take)
        try:
            return fetch(fetcher, *arguments)
        finally:
            self._write(length_of(fetcher.dataset))

    def _take(self, stack: Stack, seconds: float) -> None:
        # A forked worker also has the frames of the training loop that started it.
        for at, frame in enumerate(stack):
            if frame.function == "fetch" and frame.file.endswith("/_utils/fetch.py"):
                self._unwritten.append((stack[at:], seconds))
                return

    def _write(self, data_length: int | None) -> None:
        seconds: Counter[Stack] = Counter()
        while self._unwritten:
            stack, taken = self._unwritten.popleft()
            seconds[stack] += taken  # type: ignore[assignment]
        if seconds:
            line = json.dumps([time.monotonic(), os.getppid(), data_length, list(seconds.items())]) + "\n"
            with suppress(OSError), open(self._path(), "ab", buffering=0) as file:
                file.write(line.encode())

    def read(self, since: float, data_length: int | None) -> dict[Stack, float]:
        """The seconds that one rank's workers spent in each stack, for a data set of this length."""
        seconds: dict[Stack, float] = {}
        parents = set()
        with suppress(OSError), open(self._path(), "rb") as file:
            for line in file:
                with suppress(ValueError):  # A worker may be writing the last line.
                    written, parent, length, stacks = json.loads(line)
                    for frames, taken in stacks if written >= since and length == data_length else ():
                        stack = tuple(Frame(*frame) for frame in frames)
                        seconds[stack] = seconds.get(stack, 0.0) + taken
                        parents.add(parent)
        return {stack: taken / len(parents) for stack, taken in seconds.items()}

    def remove(self) -> None:
        with suppress(OSError):
            os.remove(self._path())
