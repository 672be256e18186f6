"""Writes the protocol's event lines, many to a system call."""

from __future__ import annotations

import json
import os
import re
from contextlib import suppress
from typing import Any

from trawl import process, ranks

_MEASUREMENT = re.compile(rb'"event"\s*:\s*"(?:step|start)"')
_RESULT = re.compile(rb'"event"\s*:\s*"(?:step|error)"')
_SEARCHED_BYTES = 1 << 20


def _read(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read(_SEARCHED_BYTES)
    except OSError:
        return b""


class EventWriter:
    def __init__(self, path: str, shared_dir: str | None) -> None:
        # Settled by the first write, since a script that starts its own ranks numbers them late.
        self.rank = 0
        self._rank_0_path = path
        self._is_on_shared_disk = bool(shared_dir) and path.startswith(f"{shared_dir}/")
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
            self.rank = ranks.own_rank()
            # A rank on another node may not have the runner's folder, and then has nobody to read it.
            has_folder = os.path.isdir(os.path.dirname(self._rank_0_path) or ".")
            path = self._path_of(self.rank) if has_folder else os.devnull
            self._descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o644)
        while data:
            data = data[os.write(self._descriptor, data) :]
        if self.rank and self._is_on_shared_disk:
            # Starts the write-back, which NFS would put off for half a minute. Unlike fsync, it does not wait.
            with suppress(OSError):
                os.posix_fadvise(self._descriptor, 0, 0, os.POSIX_FADV_DONTNEED)

    def forget_parent(self) -> None:
        """After a fork, unwritten lines are the parent's to write, and the child may be another rank."""
        self._lines = []
        self._descriptor = None

    def has_other_writer(self) -> bool:
        """Whether the program, or another process, speaks the protocol by itself."""
        self.flush()
        path = self._path_of(ranks.own_rank() if self._descriptor is None else self.rank)
        return len(_MEASUREMENT.findall(_read(path))) > self._own_measurements or self._is_open_elsewhere(
            path
        )

    def holds_a_result(self) -> bool:
        """Of any rank: a launcher, or a rank that only evaluates, takes no step itself."""
        folder, stem = os.path.split(self._rank_0_path)
        try:
            names = [name for name in os.listdir(folder or ".") if name.startswith(stem)]
        except OSError:
            return False
        return any(_RESULT.search(_read(os.path.join(folder, name))) for name in names)

    def _path_of(self, rank: int) -> str:
        return f"{self._rank_0_path}.{rank}" if rank else self._rank_0_path

    def _is_open_elsewhere(self, path: str) -> bool:
        import fcntl

        try:
            events, descriptors = os.stat(path), os.listdir("/proc/self/fd")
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
