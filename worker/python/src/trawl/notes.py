"""Lets a sweep's trials tell each other which loader an optimizer step confirmed.

A note is a file named after the pass, so writers never disagree. One that is lost costs only a probe.
"""

from __future__ import annotations

import contextlib
import os


class Notes:
    def __init__(self, folder: str) -> None:
        self._folder = folder

    def confirms(self, signature: str) -> bool:
        return bool(self._folder) and os.path.exists(self._path(signature))

    def confirm(self, signature: str) -> None:
        if not self._folder or self.confirms(signature):
            return
        draft = os.path.join(self._folder, f".draft-{os.urandom(8).hex()}")
        with contextlib.suppress(OSError):
            os.makedirs(self._folder, exist_ok=True)
            with open(draft, "wb") as file:
                file.write(os.fsencode(signature) + b"\n")
            os.replace(draft, self._path(signature))

    def _path(self, signature: str) -> str:
        import hashlib

        return os.path.join(self._folder, "loader-" + hashlib.sha256(os.fsencode(signature)).hexdigest()[:24])
