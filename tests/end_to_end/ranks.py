"""What the tests of trials with several ranks share."""

import shutil
import sys
from pathlib import Path

from project import is_alive

RANK_COMMAND = [sys.executable, "-S", "rank_workload.py"]


def run_ranks(project, stages, site=None, workload=None, start="run", status=0, **keys):
    """Of two ranks on one node, unless the keys say otherwise."""
    shutil.copy(Path(__file__).with_name("rank_workload.py"), project.folder)
    usual = {"resources": {"ranks_per_node": 2, "cpus": 1}}
    project.sweep(stages, site, workload={"command": RANK_COMMAND} | (workload or {}), **usual | keys)
    project.trawl(start, "sweep.yaml", status=status)


def rows_by(project, parameter):
    return {row["params"].get(parameter): row for row in project.rows()}


def runs_of(project, row):
    return sorted(
        (run for run in project.runs() if run["trial"] == row["trial_id"]), key=lambda run: run["rank"]
    )


def view(project, name, columns, row, order="rank"):
    return project.query(f"SELECT {columns} FROM {name} WHERE trial = '{row['trial_id']}' ORDER BY {order}")


def places_of(runs):
    names = ["RANK", "LOCAL_RANK", "NODE_RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE"]
    return [tuple(int(run["environment"][name]) for name in names) for run in runs]


def survivors(project):
    return [pid for run in project.runs() for pid in [run["pid"], run["daemon"]] if pid and is_alive(pid)]
