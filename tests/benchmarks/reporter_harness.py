"""Runs programs under the reporter as its tests do, with no runner."""

import contextlib
import sys
import tempfile
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "python"))

from harness import ForkServer, Sweep  # noqa: E402


@contextlib.contextmanager
def sweep_in_a_new_folder():
    server = ForkServer()
    try:
        with tempfile.TemporaryDirectory() as folder:
            yield Sweep(Path(folder), server)
    finally:
        server.close()
