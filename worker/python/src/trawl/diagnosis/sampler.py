"""Samples one thread's stack from another thread."""

from __future__ import annotations

import os
import random
import sys
import threading
import time
from collections.abc import Callable
from functools import lru_cache
from types import FrameType
from typing import NamedTuple, Tuple

from trawl import sources

_SECONDS_BETWEEN_SAMPLES = 0.004
# Python's own 5 ms would charge a stretch of pure Python to the next line that lets go of the interpreter.
_SWITCH_SECONDS = 0.0002


class Frame(NamedTuple):
    file: str
    function: str
    line: int


# From the outermost frame inwards.
Stack = Tuple[Frame, ...]


@lru_cache(maxsize=None)
def is_users(file: str) -> bool:
    if sources.is_reporter(file) or sources.is_library(file) or "torchinductor" in file:
        return False
    return os.path.isfile(file)


def stack_from(frame: FrameType | None) -> Stack:
    frames = []
    while frame is not None:
        code = frame.f_code
        frames.append(Frame(code.co_filename, code.co_name, frame.f_lineno or code.co_firstlineno))
        frame = frame.f_back
    return tuple(reversed(frames))


def users_frames(stack: Stack) -> list[Frame]:
    return [frame for frame in stack if is_users(frame.file)]


def caller() -> Frame | None:
    """The user's line that led here."""
    return next(reversed(users_frames(stack_from(sys._getframe()))), None)


class Sampler:
    def __init__(self, take: Callable[[Stack, float], None]) -> None:
        """Samples the thread that makes it. `take` gets each stack, with the seconds since the last."""
        self.counted_until = time.perf_counter()
        self._take = take
        self._thread = threading.get_ident()
        self._is_running = True
        self._switch_seconds = sys.getswitchinterval()
        sys.setswitchinterval(_SWITCH_SECONDS)
        threading.Thread(target=self._run, name="trawl sampler", daemon=True).start()

    def stop(self) -> None:
        self._is_running = False
        sys.setswitchinterval(self._switch_seconds)

    def _run(self) -> None:
        # Uneven pauses cannot fall into step with the program. The program's own generator is left alone.
        chance = random.Random(0)
        while self._is_running:
            time.sleep(_SECONDS_BETWEEN_SAMPLES * chance.uniform(0.5, 1.5))
            stack, now = stack_from(sys._current_frames().get(self._thread)), time.perf_counter()
            self._take(stack, max(0.0, now - self.counted_until))
            self.counted_until = now
