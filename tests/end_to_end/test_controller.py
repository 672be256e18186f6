"""A sweep's life on this machine: stages, interruptions and cancelling."""

import os
import random
import shutil
import signal
import time

import pytest
from project import PROGRAMS, THREE_STAGES, acts, is_alive, wait_until

TWO_GPUS = {
    "name": "box",
    "scheduler": "local",
    "gpus": {"rtx8000": {"device": "0"}, "a100l": {"device": "1"}},
}


def test_three_stages_find_the_known_best(project):
    project.sweep(THREE_STAGES, TWO_GPUS, params={"batch_size": 64})
    best = project.json("run", "sweep.yaml")
    assert [(row["gpu"], row["stage"]) for row in best] == [
        ("a100l", "tune"),
        ("rtx8000", "gpus"),
        ("cpu", "gpus"),
    ]
    assert best[0]["params"] == {"batch_size": 128, "num_workers": 4}
    assert best[0]["samples_per_s"] == pytest.approx(800)
    assert best == project.json("best")
    seen = {
        (run["environment"]["TRAWL_GPU"], run["environment"]["CUDA_VISIBLE_DEVICES"])
        for run in project.runs()
    }
    assert seen == {("cpu", ""), ("rtx8000", "0"), ("a100l", "1")}
    project.assert_each_trial_ran_once()


def test_each_cluster_has_its_own_winner(project):
    project.write("other.yaml", {"scheduler": "local"})
    project.sweep(THREE_STAGES, clusters=["local", {"site": "other.yaml", "params": {"best_workers": 8}}])
    best = project.json("run", "sweep.yaml")
    assert {row["cluster"]: row["params"]["num_workers"] for row in best} == {"local": 4, "other": 8}


def test_local_jobs_never_run_at_the_same_time(project):
    project.sweep([{"gpus": ["cpu", "all"]}], TWO_GPUS, params={"sleep": 0.5})
    project.trawl("run", "sweep.yaml")
    first, second, third = sorted(run["time"] for run in project.runs())
    assert min(second - first, third - second) >= 0.5


def test_submit_returns_and_the_frozen_sweep_finishes_by_itself(project):
    shutil.copytree(PROGRAMS, project.folder / "programs", ignore=shutil.ignore_patterns("*_*"))
    project.program = project.folder / "programs/trawl"
    project.sweep([*acts("gate"), {"name": "later", "resources": {"mem": "1G"}}])
    assert str(project.store) in project.trawl("submit", "sweep.yaml").stdout
    project.wait_at_gate()
    wait_until(lambda: project.states() == ["running"])
    (project.folder / "sweep.yaml").unlink()
    (project.folder / "programs/trawl-runner").unlink()
    project.open_gate()
    # Nothing but the detached controller brings the database up to date here.
    wait_until(lambda: project.query("SELECT state FROM clusters") == [("done",)])
    assert project.query("SELECT stage, state FROM results") == [("only", "done"), ("later", "done")]


def test_after_kill_9_status_says_what_to_type_and_resume_finishes(project):
    project.sweep([*acts("fine", "gate", "last"), {"name": "later", "params": {"act": "fine"}}])
    project.trawl("submit", "sweep.yaml")
    project.wait_at_gate()
    project.kill_controller()
    assert "trawl resume" in project.trawl("status").stdout
    project.open_gate()
    project.trawl("resume")
    assert project.states() == ["done"] * 4
    project.assert_each_trial_ran_once()


@pytest.mark.parametrize("shared", ["0", "1"])
def test_controllers_killed_at_random_moments_lose_and_repeat_nothing(project, shared):
    project.environment["TRAWL_SHARED_STORE"] = shared
    stages = [{"name": f"s{i}", "gpus": ["cpu", "all"], "sweep": {"x": [1, 2]}} for i in range(6)]
    project.sweep(stages, TWO_GPUS, params={"sleep": 0.05})
    project.trawl("submit", "sweep.yaml")
    project.kill_controller()
    moments = random.Random(1)
    kills = 0
    while project.json("status")["state"] == "running":
        rivals = [project.start("resume") for _ in range(2)]
        # Ever longer, or a slow build would never get anything done.
        time.sleep(moments.uniform(0, 0.15 + kills / 100))
        for rival in rivals:
            rival.kill()
            rival.communicate()
        kills += 1
    assert kills >= 5
    project.trawl("resume")
    assert project.states() == ["done"] * 36
    project.assert_each_trial_ran_once()
    assert project.query("PRAGMA integrity_check") == [("ok",)]


def test_a_runner_killed_outright_costs_no_result(project):
    project.sweep(acts("fine", "gate", "last"))
    project.trawl("submit", "sweep.yaml")
    interrupted = project.wait_at_gate()
    os.kill(int(project.jobs()[0]["job_id"]), signal.SIGKILL)
    wait_until(lambda: not is_alive(interrupted["pid"]))
    project.open_gate()
    project.trawl("resume")
    assert project.states() == ["done"] * 3
    assert [run["params"]["act"] for run in project.runs()] == ["fine", "gate", "gate", "last"]


def test_ctrl_c_leaves_the_sweep_running(project):
    project.sweep([*acts("gate"), {"name": "later"}])
    project.trawl("submit", "sweep.yaml")
    project.kill_controller()
    resumed = project.start("resume")
    wait_until(lambda: project.json("status")["controller"])
    resumed.send_signal(signal.SIGINT)
    assert "finishes by itself" in resumed.communicate(timeout=60)[1]
    project.open_gate()
    project.wait_for_the_end()
    assert project.states() == ["done", "done"]


@pytest.mark.parametrize("controller_is_alive", [True, False])
def test_cancel_ends_the_work_and_keeps_the_results(project, controller_is_alive):
    project.sweep(acts("fine", "gate", "last"))
    project.trawl("submit", "sweep.yaml")
    running = project.wait_at_gate()
    if not controller_is_alive:
        project.kill_controller()
    project.trawl("cancel")
    assert project.states() == ["done", "cancelled", "cancelled"]
    assert not is_alive(running["pid"])
    assert project.json("best")[0]["provisional"]
    assert "cancelled" in project.trawl("resume", status=1).stderr


def test_a_failing_setup_line_ends_the_sweep_with_its_cause(project):
    project.sweep([{}], {"scheduler": "local", "setup": ["true  # fine", "no-such-module load"]})
    assert "a setup line failed with status 127" in project.trawl("run", "sweep.yaml", status=1).stderr
    assert "no-such-module: command not found" in project.trawl("logs").stdout
    assert not project.runs()
