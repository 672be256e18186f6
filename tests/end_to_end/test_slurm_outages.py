"""Slurm when it does not answer, or not truly."""

from project import acts, wait_until


def test_a_job_that_was_queued_although_sbatch_timed_out_runs_once(project, slurm):
    error = "sbatch: error: Batch job submission failed: Socket timed out on send/recv operation"
    project.shadow("sbatch", f'echo >> "$TMPDIR/sent"; "$real" "$@" >/dev/null; echo "{error}" >&2; exit 1')
    project.sweep(acts("fine"), slurm.site())
    project.trawl("run", "sweep.yaml")
    assert (project.scratch / "sent").read_text() == "\n"
    project.assert_each_trial_ran_once()


def test_a_job_that_was_queued_twice_runs_its_trials_once(project, slurm):
    project.shadow("sbatch", '"$real" "$@" >/dev/null; exec "$real" "$@"')
    project.sweep(acts("fine", "also"), slurm.site())
    project.trawl("run", "sweep.yaml")
    project.assert_each_trial_ran_once()
    wait_until(lambda: not slurm.queued_jobs_of(project))


def test_with_accounting_off_and_the_job_forgotten_its_own_record_serves(project, slurm):
    project.shadow("sacct", "echo Slurm accounting storage is disabled >&2; exit 1")
    # Slurm forgets a job only once it is over, so the empty answer waits for that.
    project.shadow(
        "squeue", 'while "$real" "$@" | grep -q -e PENDING -e RUNNING -e COMPLETING; do sleep 0.1; done'
    )
    project.sweep(
        [{"name": "one"}, {"name": "two", "gpus": "v100"}], slurm.site(controller="none", settle_time="60s")
    )
    project.trawl("submit", "sweep.yaml")
    wait_until(lambda: project.trawl("advance") and project.json("status")["state"] != "running")
    assert project.json("status")["state"] == "done"
    assert project.states() == ["done", "done"]
    project.assert_each_trial_ran_once()
    assert all(row["wait_s"] >= 0 for row in project.rows())
    assert project.query("SELECT source FROM waits") == [("job",), ("job",)]
    assert project.trawl("status").stdout.count("accounting is off") == 1


def test_a_sweep_finishes_while_accounting_is_down(project, slurm):
    slurm.stop("slurmdbd")
    project.sweep(acts("fine"), slurm.site())
    (best,) = project.json("run", "sweep.yaml")
    assert best["wait_s"] >= 0 and len(project.jobs()) == 1


def test_while_slurmctld_is_down_jobs_keep_their_state_and_status_says_how_old_it_is(project, slurm):
    project.sweep([*acts("gate"), {"name": "later", "gpus": "v100"}], slurm.site())
    project.trawl("submit", "sweep.yaml")
    project.wait_at_gate()
    slurm.stop("alpha-slurmctld")
    wait_until(lambda: "no answer for" in project.trawl("status").stdout)
    assert [job["state"] for job in project.jobs()] == ["running"]
    project.open_gate()
    slurm.restart()
    project.trawl("resume")
    assert len(project.jobs()) == 2
    project.assert_each_trial_ran_once()


def test_many_jobs_that_end_together_on_a_store_with_no_locks_are_each_recorded_once(project, slurm):
    project.environment["TRAWL_SHARED_STORE"] = "1"
    stage = {"sweep": {"x": {"from": 1, "to": 40}}, "measure": {"max_time": "5m"}}
    project.sweep([stage], slurm.site(), max_jobs=40, resources={"cpus": 1}, params={"act": "gate"})
    project.trawl("submit", "sweep.yaml")
    # As many as the test cluster has CPUs.
    wait_until(lambda: len(project.runs()) == 32)
    project.open_gate()
    project.trawl("resume")
    assert project.query("SELECT state, count(*) FROM results GROUP BY state") == [("done", 40)]
    assert project.query("SELECT count(*) FROM runs WHERE ended IS NOT NULL") == [(40,)]
    assert project.query("PRAGMA integrity_check") == [("ok",)]
