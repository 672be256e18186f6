"""Writes the protocol's event lines, many to a system call."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from trawl import process, ranks

_MEASUREMENT = re.compile(rb'"event"\s*:\s*"(?:step|start)"')
_RESULT = re.compile(rb'"event"\s*:\s*"(?:step|error)"')
_STEP = re.compile(rb'"event"\s*:\s*"step"')
# As add_step writes it, in this process or another.
_REPORTERS_STEP = re.compile(rb'\{"event":"step","samples":[^,]*,"seconds":\d+\.\d{9},"phases":')
_SEARCHED_BYTES = 1 << 20
_APPEND = os.O_WRONLY | os.O_APPEND | os.O_CREAT


def _read(path: str, start: int = 0, most: int = _SEARCHED_BYTES) -> bytes:
    try:
        with open(path, "rb") as file:
            file.seek(start)
            return file.read(most)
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
        # Nothing is written until it is known that the program does not report by itself.
        self.is_held = True
        self.on_other_writer: Callable[[], None] = lambda: None
        self._has_given_way = False
        self._wrote_first = False
        # The file's size after the last write.
        self._size = 0

    def add(self, event: str, **fields: Any) -> None:
        self._lines.append(json.dumps({"event": event, **fields}, default=str) + "\n")

    def add_step(self, samples: float, seconds: float, phases: dict[str, float], labels: str) -> None:
        """Formatted by hand, since json.dumps would be most of a step's cost. Phase names come quoted."""
        times = ",".join([f"{name}:{time:.9f}" for name, time in phases.items()])
        self._lines.append(
            f'{{"event":"step","samples":{samples:.15g},"seconds":{seconds:.9f},"phases":{{{times}}}{labels}}}\n'
        )

    def write_aside(self, event: str, **fields: Any) -> None:
        """At once, and without settling which rank this is."""
        with suppress(OSError):
            descriptor = os.open(self._path_of(ranks.own_rank()), _APPEND, 0o644)
            try:
                os.write(descriptor, json.dumps({"event": event, **fields}).encode() + b"\n")
            finally:
                os.close(descriptor)

    def error(self, kind: str, message: str) -> None:
        self.add("error", kind=kind, message=message)
        self.release()

    def release(self, keeps_lines: bool = True) -> None:
        self.is_held = False
        if not keeps_lines:
            self._lines = []
        self.flush()

    def give_way(self) -> None:
        """Writes nothing more. If the program began to report late, its steps replace those written so far."""
        if not self._has_given_way and self._descriptor is not None and self._own_measurements:
            theirs = self._lines_of_program()
            if theirs:
                self._write(b'{"event":"restart"}\n' + theirs)
        self._has_given_way, self._lines = True, []

    def open(self) -> None:
        """Settles which rank this is."""
        if self._descriptor is None and not process.is_loader_worker():
            self.rank = ranks.own_rank()
            # A rank on another node may not have the runner's folder, and then has nobody to read it.
            has_folder = os.path.isdir(os.path.dirname(self._rank_0_path) or ".")
            self._descriptor = os.open(self._path_of(self.rank) if has_folder else os.devnull, _APPEND, 0o644)

    def flush(self) -> None:
        if self.is_held:
            return
        if self._lines:
            self.open()
        # Also with nothing to write, since the program may have reported after the reporter's last step.
        if self._descriptor is not None and self._own_measurements and not self._has_given_way:
            if os.fstat(self._descriptor).st_size > self._size and self._lines_of_program():
                self.on_other_writer()
        data, self._lines = "".join(self._lines).encode(), []
        if data and self._descriptor is not None and not self._has_given_way:
            had_measured = self._own_measurements > 0
            self._own_measurements += data.count(b'{"event":"step"') + data.count(b'{"event": "start"')
            self._write(data)
            if self._own_measurements and not had_measured:
                earlier = _read(self._path_of(self.rank), 0, max(0, self._size - len(data)))
                self._wrote_first = not _MEASUREMENT.search(earlier)

    def _lines_of_program(self) -> bytes:
        """Those since the last write, if they hold a step that no reporter wrote."""
        lines = _read(self._path_of(self.rank), self._size, -1).splitlines(keepends=True)
        theirs = b"".join(line for line in lines if line.endswith(b"\n") and not _REPORTERS_STEP.match(line))
        return theirs if _STEP.search(theirs) else b""

    def _write(self, data: bytes) -> None:
        assert self._descriptor is not None
        while data:
            data = data[os.write(self._descriptor, data) :]
        self._size = os.lseek(self._descriptor, 0, os.SEEK_CUR)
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
        path = self._path_of(ranks.own_rank() if self._descriptor is None else self.rank)
        if self._wrote_first:
            # Two reporters that began at the same moment must not both give way.
            has_written = bool(self._lines_of_program())
        else:
            has_written = len(_MEASUREMENT.findall(_read(path))) > self._own_measurements
        return has_written or self._is_open_elsewhere(path)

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
