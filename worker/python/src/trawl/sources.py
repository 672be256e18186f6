"""Whose code a file is: the user's, a library's or the reporter's."""

from __future__ import annotations

import os

_REPORTER = os.path.dirname(__file__) + os.sep
_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep


def is_reporter(file: str) -> bool:
    return file.startswith(_REPORTER)


def is_library(file: str) -> bool:
    return file.startswith((_STANDARD_LIBRARY, "<frozen")) or "-packages" + os.sep in file
