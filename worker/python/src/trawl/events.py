"""Writes the protocol's event lines, many to a system call."""

from __future__ import annotations

import json
import os
import re
from typing import Any

from trawl import process

_MEASUREMENT = re.compile(rb'"event"\s*:\s*"(?:step|start)"')
_SEARCHED_BYTES = 1 << 20


class EventWriter:
    def __init__(self, path: str) -> None:
        self._rank_0_path = path
        self._descriptor: int | None = None
        self._lines: list[str] = []
        self._own_measurements = 0

    def add(self, event: str, **fields: Any) -> None:
        self._own_measurements += event == "start"
        self._lines.append(json.dumps({"event": event, **fields}, default=str) + "\n")

    def add_step(self, samples: float, seconds: float, phases: dict[str, float], labels: str) -> None:
        """Formatted by hand, since json.dumps would be most of a step's cost. Phase names come quoted."""
        self._own_measurements += 1
        times = ",".join([f"{name}:{time:.9f}" for name, time in phases.items()])
        self._lines.append(
            f'{{"event":"step","samples":{samples:.15g},"seconds":{seconds:.9f},"phases":{{{times}}}{labels}}}\n'
        )

    def error(self, kind: str, message: str) -> None:
        self.add("error", kind=kind, message=message)
        self.flush()

    def flush(self) -> None:
        if not self._lines:
            return
        data, self._lines = "".join(self._lines).encode(), []
        if self._descriptor is None:
            if process.is_loader_worker():
                return
            # A rank on another node does not have the runner's folder, and has nobody to read it.
            path = self._path() if os.path.isdir(os.path.dirname(self._rank_0_path) or ".") else os.devnull
            self._descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o644)
        while data:
            data = data[os.write(self._descriptor, data) :]

    def forget_parent(self) -> None:
        """After a fork, unwritten lines are the parent's to write, and the child may be another rank."""
        self._lines = []
        self._descriptor = None

    def has_other_writer(self) -> bool:
        """Whether the program, or another process, speaks the protocol by itself."""
        self.flush()
        return len(_MEASUREMENT.findall(self._read())) > self._own_measurements or self._is_open_elsewhere()

    def holds_a_result(self) -> bool:
        return re.search(rb'"event"\s*:\s*"(?:step|error)"', self._read()) is not None

    def _path(self) -> str:
        rank = process.rank()
        return f"{self._rank_0_path}.{rank}" if rank else self._rank_0_path

    def _read(self) -> bytes:
        try:
            with open(self._path(), "rb") as file:
                return file.read(_SEARCHED_BYTES)
        except OSError:
            return b""

    def _is_open_elsewhere(self) -> bool:
        import fcntl

        try:
            events, descriptors = os.stat(self._path()), os.listdir("/proc/self/fd")
        except OSError:
            return False
        for descriptor in map(int, descriptors):
            try:
                if descriptor != self._descriptor and os.path.samestat(os.fstat(descriptor), events):
                    if fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE != os.O_RDONLY:
                        return True
            except OSError:
                continue
        return False
