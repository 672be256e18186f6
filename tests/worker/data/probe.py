"""Runs the loader through trawl-loader-probe."""

import json
import os
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from numpy.typing import NDArray

Array = NDArray[Any]


@dataclass
class Batch:
    inputs: Array
    targets: Array
    samples: int
    classes: int
    # Each name's cause.
    corrupt: dict[str, str]
    # Each encoded image's crop, flip and count of bytes.
    views: list[dict[str, Any]]


def program() -> Path:
    folder = os.environ.get("TRAWL_TEST_PROGRAMS")
    if not folder:
        pytest.skip("set TRAWL_TEST_PROGRAMS to the folder of the built programs")
    return Path(folder) / "trawl-loader-probe"


def run(*arguments: object) -> subprocess.CompletedProcess[str]:
    command = [str(word) for word in (program(), *arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


def request(kind: str, path: Path, params: dict[str, Any] | None, options: dict[str, Any]) -> str:
    params = {"access": "sequential", **(params or {})}
    return json.dumps({"dataset": {"kind": kind, "path": str(path)}, "params": params, **options})


def load(kind: str, path: Path, params: dict[str, Any] | None = None, **options: Any) -> Batch:
    """The first batch, which by default is the whole data set in order."""
    with tempfile.NamedTemporaryFile() as file:
        result = run("dump", request(kind, path, params, options), file.name)
        assert result.returncode == 0, result.stderr
        raw = Path(file.name).read_bytes()
    told = json.loads(result.stdout)
    count = options.get("batch_size", told["samples"])
    inputs = np.frombuffer(raw, told["input"]["dtype"], count * int(np.prod(told["input"]["shape"])))
    targets = np.frombuffer(raw, told["target"]["dtype"], offset=inputs.nbytes)
    return Batch(
        inputs.reshape(count, *told["input"]["shape"]),
        targets.reshape(count, *told["target"]["shape"]),
        *(told[key] for key in ("samples", "classes", "corrupt", "views")),
    )


def refusal(kind: str, path: Path, params: dict[str, Any] | None = None) -> str:
    result = run("dump", request(kind, path, params, {}), os.devnull)
    assert result.returncode == 1, result.stdout
    return result.stderr
