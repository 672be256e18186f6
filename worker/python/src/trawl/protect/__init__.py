"""Do no harm: the program's writes go to a folder that is thrown away, and its trackers are turned off."""

from __future__ import annotations

import os

from trawl.protect import file_calls, native_writers, trackers, writable
from trawl.protect.overlay import Overlay
from trawl.settings import Settings


def install(settings: Settings) -> None:
    if not settings.scratch:
        return
    scratch = os.path.realpath(settings.scratch)
    overlay = Overlay(os.path.join(scratch, "files"), writable.real_prefixes(settings))
    writable.keep_temporary_files_in(os.path.join(scratch, "tmp"))
    file_calls.divert(overlay)
    native_writers.divert(overlay)
    trackers.turn_off(scratch, settings.kept_env)
