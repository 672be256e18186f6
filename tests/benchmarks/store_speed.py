"""`status`, `best` and `export` of one sweep of a million trials, beside one of a thousand."""

import contextlib
import functools
import shutil
import sqlite3

from scale_tools import TRIAL, Row, answer_of, cost_of, grid, medians, write_sweep

SMALL, MOST_TIMES_SLOWER, MOST_TIMES_THE_MEMORY = 1000, 3, 1.5
ONE_IN_A_HUNDRED_FAILS = '[ "$2" != 1 ] || exit 1\n'


def multiply_trials(path, times):
    """Copies what the real sweep left of each trial under new ids, since running a million takes an hour."""
    with contextlib.closing(sqlite3.connect(path)) as database, database:
        database.execute("PRAGMA journal_mode = OFF")
        database.execute("PRAGMA synchronous = OFF")
        for table, key in {
            "trials": "id",
            "runs": "trial",
            "measurements": "trial",
            "recordings": "trial",
        }.items():
            changed = {
                key: f"replace({key}, '-a', :infix)",
                "number": "number + :ahead",
                "configuration": "configuration + :ahead",
            }
            columns = [
                changed.get(name, name) for _, name, *_ in database.execute(f"PRAGMA table_info({table})")
            ]
            database.execute(f"CREATE TEMP TABLE real_{table} AS SELECT * FROM {table}")
            database.executemany(
                f"INSERT INTO {table} SELECT {', '.join(columns)} FROM real_{table}",
                ({"infix": f"-a{copy:04}0", "ahead": copy * SMALL} for copy in range(1, times)),
            )


def rows(trawl, folder, size):
    trials = round(1_000_000 * size)
    small, large = folder / "small", folder / "large"
    write_sweep(small, {"sweep": grid(SMALL // 100, 100)}, ONE_IN_A_HUNDRED_FAILS + TRIAL)
    cost_of(trawl, "run", "sweep.yaml", folder=small)
    shutil.copytree(small, large, symlinks=True)
    multiply_trials(large / ".trawl/trawl.db", trials // SMALL)
    stage = answer_of(trawl, "status", folder=large)["clusters"][0]["stages"][0]
    assert stage["trial_states"] == {"done": trials * 99 // 100, "failed": trials // 100}

    def compare(rounds, *command):
        return medians(
            rounds, *(functools.partial(cost_of, trawl, *command, folder=one) for one in (large, small))
        )

    for command in ("status", "best"):
        own, peer = compare(21, command)
        times = own.seconds / peer.seconds
        yield Row(
            f"`{command}` of {trials:,} trials",
            f"{own.seconds * 1000:.1f} ms, **{times:.1f}×**",
            f"Of {SMALL:,}: {peer.seconds * 1000:.1f} ms",
            f"{MOST_TIMES_SLOWER}×",
            times <= MOST_TIMES_SLOWER,
        )
    own, peer = compare(1, "export", "--format=json")
    yield Row(
        f"`export` of {trials:,} trials as JSON",
        f"**{own.megabytes:.0f} MB**, {own.seconds:.0f} s",
        f"Of {SMALL:,}: {peer.megabytes:.0f} MB, {peer.seconds:.2f} s",
        "Constant memory",
        own.megabytes <= MOST_TIMES_THE_MEMORY * peer.megabytes,
    )
