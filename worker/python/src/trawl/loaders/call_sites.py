"""Finds the lines of the user's program that made or iterated a loader."""

from __future__ import annotations

import os
import sys
from types import FrameType

_REPORTER = os.path.dirname(os.path.dirname(__file__)) + os.sep
_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep


def _is_library(file: str) -> bool:
    return file.startswith((_STANDARD_LIBRARY, "<frozen")) or "-packages" + os.sep in file


def call_sites() -> list[str]:
    """The callers as `file:line`: the user's own from the innermost outwards, then those in libraries."""
    own: list[str] = []
    libraries: list[str] = []
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        file = frame.f_code.co_filename
        if not file.startswith(_REPORTER):
            (libraries if _is_library(file) else own).append(f"{file}:{frame.f_lineno}")
        frame = frame.f_back
    return own + libraries or ["unknown:0"]


def names_one_of(name: str, sites: list[str]) -> bool:
    return any(site == name or site.endswith(os.sep + name) for site in sites)


def shorten(site: str) -> str:
    return os.path.basename(site)
