"""The runner's stop file, and how ranks agree on their last step.

A rank that leaves a step before the others strands them in a collective, and over NFS one may see the stop file
only after the step that it names. So rank 0 decides, through the names of empty files in one folder:

    joined-R    from rank R, after its first step.
    go-N        from rank 0: step N is not the last. It is renamed as rank 0 goes on, and at last to
    stop-N      step N is the last.
    ready-R-N   from rank R, once it has seen go or stop: from step N on, it waits for rank 0's word.

Rank 0 says stop only when all that joined are ready, and trains on until then, so no delay can part them. Nobody waits
before the stop, and no framework's communication is used. If a rank never answers, the runner ends the trial.
"""

from __future__ import annotations

import os
import time
from contextlib import suppress

from trawl.protocol.events import EventWriter
from trawl.settings import Settings

_POLL_SECONDS = 0.002
# Ranks end a step at almost the same moment, so this short wait usually saves a whole step.
_ANSWER_SECONDS = 0.25
_CHILD_LEFT = "left"


class Stop:
    def __init__(self, settings: Settings, events: EventWriter) -> None:
        # What the stop file names, once it has been seen.
        self.step: int | None = None
        self._path = settings.stop
        self._folder = os.path.join(settings.shared_dir, "stop.ranks") if settings.stop else os.devnull
        self._events = events
        # Ranks that only load data never wait for each other.
        self._ranks_keep_step = settings.mode != "noop"
        self._word = ""
        self._answer_by: float | None = None
        self._is_ready = False

    def join(self) -> None:
        if self._events.rank:
            self._create(f"joined-{self._events.rank}")

    def look(self) -> None:
        if self.step is not None:
            return
        if self._events.rank:
            # NFS remembers for up to a minute that a file was missing, unless its folder is opened.
            with suppress(OSError):
                os.close(os.open(os.path.dirname(self._path) or ".", os.O_RDONLY))
        # One system call and no exception.
        if not os.access(self._path, os.R_OK):
            return
        with open(self._path, "rb") as file:
            text = file.read().strip()
        self.step = int(text) if text.isdigit() else 0

    def ends_with(self, step: int) -> bool:
        """Whether the step that has just ended is the last. Must be asked after each, once the stop is seen."""
        if self.step is None:
            return False
        if not self._ranks_keep_step:
            return step >= self.step or self._events.rank > 0
        return self._follow(step) if self._events.rank else self._lead(step, self.step)

    def withdraw(self) -> None:
        """This rank takes no more steps, so none may wait for it."""
        if self._events.rank and not self._is_ready:
            self._say_ready(0)
        elif self._word.startswith("go"):
            self._say("stop-0")

    def tell_parent(self) -> None:
        self._create(_CHILD_LEFT)

    def ended_a_child(self) -> bool:
        return os.access(os.path.join(self._folder, _CHILD_LEFT), os.F_OK)

    def _lead(self, step: int, named: int) -> bool:
        peers = {int(rank) for (rank,) in self._heard("joined")}
        if not peers:
            return step >= named
        if not self._word:
            self._say(f"go-{max(step, named) - 1}")
        if step < named:
            return False
        if self._answer_by is None:
            self._answer_by = time.monotonic() + _ANSWER_SECONDS
        while True:
            ready = {int(rank): int(since) for rank, since in self._heard("ready")}
            if peers <= ready.keys() or time.monotonic() >= self._answer_by:
                break
            time.sleep(_POLL_SECONDS)
        is_last = peers <= ready.keys() and max(ready.values()) <= step
        self._say(f"{'stop' if is_last else 'go'}-{step}")
        return is_last

    def _follow(self, step: int) -> bool:
        while True:
            words = [(word, int(number)) for word in ("stop", "go") for (number,) in self._heard(word)]
            if not self._is_ready:
                # Rank 0 may not have seen the stop yet, and would then be waiting for this rank's next step.
                if not words:
                    return False
                self._say_ready(step)
            for word, number in words:
                if word == "stop" or step <= number:
                    return word == "stop" and step >= number
            time.sleep(_POLL_SECONDS)

    def _say_ready(self, step: int) -> None:
        self._is_ready = True
        self._create(f"ready-{self._events.rank}-{step}")

    def _say(self, word: str) -> None:
        if self._word:
            with suppress(OSError):
                os.rename(os.path.join(self._folder, self._word), os.path.join(self._folder, word))
        else:
            self._create(word)
        self._word = word

    def _create(self, name: str) -> None:
        # On a full disk the ranks fail to agree, which spoils nothing that was measured.
        with suppress(OSError):
            with suppress(FileExistsError):
                os.mkdir(self._folder)
            os.close(os.open(os.path.join(self._folder, name), os.O_WRONLY | os.O_CREAT, 0o644))

    def _heard(self, word: str) -> list[list[str]]:
        try:
            names = os.listdir(self._folder)
        except OSError:
            return []
        return [numbers for first, *numbers in (name.split("-") for name in names) if first == word]
