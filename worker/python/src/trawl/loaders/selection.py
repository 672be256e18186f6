"""Which loops over a loader may be the training loop, and which is.

Validation, a loop that computes the data's mean and a peek at one batch all look like training at first.
So a loop counts only once a step has trained on one of its batches.
"""

from __future__ import annotations

import contextlib
import os
from collections import Counter

from trawl.loaders.loops import LoaderLoop

_MOST_DESCRIBED = 4


class LoopSelector:
    def __init__(self, name: str) -> None:
        self.name = name
        # The loop that began to train last.
        self.training_loop: LoaderLoop | None = None
        self.described: list[str] = []
        self.name_was_seen = False
        self._signatures: Counter[str] = Counter()
        # By origin and length of data, the loaders that have trained: whether they were opened with gradients on.
        self._trained: dict[object, dict[int | None, bool]] = {}

    def opened(self, loop: LoaderLoop) -> None:
        is_named = bool(self.name) and (loop.is_named(self.name) or loop.origin in self._trained)
        loop.may_train = loop.explicit or is_named or not self.name
        loop.is_trusted |= loop.explicit or is_named
        loop.opened_late = self.training_loop is not None
        # One line may iterate over validation data and then over training data of the same length.
        self._signatures[loop.signature] += 1
        loop.signature += f", pass {self._signatures[loop.signature]}"
        if self.training_loop is not None:
            return
        self.name_was_seen |= is_named
        if loop.describe() not in self.described and len(self.described) < _MOST_DESCRIBED:
            self.described.append(loop.describe())

    def choose(self, loop: LoaderLoop) -> None:
        self.training_loop, loop.trains = loop, True
        self._trained.setdefault(loop.origin, {})[loop.data_length] = loop.with_gradients

    def describe_missing_loader(self) -> str:
        seen = ", ".join(self.described) or "none"
        problem = "no optimizer step followed a batch of" if self.name_was_seen else "no loader matches"
        return f"{problem} '{self.name}' (workload.reporter.loader). The loaders iterated were: {seen}"

    def continues(self, loop: LoaderLoop) -> bool:
        """Whether this is a loader that has trained, or its like."""
        if loop.explicit:
            return self.training_loop is not None
        with_gradients = self._trained.get(loop.origin, {}).get(loop.data_length)
        return with_gradients is not None and with_gradients <= loop.with_gradients


class Notes:
    """Lets a sweep's trials tell each other which loop trains, and which only tries a batch size.

    A note is a file named after the loop, so writers never disagree. One that is lost costs only a step.
    """

    def __init__(self, folder: str) -> None:
        self._folder = folder

    def confirms(self, signature: str) -> bool:
        return self._exists("loader", signature) and not self.calls_a_search(signature)

    def confirm(self, signature: str) -> None:
        self._write("loader", signature)

    def calls_a_search(self, signature: str) -> bool:
        return self._exists("probe", signature)

    def mark_as_search(self, signature: str) -> None:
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
