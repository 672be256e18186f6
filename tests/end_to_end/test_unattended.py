"""Sweeps that no one watches: cron, follow-up jobs, pauses, retries and announcements."""

import http.server
import json
import re
import subprocess
import threading
import types
from pathlib import Path

import pytest
from project import acts, wait_until

TWO_STAGES = [{"name": "one"}, {"name": "two"}]


@pytest.fixture
def webhook(project):
    """At $HOOK. It gives its `errors` in turn, and then accepts."""
    hook = types.SimpleNamespace(received=[], errors=[])

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            hook.received.append(
                (self.path, json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            )
            self.send_response(hook.errors.pop(0) if hook.errors else 200)
            self.end_headers()

    server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever).start()
    hook.url = f"http://127.0.0.1:{server.server_port}/secret"
    project.environment |= {"HOOK": hook.url, "no_proxy": "127.0.0.1"}
    yield hook
    server.shutdown()


def test_advance_alone_carries_a_sweep_and_leaves_few_files(project):
    project.sweep(TWO_STAGES, {"scheduler": "local", "controller": "none"})
    project.trawl("submit", "sweep.yaml")
    assert "only when 'trawl advance'" in project.trawl("status").stdout
    wait_until(lambda: project.trawl("advance").stdout == "" and project.json("status")["state"] == "done")
    assert project.states() == ["done", "done"]
    assert len(list(project.store.rglob("controller-*"))) == 1


def test_dependent_jobs_make_the_passes_with_no_process_on_the_login_node(project, slurm):
    project.sweep([*acts("gate"), *TWO_STAGES], slurm.site(controller="job"))
    project.trawl("submit", "sweep.yaml")
    project.wait_at_gate()
    assert project.json("status")["controller"] is None
    assert len(slurm.queued_jobs_of(project)) == 3
    project.open_gate()
    project.wait_for_the_end()
    assert project.states() == ["done"] * 3
    wait_until(lambda: not slurm.queued_jobs_of(project))


def test_the_controller_has_one_thread_and_asks_once_for_all_its_jobs(project, slurm):
    project.shadow("squeue", 'echo "$*" >> "$TMPDIR/questions"; exec "$real" "$@"')
    project.sweep(
        [{"gpus": ["cpu", "all"], "repeats": 50}], slurm.site(poll_interval="4s"), params={"act": "gate"}
    )
    project.trawl("submit", "sweep.yaml")
    wait_until(lambda: len(project.runs()) == 4)
    asked = project.scratch / "questions"
    wait_until(lambda: asked.exists() and len(asked.read_text().splitlines()) >= 3)
    assert all(line.count("trawl-") == 4 for line in asked.read_text().splitlines())
    status = Path(f"/proc/{project.json('status')['controller']['pid']}/status").read_text()
    assert int(re.search(r"Threads:\s+(\d+)", status)[1]) == 1


def test_when_every_job_fails_alike_the_sweep_pauses_and_resume_goes_on(project):
    project.sweep(TWO_STAGES, {"scheduler": "local", "setup": [f"test -e {project.scratch}/mended"]})
    assert "trawl resume" in project.trawl("run", "sweep.yaml", status=1).stderr
    assert project.json("status")["state"] == "paused"
    assert len(project.jobs()) == 3
    (project.scratch / "mended").touch()
    progress = project.trawl("resume").stderr
    assert "no winner" not in progress and progress.count("winner: cpu") == 2
    assert project.states() == ["done", "done"]


def test_retry_runs_the_failures_and_nothing_else(project):
    project.sweep([*acts("fine", "crash_until_gate"), {"name": "later"}])
    project.trawl("run", "sweep.yaml")
    project.open_gate()
    project.trawl("retry")
    project.trawl("resume")
    assert project.states() == ["done"] * 3
    assert [run["trial"][-2:] for run in project.runs()] == ["a1", "a2", "a3", "a2"]
    assert "No trial" in project.trawl("retry").stdout


def test_the_end_is_announced_once_and_the_url_stays_out_of_the_store(project, webhook):
    webhook.errors = [503]
    project.sweep(TWO_STAGES, notify="$HOOK", name='a "sweep"')
    project.trawl("submit", "sweep.yaml")
    wait_until(lambda: list(project.store.rglob("announced*")))
    project.trawl("advance", 'a "sweep"')
    # The first was answered with an error.
    assert [(path, body["sweep"], body["state"]) for path, body in webhook.received] == [
        ("/secret", 'a "sweep"', "done")
    ] * 2
    assert subprocess.run(["grep", "-rq", webhook.url, project.store]).returncode == 1


def test_a_webhook_that_fails_is_tried_again_by_later_passes_but_not_for_ever(project, webhook):
    def advance_after_the_delay():
        (tries,) = project.store.rglob("announcing *")
        tries.write_text(tries.read_text().split()[0] + " 0")
        return project.trawl("advance", "hooked").stderr

    webhook.errors = [503, 404, 302, *[500] * 10]
    project.sweep([{}], {"scheduler": "local", "controller": "none"}, notify="$HOOK", name="hooked")
    errors = project.trawl("run", "sweep.yaml").stderr
    assert "(try 2 of 7): it answered 404" in errors and "secret" not in errors
    assert len(webhook.received) == 4
    # The fifth is not due yet.
    assert project.trawl("advance", "hooked").stderr == ""
    assert [advance_after_the_delay() != "" for _ in range(4)] == [True, True, True, False]
    assert len(webhook.received) == 7 and not list(project.store.rglob("announced*"))


def test_doctor_checks_that_a_webhook_can_be_sent(project, webhook):
    project.sweep([{}], notify="$HOOK")
    assert "libcurl" in project.trawl("doctor", "sweep.yaml").stdout
    assert not webhook.received


def test_rebuild_replaces_a_damaged_database(project):
    project.sweep(acts("fine", "crash"))
    project.trawl("run", "sweep.yaml")
    before = project.rows()
    (project.store / "trawl.db").write_text("damaged" * 1000)
    assert "trawl rebuild" in project.trawl("best", status=1).stderr
    project.trawl("rebuild")
    assert project.rows() == before


def test_a_paused_sweep_can_be_cancelled(project):
    project.sweep([{}], {"scheduler": "local", "setup": ["false"]})
    project.trawl("run", "sweep.yaml", status=1)
    project.trawl("cancel")
    project.trawl("resume", status=1)
    assert (project.json("status")["state"], len(project.jobs())) == ("cancelled", 3)


def test_a_retry_that_is_cancelled_keeps_the_first_cause(project):
    project.sweep(acts("fine", "gate"), trial_timeout="3s")
    project.trawl("run", "sweep.yaml")
    project.trawl("retry")
    project.trawl("cancel")
    assert "before its retry, timeout" in project.rows()[1]["cause"]
    assert project.json("status")["state"] == "cancelled"


def test_a_journal_that_was_cut_after_a_clean_hand_over_is_not_written_to_again(project):
    project.sweep(TWO_STAGES, {"scheduler": "local", "controller": "none"})
    project.trawl("submit", "sweep.yaml")
    (journal,) = project.store.rglob("controller-1.journal")
    cut = journal.read_bytes()[:-5]
    journal.write_bytes(cut)
    project.trawl("resume")
    assert journal.read_bytes() == cut
    project.assert_each_trial_ran_once()


def test_a_trial_that_the_budget_cuts_short_is_cancelled(project):
    site = {"scheduler": "local", "gpus": {"a100l": {}}}
    project.sweep([acts("fine", "gate")[0] | {"gpus": "all"}], site, max_gpu_hours=0.001)
    project.trawl("run", "sweep.yaml")
    assert project.states() == ["done", "cancelled"]
    assert project.query("SELECT total(run_s) FROM waits")[0][0] <= 3.6
