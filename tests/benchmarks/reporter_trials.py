"""What the reporter's benchmarks share: one trial through `trawl run`."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any


def environment() -> dict[str, str]:
    """`python` is this interpreter, on one thread, so that a loader's worker has a core to itself."""
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    return {**os.environ, "PATH": path, "OMP_NUM_THREADS": "1", "PYTHONUNBUFFERED": "1"}


def run_trial(trawl: str, folder: Path, workload: dict[str, Any], measure: dict[str, str]) -> dict[str, Any]:
    """The result's row. The sweep and its store are made in `folder`."""
    sweep = folder / "sweep.yaml"
    sweep.write_text(json.dumps({"workload": workload, "measure": measure, "stages": [{"name": "train"}]}))
    command = [trawl, "run", str(sweep), "--cluster", "local", "--store", str(folder / "store"), "--json"]
    result = subprocess.run(command, env=environment(), capture_output=True, text=True)
    if result.returncode != 0:
        sys.exit(f"trawl run exited {result.returncode}:\n{result.stdout}{result.stderr}")
    row: dict[str, Any] = json.loads(result.stdout)[0]
    return row


def cpu_seconds(processes: list[int]) -> float:
    # Linux names another process's CPU clock this way; Python lacks clock_getcpuclockid.
    return sum(time.clock_gettime((~process << 3) | 2) for process in processes)
