"""How much of a job is spent measuring when the program's imports take 10 s, and whether warm and cold rates agree.

Usage: warm_start.py PATH/TO/trawl
"""

import contextlib
import json
import os
import sqlite3
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

# A standard protocol makes about as many runs in its longest job.
TRIALS = 24
COLD_TRIALS = 4
LEAST_SHARE = 0.6
PROGRAM = """
import time
import slow_library
import trawl

while True:
    time.sleep(0.02)
    trawl.step(4)
"""


def run_sweep(trawl, folder, trials, warm_start):
    """Returns the trials' rows, and the seconds that the job lasted."""
    packages = folder / "site-packages"
    packages.mkdir()
    (packages / "slow_library.py").write_text("import time\ntime.sleep(10)\n")
    (folder / "train.py").write_text(PROGRAM)
    (folder / "job.sh").write_text(f'export PYTHONPATH="{packages}"\n"{sys.executable}" train.py "$1"\n')
    sweep = {
        "clusters": ["local"],
        "workload": {"script": ["job.sh", "{{n}}"], "reporter": {"warm_start": warm_start}},
        "stages": [{"name": "only", "sweep": {"n": list(range(trials))}}],
        # No trial is cut short for being no faster than the others.
        "measure": {"min_time": "5s", "max_time": "5s", "within": 0},
        "remeasure": 0,
    }
    (folder / "sweep.yaml").write_text(json.dumps(sweep))
    place = {"cwd": folder, "env": os.environ | {"TMPDIR": str(folder)}}
    subprocess.run([trawl, "run", "sweep.yaml"], check=True, capture_output=True, **place)
    rows = json.loads(subprocess.check_output([trawl, "export", "--json"], **place))
    with contextlib.closing(sqlite3.connect(folder / ".trawl/trawl.db")) as database:
        return rows, database.execute("SELECT sum(runner_ended - runner_started) FROM attempts").fetchone()[0]


def measure(trawl, trials, warm_start):
    with tempfile.TemporaryDirectory() as folder:
        rows, seconds = run_sweep(trawl, Path(folder), trials, warm_start)
    assert all(row["provenance"].get("warm_start", False) == warm_start for row in rows)
    share = sum(row["measurements"]["measured_s"] for row in rows) / seconds
    rates = [row["samples_per_s"] for row in rows]
    mean, spread = statistics.mean(rates), statistics.stdev(rates)
    print(
        f"{'Warm' if warm_start else 'Cold'}: {trials} trials in {seconds:.0f} s, {share:.0%} of it measuring, "
        f"at {mean:.1f} ± {spread:.1f} samples/s (mean and standard deviation)"
    )
    return share, mean, spread


def main(trawl):
    share, warm, warm_spread = measure(trawl, TRIALS, True)
    _, cold, cold_spread = measure(trawl, COLD_TRIALS, False)
    agree = abs(warm - cold) <= max(2 * warm_spread, 2 * cold_spread, 0.01 * cold)
    return 0 if share >= LEAST_SHARE and agree else 1


if __name__ == "__main__":
    sys.exit(main(os.path.abspath(sys.argv[1])) if len(sys.argv) == 2 else __doc__)
