"""Which passes may feed the training, and which does.

Validation, a pass that computes the data's mean and a peek at one batch all look like training at first.
So a pass counts only once a step has trained on one of its batches.
"""

from __future__ import annotations

import contextlib
import os
from collections import Counter

from trawl.loaders.loops import Pass

_MOST_DESCRIBED = 4


class Finder:
    def __init__(self, name: str) -> None:
        self.name = name
        # The pass that began to train last.
        self.chosen: Pass | None = None
        self.described: list[str] = []
        self.name_was_seen = False
        self._signatures: Counter[str] = Counter()
        # By origin and length of data, the loaders that have trained: whether they were opened with gradients on.
        self._trained: dict[object, dict[int | None, bool]] = {}

    def opened(self, record: Pass) -> None:
        is_named = bool(self.name) and (record.is_named(self.name) or record.origin in self._trained)
        record.may_train = record.explicit or is_named or not self.name
        record.is_trusted |= record.explicit or is_named
        record.opened_late = self.chosen is not None
        # One line may iterate over validation data and then over training data of the same length.
        self._signatures[record.signature] += 1
        record.signature += f", pass {self._signatures[record.signature]}"
        if self.chosen is not None:
            return
        self.name_was_seen |= is_named
        if record.describe() not in self.described and len(self.described) < _MOST_DESCRIBED:
            self.described.append(record.describe())

    def choose(self, record: Pass) -> None:
        self.chosen, record.trains = record, True
        self._trained.setdefault(record.origin, {})[record.data_length] = record.with_gradients

    def describe_missing_loader(self) -> str:
        seen = ", ".join(self.described) or "none"
        problem = "no optimizer step followed a batch of" if self.name_was_seen else "no loader matches"
        return f"{problem} '{self.name}' (workload.reporter.loader). The loaders iterated were: {seen}"

    def continues(self, record: Pass) -> bool:
        """Whether this is a loader that has trained, or its like."""
        if record.explicit:
            return self.chosen is not None
        with_gradients = self._trained.get(record.origin, {}).get(record.data_length)
        return with_gradients is not None and with_gradients <= record.with_gradients


class Notes:
    """Lets a sweep's trials tell each other which pass trains, and which only tries a batch size.

    A note is a file named after the pass, so writers never disagree. One that is lost costs only a step.
    """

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
