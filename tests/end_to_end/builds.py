"""Marks for the tests of programs that not every build has."""

import pytest
from project import PROGRAMS

needs_worker = pytest.mark.skipif(
    not (PROGRAMS / "trawl-worker").exists(), reason="trawl-worker is not built"
)
needs_portable = pytest.mark.skipif(
    not (PROGRAMS / "portable").exists(), reason="this toolchain has no static archives"
)
