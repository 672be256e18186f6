"""Sweeps on PBS: a real one if it answers here, and otherwise the stand-in."""

import calendar
import json
import re
import time

from pbs import Pbs
from project import ROOT, THREE_STAGES, acts, wait_until


def captured(name, command):
    """The output, errors and exit status of that command on the real OpenPBS."""
    text = (ROOT / f"tests/samples/openpbs-23.06/{name}.txt").read_text()
    pattern = (
        rf"\$ {re.escape(command)}\n--- stdout\n(.*?)(?:--- \(no newline\)\n)?--- stderr\n(.*?)--- exit (\d+)"
    )
    output, errors, status = re.search(pattern, text, re.DOTALL).groups()
    return output, errors, int(status)


def test_the_stand_in_answers_as_the_real_one_did(project):
    pbs = Pbs(project, stand_in=True)

    def assert_alike(ours, name, command, index=0):
        real = list(json.loads(captured(name, command)[0])["Jobs"].values())[index]
        assert ours.keys() - {"comment", "session_id"} <= real.keys()
        for key in ["job_state", "substate", "Exit_status", "run_count"]:
            assert ours.get(key) == real.get(key), key
        for key in ["qtime", "etime", "stime"]:
            assert (key in ours) == (key in real), key
            assert key not in ours or time.strptime(ours[key]) and time.strptime(real[key])

    def assert_same_answer(result, name, command, ours="", theirs=""):
        output, errors, status = captured(name, command)
        assert (result.stderr, result.returncode) == (errors.replace(theirs, ours), status)
        assert result.stdout.count("\n") == output.rstrip("\n").count("\n")

    running, held = pbs.occupy_gpus(), pbs.submit("true", "-h")
    assert_alike(pbs.job(running), "queued-running", "qstat -f -F json 54.login1 55.login1 56.login1")
    assert_alike(pbs.job(held), "queued-running", "qstat -f -F json 54.login1 55.login1 56.login1", 2)
    pbs.ask("qdel", running, held)
    assert_alike(pbs.wait_for(running, "F"), "deleted", "qstat -x -f -F json 61.login1 56.login1")
    assert_alike(pbs.job(held), "deleted", "qstat -x -f -F json 61.login1 56.login1", 1)
    assert_alike(pbs.wait_for(pbs.submit("true"), "F"), "finished", "qstat -x -f -F json 55.login1")
    assert_alike(pbs.wait_for(pbs.submit("exit 3"), "F"), "failed", "qstat -x -f -F json 58.login1 59.login1")
    assert_same_answer(
        pbs.ask("qsub", "-q", "nope", project.scratch / "job.sh"), "qsub-rejected", "qsub -q nope job.sh"
    )
    assert_same_answer(pbs.ask("qstat", "-f", "-F", "json", "99999"), "unknown-job", "qstat -f -F json 99999")
    with pbs.history_off():
        for options in (["-x", "-f", "-F", "json"], ["-f", "-F", "json"]):
            command = " ".join(["qstat", *options, "66.login1"])
            assert_same_answer(pbs.ask("qstat", *options, held), "history-off", command, held, "66.login1")


def test_a_staged_sweep_finds_the_known_best(project, pbs):
    project.sweep(
        THREE_STAGES,
        pbs.site(queue="workq", account="lab", filesystems="home:eagle"),
        resources={"mem": "1G"},
    )
    best = project.json("run", "sweep.yaml")[0]
    assert (best["gpu"], best["params"]) == ("a100l", {"batch_size": 128, "num_workers": 4})
    assert pbs.job(best["job_id"])["Resource_List"]["select"] == "1:ncpus=2:ngpus=1:mem=1024mb"
    environment = project.runs()[0]["environment"]
    assert environment["PATH"].startswith(project.environment["PATH"] + ":")
    assert "OMP_NUM_THREADS" not in environment
    project.assert_each_trial_ran_once()


def test_a_wait_agrees_with_qstat_in_any_time_zone(project, pbs):
    project.environment["TZ"] = "EST5EDT"
    blocker = pbs.occupy_gpus()
    project.sweep([{"gpus": "a100l"}], pbs.site())
    project.trawl("submit", "sweep.yaml")
    wait_until(lambda: "ngpus" in (project.jobs()[0]["reason"] or ""))
    time.sleep(2)
    pbs.ask("qdel", blocker)
    (best,) = project.json("resume")
    eligible, start = (
        calendar.timegm(time.strptime(pbs.job(best["job_id"])[key])) for key in ["etime", "stime"]
    )
    assert best["wait_s"] == start - eligible >= 2
    assert project.jobs()[0]["started"] == start


def test_with_no_history_outcomes_come_from_the_jobs_and_a_silent_one_is_lost(project, pbs):
    once = project.scratch / "once"
    project.sweep([{}], pbs.site(setup=[f"if mkdir {once}; then exit; fi"]))
    with pbs.history_off():
        (best,) = project.json("run", "sweep.yaml")
    assert [job["state"] for job in project.jobs()] == ["lost", "completed"]
    assert best["wait_s"] >= 0
    assert project.trawl("status").stdout.count("keeps no job history") == 1


def test_a_job_that_qsub_queued_without_saying_so_is_adopted(project, pbs):
    project.shadow("qsub", '"$real" "$@" >/dev/null; echo "qsub: End of File" >&2; exit 255')
    project.sweep(acts("fine"), pbs.site())
    project.trawl("run", "sweep.yaml")
    (job,) = project.jobs()
    assert pbs.ask("qselect", "-x", "-N", job["job"]).stdout.split() == [job["job_id"]]


def test_a_job_that_can_never_run_is_taken_out_of_the_queue(project, pbs):
    project.sweep([{"gpus": ["cpu", "huge"]}], pbs.site(gpus={"huge": {"count": 99}}))
    project.trawl("run", "sweep.yaml")
    assert project.states() == ["done", "failed"]
    assert "Can Never Run" in project.rows()[1]["cause"]
    assert pbs.job(project.jobs()[1]["job_id"])["job_state"] == "F"


def test_cancel_deletes_running_and_waiting_jobs(project, pbs):
    other = pbs.occupy_gpus()
    project.sweep([acts("gate")[0] | {"gpus": ["cpu", "a100l"]}], pbs.site())
    project.trawl("submit", "sweep.yaml")
    project.wait_at_gate()
    project.trawl("cancel")
    assert project.states() == ["cancelled", "cancelled"]
    assert [pbs.job(job["job_id"])["job_state"] for job in project.jobs()] == ["F", "F"]
    assert pbs.job(other)["job_state"] == "R"


def test_jobs_can_make_the_passes(project, pbs):
    project.sweep([{"name": "one"}, {"name": "two"}], pbs.site(controller="job"))
    project.trawl("submit", "sweep.yaml")
    project.wait_for_the_end()
    assert project.states() == ["done", "done"]


def test_doctor_names_a_wrong_queue_and_a_value_that_pbs_cannot_take_is_refused(project, pbs):
    assert all(
        finding["ok"] for finding in project.json("doctor", "--cluster", project.write("s.yaml", pbs.site()))
    )
    said = project.trawl(
        "doctor", "--cluster", project.write("s.yaml", pbs.site(queue="nope")), status=1
    ).stdout
    assert "Unknown queue" in said and "qstat -Q" in said
    said = project.trawl(
        "doctor", "--cluster", project.write("s.yaml", pbs.site(account="a b")), status=2
    ).stderr
    assert "a PBS directive cannot hold a space" in said
