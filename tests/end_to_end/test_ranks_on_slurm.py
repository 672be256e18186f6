"""Trials over two nodes of the real Slurm."""

import os
import signal

import pytest
from project import wait_until
from ranks import places_of, rows_by, run_ranks, runs_of, survivors, view

TWO_NODES = {"nodes": 2, "ranks_per_node": 2, "cpus": 1}


def test_each_launcher_spreads_ranks_with_their_environment_and_data_over_the_nodes(project, slurm, pytorch):
    project.write("data/sample", "")
    # The nodes are one machine, so each is given a disk of its own.
    prolog = project.scratch / "prolog"
    prolog.write_text(
        '#!/bin/bash\nmkdir -p "$TMPDIR/$SLURMD_NODENAME"\necho "export DISK=$TMPDIR/$SLURMD_NODENAME"\n'
    )
    prolog.chmod(0o755)
    site = slurm.site(
        setup=["export FROM_SITE='a b'"],
        local_disk="$DISK",
        launcher_options={"srun": [f"--task-prolog={prolog}"]},
    )
    launchers = ["srun", "mpiexec", "torchrun"]
    stages = [{"sweep": {"launcher": launchers}, "params": {"act": "until_stopped"}, "cache": "warm"}]
    run_ranks(
        project,
        stages,
        site,
        {"stage_in": "data", "stage_time": "1m"},
        resources=TWO_NODES,
        env={"FROM_SWEEP": "{{nodes}}"},
    )
    rows = rows_by(project, "launcher")
    for row in map(rows.get, launchers):
        runs = runs_of(project, row)
        assert row["samples_per_s"] == pytest.approx(400), row["cause"]
        assert places_of(runs) == [(rank, rank % 2, rank // 2, 4, 2) for rank in range(4)]
        assert {
            (run["environment"]["FROM_SITE"], run["environment"]["FROM_SWEEP"], *run["data"]) for run in runs
        } == {("a b", "2", "sample")}
        nodes = [node for (node,) in view(project, "ranks", "node", row)]
        assert nodes[0] == nodes[1] != nodes[2] == nodes[3]
        assert [run["environment"]["TRAWL_DATA_DIR"].split("/")[-2] for run in runs] == nodes
        assert (
            view(project, "ranks", "exposed_s, cpu_cores >= 0, ram_peak > 0", row)
            == [(pytest.approx(0.02), 1, 1)] * 4
        )
    assert project.query("SELECT nodes FROM waits") == [(2,)]
    wait_until(lambda: not list(project.scratch.glob("node*/*")))


def test_a_killed_rank_leaves_no_process_on_any_node(project, slurm):
    pairs = [["wait_to_be_killed", "srun"], ["wait_to_be_killed", "mpiexec"], ["gate", "srun"]]
    run_ranks(
        project, [{"sweep": {"act, launcher": pairs}}], slurm.site(), resources=TWO_NODES, start="submit"
    )
    for first in [0, 4, 8]:
        runs = wait_until(lambda first=first: len(runs := project.runs()[first:]) == 4 and runs)
        # Only this trial's, and before the job's end, at which Slurm would clear up anyway.
        assert set(survivors(project)) == {pid for run in runs for pid in [run["pid"], run["daemon"]] if pid}
        if runs[0]["params"]["act"] == "wait_to_be_killed":
            os.kill(next(run["pid"] for run in runs if run["rank"] == 3), signal.SIGKILL)
    project.open_gate()
    project.wait_for_the_end()
    *killed, fine = project.rows()
    for row in killed:
        assert row["cause"].startswith("rank 3 on node") and "was killed by signal 9" in row["cause"]
    assert fine["state"] == "done" and not survivors(project)


def test_ranks_that_a_preemptions_warning_ends_are_measured_after_all(project, slurm):
    """With a grace time, Slurm first signals a job's steps and not its script."""
    slurm.ask("scontrol", "update", "PartitionName=long", "GraceTime=5")
    try:
        size = {"nodes": 2, "ranks_per_node": 1, "cpus": 1}
        stages = [{"params": {"act": "gate"}}]
        run_ranks(project, stages, slurm.site(partition="long"), resources=size, start="submit")
        wait_until(lambda: len(project.runs()) == 2)
        node = project.runs()[0]["environment"]["SLURMD_NODENAME"]
        slurm.ask("scancel", slurm.occupy("--partition=main", f"--nodelist={node}", "--exclusive"))
    finally:
        slurm.ask("scontrol", "update", "PartitionName=long", "GraceTime=0")
    project.open_gate()
    project.trawl("resume")
    assert [(row["state"], row["attempt"]) for row in project.rows()] == [("done", 2)]
