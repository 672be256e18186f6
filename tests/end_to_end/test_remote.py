"""Clusters behind a real sshd."""

import json
import os
import re
import shlex
import signal
import time

import pytest
from project import COMMAND, ROOT, THREE_STAGES, acts, is_alive, wait_until


def far_sweep(project, sshd, stages, **keys):
    project.write("far.yaml", sshd.site(scheduler="local"))
    project.sweep(stages, clusters=[{"site": "far.yaml", "copy": ["workload.py"]}], **keys)


def far_code(sshd):
    (folder,) = (sshd.workdir / "code").iterdir()
    return folder


def far_status(project, sshd):
    return project.json("status", "--store", sshd.workdir / ".trawl")


def wait_at_far_gate(sshd):
    wait_until((far_code(sshd) / "runs.jsonl").exists)


def test_one_sweep_spans_two_clusters_and_each_has_its_own_winner(project, slurm, sshd):
    project.write("near.yaml", slurm.site())
    project.write("far.yaml", slurm.site("beta") | sshd.site())
    clusters = ["near.yaml", {"site": "far.yaml", "copy": True, "params": {"best_workers": 8}}]
    project.sweep([THREE_STAGES[0], {"name": "gpus", "gpus": ["a100l", "a100"]}], clusters=clusters)
    best = project.json("run", "sweep.yaml")
    assert [(row["cluster"], row["gpu"], row["params"]["num_workers"]) for row in best] == [
        ("alpha", "a100l", 4),
        ("far", "a100", 8),
    ]
    assert {run["environment"]["SLURM_CLUSTER_NAME"] for run in project.runs()} == {"alpha"}
    assert best[1]["wait_s"] is not None
    assert "'num_workers': 8" in project.trawl("logs", best[1]["trial_id"]).stdout
    assert sshd.count("Accepted publickey") == 1


def test_it_finishes_alone_and_status_asks_for_a_login_without_hammering(project, sshd):
    far_sweep(project, sshd, [*acts("gate"), {"name": "later"}])
    project.trawl("submit", "sweep.yaml")
    wait_at_far_gate(sshd)
    sshd.demand_second_factor()
    sshd.drop_connection()
    wait_until(lambda: "needs login" in project.trawl("status").stdout)
    (far_code(sshd) / "gate").touch()
    wait_until(lambda: far_status(project, sshd)["state"] == "done")
    project.kill_controller()
    for _ in range(3):
        project.trawl("advance")
        time.sleep(1)
    assert sshd.count("Connection closed by authenticating user") == 1
    assert project.json("status")["state"] == "running"

    sshd.restore()
    project.trawl("login")
    assert project.states() == ["done", "done"]
    assert project.json("status")["state"] == "done"


def test_a_host_that_was_down_is_tried_again_and_a_dead_controller_there_is_restarted(project, sshd):
    far_sweep(project, sshd, [*acts("gate"), {"name": "later"}])
    project.trawl("submit", "sweep.yaml")
    wait_at_far_gate(sshd)
    sshd.stop()
    wait_until(lambda: project.json("status")["clusters"][0]["needs_login"])
    controller = far_status(project, sshd)["controller"]["pid"]
    os.kill(controller, signal.SIGKILL)
    (far_code(sshd) / "gate").touch()
    sshd.restore()
    project.trawl("resume")
    assert project.states() == ["done", "done"]


def test_cancel_reaches_the_other_side(project, sshd):
    far_sweep(project, sshd, acts("gate"))
    project.trawl("submit", "sweep.yaml")
    wait_at_far_gate(sshd)
    project.trawl("cancel")
    assert project.states() == ["cancelled"]
    assert not is_alive(json.loads((far_code(sshd) / "runs.jsonl").read_text())["pid"])


def test_retry_reaches_the_other_side(project, sshd):
    far_sweep(project, sshd, acts("crash_until_gate"))
    project.trawl("run", "sweep.yaml", status=1)
    (far_code(sshd) / "gate").touch()
    project.trawl("retry")
    project.trawl("resume")
    assert project.states() == ["done"]


@pytest.mark.parametrize("fault", ["no code", "no host"])
def test_nothing_is_submitted_anywhere_unless_every_cluster_accepts(project, sshd, fault):
    project.write("far.yaml", sshd.site(scheduler="local"))
    project.sweep([{}], clusters=["local", "far.yaml"])
    if fault == "no host":
        sshd.stop()
    said = project.trawl("submit", "sweep.yaml", status=2 if fault == "no code" else 1).stderr
    assert (
        f"there is no script {sshd.workdir}/workload.py" if fault == "no code" else "Connection refused"
    ) in said
    assert not project.store.exists() and not project.runs()


def test_paths_are_those_of_the_other_side(project, sshd):
    (sshd.folder / "data").mkdir()
    (sshd.folder / "data/sample").touch()
    far_sweep(project, sshd, [{}], workload={"command": [*COMMAND, "1.10"], "stage_in": "~/data"})
    project.trawl("run", "sweep.yaml")
    run = json.loads((far_code(sshd) / "runs.jsonl").read_text())
    assert (run["data"], run["arguments"]) == (["sample"], ["1.10"])


def test_discover_and_doctor_work_over_ssh(project, sshd):
    options = [f"--ssh-option={word}" for word in sshd.options]
    project.trawl("site", "discover", "--ssh", "far", *options, "-o", "box.yaml")
    project.sweep(
        [{}], clusters=[{"site": "box.yaml", "copy": True}], workload={"command": ["no-such-program"]}
    )
    failed = [
        finding["check"] for finding in project.json("doctor", "sweep.yaml", status=1) if not finding["ok"]
    ]
    assert failed == ["the workload", "program no-such-program"]
    assert not list((sshd.folder / "trawl").iterdir())


def test_the_worker_is_built_on_the_other_side_and_then_used_there(project, sshd):
    cache = (ROOT / "build/CMakeCache.txt").read_text()
    prefix = re.search(r"^TRAWL_TORCH_PREFIX:\w+=(.+)$", cache, re.MULTILINE) or pytest.skip(
        "there is no LibTorch"
    )
    compiler = re.search(r"^CMAKE_CXX_COMPILER:\w+=(.+)$", cache, re.MULTILINE)[1]
    variables = {"TRAWL_TORCH_PREFIX": prefix[1], "CXX": compiler, "PATH": os.environ["PATH"]}
    variables["CMAKE_PREFIX_PATH"] = os.environ.get("CMAKE_PREFIX_PATH", "")
    setup = [f"export {name}={shlex.quote(value)}" for name, value in variables.items()]
    # CMake cannot build in a folder with a $ in its name.
    project.write("far.yaml", sshd.site(scheduler="local", setup=setup, workdir=str(sshd.folder / "work")))
    workload = {"model": "mlp", "dataset": {"kind": "synthetic"}}
    project.sweep(
        [{}], clusters=["far.yaml"], workload=workload, params={"image_size": 8}, measure={"max_time": "0.3s"}
    )
    assert "trawl build-worker" in project.trawl("submit", "sweep.yaml", status=1).stderr
    project.trawl("build-worker", "sweep.yaml")
    assert project.json("run", "sweep.yaml")[0]["provenance"]["libtorch"]


def test_results_are_reused_there_until_the_copied_code_changes(project, sshd):
    def run(workers):
        far_sweep(project, sshd, [{"sweep": {"num_workers": workers}}])
        project.trawl("run", "sweep.yaml", "--reuse")
        return [row["reused_from"] is not None for row in project.rows()]

    assert run([2]) == [False]
    assert run([2, 4]) == [True, False]
    assert project.rows()[0]["samples_per_s"] == pytest.approx(10 / 3)
    project.write("workload.py", (project.folder / "workload.py").read_text() + "# changed\n")
    assert run([2, 4]) == [False, False]


def test_a_trial_is_profiled_on_the_cluster_where_it_ran(project, sshd):
    project.write("train.py", "import time, trawl\nwhile True:\n    time.sleep(0.002)\n    trawl.step(1)\n")
    project.write("far.yaml", sshd.site(scheduler="local"))
    project.sweep(
        [{}],
        clusters=[{"site": "far.yaml", "copy": ["train.py"]}],
        workload={"command": [COMMAND[0], "train.py"]},
        measure={"max_time": "0.2s"},
    )
    project.trawl("run", "sweep.yaml")
    profile = project.json("profile", "a1", "--tool", "cprofile")
    assert profile["cluster"] == "far" and profile["file"].startswith(str(sshd.workdir))
    assert any("time.sleep" in operator["name"] for operator in profile["operators"])
