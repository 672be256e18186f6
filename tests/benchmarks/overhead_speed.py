"""`trawl run` of trials that exit at once, beside a shell loop that starts the same program."""

import contextlib
import os
import sqlite3

from scale_tools import Row, cost_of, grid, write_sweep

# Real trials take seconds.
MOST_MILLISECONDS = 10
LOOP = (
    'for ((a = 1; a <= $0; a++)); do for ((b = 1; b <= 100; b++)); do /bin/sh trial.sh "$a" "$b"; done; done'
)


def run_sweep(trawl, folder, trials):
    """From the command's start until it has printed the winner, and every result is in trawl.db."""
    write_sweep(folder, {"sweep": grid(trials // 100, 100)})
    cost = cost_of(trawl, "run", "sweep.yaml", folder=folder)
    with contextlib.closing(sqlite3.connect(folder / ".trawl/trawl.db")) as database:
        assert database.execute("SELECT count(*) FROM results WHERE state = 'done'").fetchone() == (trials,)
    return cost


def run_loop(folder, trials):
    environment = os.environ | {"TRAWL_EVENTS": "events"}
    return cost_of("bash", "-c", LOOP, str(trials // 100), folder=folder, environment=environment)


def rows(trawl, folder, size):
    trials = round(10_000 * size)
    own, loop = run_sweep(trawl, folder, trials), run_loop(folder, trials)
    times = own.seconds / loop.seconds
    files = sum(1 for _ in (folder / ".trawl/sweeps").rglob("*"))
    yield Row(
        f"`run` of {trials:,} trials that exit at once",
        f"{own.seconds / trials * 1000:.2f} ms a trial, **{times:.1f}×**; it leaves {files} files and folders",
        f"A shell loop: {loop.seconds / trials * 1000:.2f} ms",
        f"{MOST_MILLISECONDS} ms",
        own.seconds / trials * 1000 <= MOST_MILLISECONDS,
    )
