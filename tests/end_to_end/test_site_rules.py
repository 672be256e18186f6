"""Sites with rules of their own, a user inside an interactive job, and states that trawl does not know."""

import json

import pytest
from project import acts, wait_until

TWO_STAGES = [*acts("gate"), {"name": "later", "gpus": "v100"}]
NO_CPU_JOBS = """
if grep -q account=lab "${@: -1}" && ! grep -q gres "${@: -1}"; then
  echo "sbatch: error: Batch job submission failed: Invalid account or account/partition combination" >&2; exit 1
fi
exec "$real" "$@"
"""


def enter_job(project, slurm):
    job = slurm.occupy()
    project.environment.update(SLURM_JOB_ID=job, SLURM_CONF=str(slurm.folder / "alpha/slurm.conf"))
    return job


def standbys(project, slurm):
    return [name for name in slurm.queued_jobs_of(project) if name.endswith("standby")]


def failed_checks(project, *options, status=1):
    return [one for one in project.json("doctor", *options, status=status) if not one["ok"]]


def test_an_account_with_no_cpus_is_found_out_and_cpu_account_serves(project, slurm):
    project.shadow("sbatch", NO_CPU_JOBS)
    project.sweep([{"gpus": ["cpu", "v100"]}], slurm.site())
    (failed,) = failed_checks(project, "sweep.yaml")
    assert failed["check"] == "a job with no GPU" and "cpu_account" in failed["remedy"]
    project.sweep([{"gpus": ["cpu", "v100"]}], slurm.site(cpu_account="limited"))
    project.trawl("run", "sweep.yaml")
    accounts = {job["gpu"]: slurm.accounting(job["job_id"], "Account") for job in project.jobs()}
    assert accounts == {"cpu": [["limited"]], "v100": [["lab"]]}


def test_doctor_submits_from_beside_the_store_and_notes_a_local_disk(project, slurm):
    refusal = "sbatch: error: Submitting jobs from directories residing in /home is not permitted"
    project.shadow(
        "sbatch", f'[[ $PWD != */home/* ]] || {{ echo "{refusal}" >&2; exit 1; }}; exec "$real" "$@"'
    )
    project.write("site.yaml", slurm.site())
    (project.folder / "home").mkdir()
    (failed,) = failed_checks(project, "--cluster=site.yaml", "--store=home/store")
    assert "outside /home" in failed["remedy"]
    assert (
        "note    the store: it is on a disk of this machine"
        in project.trawl("doctor", "--cluster=site.yaml").stdout
    )


def test_killarney_refuses_a_store_in_home_before_anything_is_submitted(project):
    project.shadow("sbatch", "exit 1")
    project.sweep([{}], {"extends": "killarney", "account": "lab"})
    assert "choose a store under /scratch" in project.trawl("submit", "sweep.yaml", status=2).stderr


def test_doctor_asks_a_partition_for_its_fewest_gpus(project):
    script = """if grep -q short-unkillable "${@: -1}" && ! grep -q 'gres=.*:4$' "${@: -1}"; then
                  echo "sbatch: error: QOSMinGRES" >&2; exit 1
                fi"""
    project.shadow("sbatch", script)
    project.write("site.yaml", {"extends": "mila", "datasets": {"imagenet": "/"}})
    assert "ok      partition short-unkillable" in project.trawl("doctor", "--cluster=site.yaml").stdout


def test_a_full_queue_is_not_a_wrong_setting(project, pbs):
    project.shadow("qsub", 'echo "qsub: would exceed queue generic\'s per-user limit" >&2; exit 38')
    said = project.trawl("doctor", "--cluster", project.write("site.yaml", pbs.site())).stdout
    assert "a job with a100l: it could not be checked just now" in said and "FAILED" not in said


def test_a_closed_queue_is_a_failure(project, pbs):
    project.shadow("qsub", 'echo "qsub: Queue is not enabled" >&2; exit 21')
    assert failed_checks(project, "--cluster", project.write("site.yaml", pbs.site()))


def test_a_sweep_from_an_interactive_job_outlives_that_job(project, slurm):
    session = enter_job(project, slurm)
    project.sweep(TWO_STAGES, slurm.site())
    assert "finishes by itself" in project.trawl("submit", "sweep.yaml").stdout
    del project.environment["SLURM_JOB_ID"]
    project.wait_at_gate()
    project.kill_controller()
    slurm.ask("scancel", session)
    wait_until(lambda: "Small jobs make its passes" in project.trawl("status").stdout)
    project.open_gate()
    project.wait_for_the_end()
    assert project.states() == ["done", "done"]
    wait_until(lambda: not slurm.queued_jobs_of(project))


def test_a_sweep_that_ends_within_the_interactive_job_leaves_no_job_behind(project, slurm):
    enter_job(project, slurm)
    project.sweep(TWO_STAGES, slurm.site())
    project.trawl("submit", "sweep.yaml")
    assert standbys(project, slurm)
    project.open_gate()
    project.wait_for_the_end()
    wait_until(lambda: not slurm.queued_jobs_of(project))


def test_a_standby_is_queued_by_resume_and_taken_back_from_outside_the_job(project, slurm):
    project.sweep(TWO_STAGES, slurm.site())
    project.trawl("submit", "sweep.yaml")
    enter_job(project, slurm)
    following = project.start("resume")
    wait_until(lambda: standbys(project, slurm))
    following.kill()
    following.communicate()
    project.open_gate()
    wait_until(lambda: not slurm.queued_jobs_of(project))


def test_a_job_that_finds_the_lease_of_another_node_does_not_queue_the_next_at_once(project, slurm):
    project.sweep(TWO_STAGES, slurm.site(poll_interval="60s"))
    sweep = project.json("submit", "sweep.yaml")["id"]
    project.wait_at_gate()
    project.kill_controller()
    (lease,) = project.store.glob("sweeps/*/leases/*")
    lease.write_text(json.dumps({**json.loads(lease.read_text()), "host": "another-node"}))
    project.trawl("advance", "--from-job", sweep)
    assert slurm.ask("squeue", "--noheader", "--format=%E", f"--name=trawl-{sweep}-a-next").split() == [
        "(null)"
    ]
    lease.unlink()


def test_the_standby_does_not_go_to_a_partition_that_is_only_for_gpus(project, slurm):
    enter_job(project, slurm)
    rules = [{"name": "main", "gpus": ["v100"]}, {"name": "long"}]
    project.sweep([{**acts("gate")[0], "gpus": "v100"}], slurm.site(partition="main", partitions=rules))
    assert "finishes by itself" in project.trawl("submit", "sweep.yaml").stdout
    assert standbys(project, slurm)


def test_a_job_on_another_cluster_is_not_depended_on(project, slurm):
    enter_job(project, slurm)
    project.environment["SLURM_CONF"] = str(slurm.folder / "beta/slurm.conf")
    project.sweep(acts("gate"), slurm.site())
    assert "stops moving on" in project.trawl("submit", "sweep.yaml").stdout
    assert not standbys(project, slurm)


def test_inside_a_job_that_nothing_can_follow_the_user_is_told(project):
    project.environment["SLURM_JOB_ID"] = "777"
    project.sweep(acts("gate"))
    said = project.trawl("submit", "sweep.yaml").stdout
    assert "inside job 777" in said and "by itself" not in said


@pytest.mark.parametrize("runs", [True, False])
def test_a_state_that_trawl_does_not_know_is_not_waited_out_for_ever(project, slurm, runs):
    project.shadow("squeue", """"$real" "$@" | sed -E 's/^([0-9]+ *[|])[A-Z_]+/\\1HIBERNATING/'""")
    site = slurm.site(poll_interval="1s", directives=[] if runs else ["--hold"])
    project.sweep([{}], site, retries={"job_failure": 0})
    project.trawl("submit", "sweep.yaml")
    if not runs:
        wait_until(lambda: "HIBERNATING, which trawl does not know" in project.trawl("status").stdout)
        (mark,) = project.store.rglob("unknown-state")
        mark.write_text("1")
    wait_until(lambda: project.jobs()[0]["state"] == ("completed" if runs else "lost"))
    project.wait_for_the_end()
    assert project.states() == ["done" if runs else "failed"]
    wait_until(lambda: not slurm.queued_jobs_of(project))


def test_under_cgroups_a_trial_over_the_jobs_memory_costs_only_itself(project, slurm):
    slurm.require_limits()
    # With no `mem`, trawl sets no limit of its own, and the kernel is what ends the trial.
    project.sweep(acts("hog", "fine"), slurm.site(directives=["--mem=150M"]))
    project.trawl("run", "sweep.yaml")
    assert project.states() == ["oom", "done"]


def test_a_discovered_site_is_named_after_its_cluster(project, slurm):
    project.environment["SLURM_CONF"] = str(slurm.folder / "alpha/slurm.conf")
    project.trawl("site", "discover", "-o", "site.yaml")
    assert 'name: "alpha"' in (project.folder / "site.yaml").read_text()
