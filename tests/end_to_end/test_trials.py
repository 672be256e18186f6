"""The trial protocol, and what becomes of trials that misbehave."""

import os
import subprocess
from pathlib import Path

import pytest
from project import COMMAND, acts, is_alive


def test_failures_are_recorded_with_their_cause_and_neighbours_finish(project):
    names = ["fine", "crash", "segfault", "hang", "hog", "cuda_oom", "silent", "also fine"]
    project.sweep(acts(*names), trial_timeout="5s", resources={"mem": "200M"})
    project.trawl("run", "sweep.yaml")

    rows = {row["params"]["act"]: row for row in project.rows()}
    expected = {
        "crash": ("failed", "ValueError: the crash that was asked for"),
        "segfault": ("failed", "signal 11"),
        "hang": ("timeout", "trial_timeout of 5s"),
        "hog": ("oom", "more than resources.mem (200M)"),
        "cuda_oom": ("oom", "CUDA out of memory"),
        "silent": ("failed", "reported no steps"),
    }
    for act, (state, cause) in expected.items():
        assert (rows[act]["state"], rows[act]["samples_per_s"], rows[act]["ci95"]) == (state, None, None)
        assert cause in rows[act]["cause"]
        assert cause in project.trawl("status").stdout
    assert rows["fine"]["state"] == rows["also fine"]["state"] == "done"
    assert not is_alive((project.folder / "daemon.pid").read_text())

    log = project.trawl("logs", rows["crash"]["trial_id"]).stdout
    assert "Traceback" in log and "hello from {'act': 'crash'}" in log and "segfault" not in log
    assert project.trawl("logs", "a2").stdout == log
    assert "'fine'" not in project.trawl("logs", "--failed").stdout


def test_the_runner_stops_a_workload_that_would_run_for_ever(project):
    project.sweep(acts("obey_stop", "ignore_stop"))
    project.trawl("run", "sweep.yaml")
    obeyed, ignored = project.rows()
    assert obeyed["samples_per_s"] == pytest.approx(10) == ignored["samples_per_s"]
    assert obeyed["measurements"]["stopped_at"] > obeyed["measurements"]["measured_steps"]


def test_users_text_reaches_the_workload_as_typed(project):
    text = "a b 'c' \"d\" $(touch pwned) `x` \\ {{other}} é\nnext"
    command = [*COMMAND, "--text={{text}}", "{{trial_dir}}", "{{cpus}}"]
    project.sweep(
        [{"sweep": {"env.CHOICE": ["x y"]}}],
        workload={"command": command},
        params={"text": text, "act": "write"},
        resources={"cpus": 1},
    )
    project.trawl("run", "sweep.yaml")
    (run,) = project.runs()
    environment = run["environment"]
    assert run["arguments"] == [f"--text={text}", environment["TRAWL_TRIAL_DIR"], "1"]
    assert run["params"]["text"] == text
    assert run["cpus"] == 1
    assert (environment["CHOICE"], environment["TRAWL_PROTOCOL"], environment["TRAWL_GPU"]) == (
        "x y",
        "1",
        "cpu",
    )
    assert Path(environment["TRAWL_TRIAL_DIR"], "output").read_text() == "kept"
    assert not list(project.folder.rglob("pwned"))


def test_a_result_with_fewer_cpus_than_were_asked_for_says_so(project):
    project.sweep([{}], resources={"cpus": len(os.sched_getaffinity(0)) + 1})
    assert "fewer_cpus" in project.json("run", "sweep.yaml")[0]["flags"]


def test_trials_that_do_not_fit_in_one_job_go_to_the_next(project):
    project.sweep([{"sweep": {"x": [1, 2, 3]}}], params={"sleep": 2}, resources={"time": "4s"})
    project.trawl("run", "sweep.yaml")
    assert project.states() == ["done"] * 3
    assert len(project.jobs()) == 3
    project.assert_each_trial_ran_once()


def test_a_trial_longer_than_any_job_is_not_tried_for_ever(project):
    project.sweep(acts("gate", "fine"), resources={"time": "2s"})
    project.trawl("run", "sweep.yaml")
    assert project.states() == ["timeout", "done"]
    assert "raise resources.time" in project.rows()[0]["cause"]


def test_a_program_that_takes_no_notice_of_a_profile_is_still_stopped(project):
    project.sweep(acts("ignore_stop"))
    project.trawl("run", "sweep.yaml")
    assert "does not act on $TRAWL_PROFILE" in project.trawl("profile", "a1", status=1).stderr


def test_a_folder_may_have_accents_unless_they_are_not_utf8(project):
    project.sweep([{}], workload={"command": [*COMMAND[:-1], "../workload.py"]})
    for folder in ["données", "donn\udce9es"]:
        project.write(f"{folder}/été.yaml", (project.folder / "sweep.yaml").read_text())
    project.trawl("run", "données/été.yaml")
    assert [(row["sweep"], row["state"]) for row in project.rows()] == [("été", "done")]
    refusal = subprocess.run(
        [project.program, "plan", "donn\udce9es/été.yaml"], cwd=project.folder, capture_output=True
    )
    assert refusal.returncode == 2
    assert b"is not UTF-8 text; rename that folder" in refusal.stderr
