"""Lets a sweep's trials tell each other which pass trains, and which only tries a batch size.

A note is a file named after the pass, so writers never disagree. One that is lost costs only a step.
"""

from __future__ import annotations

import contextlib
import os


class Notes:
    def __init__(self, folder: str) -> None:
        self._folder = folder

    def confirms(self, signature: str) -> bool:
        return self._exists("loader", signature) and not self.calls_a_probe(signature)

    def confirm(self, signature: str) -> None:
        self._write("loader", signature)

    def calls_a_probe(self, signature: str) -> bool:
        return self._exists("probe", signature)

    def mark_as_probe(self, signature: str) -> None:
        self._write("probe", signature)

    def _exists(self, kind: str, signature: str) -> bool:
        return bool(self._folder) and os.path.exists(self._path(kind, signature))

    def _write(self, kind: str, signature: str) -> None:
        if not self._folder or self._exists(kind, signature):
            return
        draft = os.path.join(self._folder, f".draft-{os.urandom(8).hex()}")
        with contextlib.suppress(OSError):
            os.makedirs(self._folder, exist_ok=True)
            with open(draft, "wb") as file:
                file.write(os.fsencode(signature) + b"\n")
            os.replace(draft, self._path(kind, signature))

    def _path(self, kind: str, signature: str) -> str:
        import hashlib

        return os.path.join(self._folder, f"{kind}-{hashlib.sha256(os.fsencode(signature)).hexdigest()[:24]}")
