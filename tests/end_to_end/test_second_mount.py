"""Commands see the store through sshfs, which caches attributes and has no locks. Jobs see the disk itself."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from project import THREE_STAGES, acts, wait_until


@pytest.fixture
def login_node(project, sshd, tmp_path_factory):
    if os.geteuid() != 0 or not shutil.which("sshfs") or not os.access("/dev/fuse", os.W_OK):
        pytest.skip("this needs sshfs, and the use of FUSE")
    # In a mount namespace of its own, the store has the same path on both sides, as on a cluster.
    # sshfs cannot take the project's own path.
    project.store = tmp_path_factory.mktemp("store")
    config = shutil.copy(sshd.folder / "config", tmp_path_factory.mktemp("ssh"))
    options = "cache_timeout=3,attr_timeout=3,entry_timeout=3,negative_timeout=3"
    mount = subprocess.Popen(
        [
            "unshare",
            "--mount",
            "sshfs",
            "-f",
            "-F",
            config,
            "-o",
            options,
            f"far:{project.store}",
            project.store,
        ]
    )
    wait_until(
        lambda: mount.poll() is not None or "fuse.sshfs" in Path(f"/proc/{mount.pid}/mounts").read_text()
    )
    if mount.poll() is not None:
        pytest.skip("this needs sshfs, and the use of FUSE")
    enter = f'exec nsenter --mount=/proc/{mount.pid}/ns/mnt --wd="$PWD" {project.program} "$@"'
    project.program = project.write("login-node", f"#!/bin/sh\n{enter}\n")
    project.program.chmod(0o755)
    project.environment["TRAWL_STORE"] = str(project.store)
    yield project
    project.clean_up()
    mount.terminate()
    mount.wait()


def test_a_staged_sweep_finds_the_known_best_while_it_is_read(login_node, slurm):
    project = login_node
    project.sweep(THREE_STAGES, slurm.site(), params={"batch_size": 64})
    project.trawl("submit", "sweep.yaml")
    wait_until(lambda: project.trawl("best") and project.json("status")["state"] != "running")
    assert set(project.states()) == {"done"}
    best = project.json("best")[0]
    assert (best["gpu"], best["params"]) == ("a100l", {"batch_size": 128, "num_workers": 4})
    project.assert_each_trial_ran_once()
    assert project.query("PRAGMA integrity_check") == [("ok",)]


def test_a_killed_controller_is_replaced_and_nothing_runs_twice(login_node, slurm):
    project = login_node
    project.sweep([*acts("fine", "gate", "last"), {"name": "later"}], slurm.site())
    project.trawl("submit", "sweep.yaml")
    project.wait_at_gate()
    project.kill_controller()
    project.open_gate()
    project.trawl("resume")
    assert project.states() == ["done"] * 4
    project.assert_each_trial_ran_once()
