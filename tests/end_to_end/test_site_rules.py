"""Sites with rules of their own, a user inside an interactive job, and states that trawl does not know."""

import pytest
from project import acts, wait_until

TWO_STAGES = [*acts("gate"), {"name": "later", "gpus": "v100"}]
NO_CPU_JOBS = """
if grep -q account=lab "${@: -1}" && ! grep -q gres "${@: -1}"; then
  echo "sbatch: error: Batch job submission failed: Invalid account or account/partition combination" >&2; exit 1
fi
exec "$real" "$@"
"""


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


def test_a_sweep_from_an_interactive_job_outlives_that_job(project, slurm):
    session = slurm.occupy()
    project.environment["SLURM_JOB_ID"] = session
    project.sweep(TWO_STAGES, slurm.site())
    assert "finishes by itself" in project.trawl("submit", "sweep.yaml").stdout
    del project.environment["SLURM_JOB_ID"]
    project.wait_at_gate()
    project.kill_controller()
    slurm.ask("scancel", session)
    project.open_gate()
    project.wait_for_the_end()
    assert project.states() == ["done", "done"]
    wait_until(lambda: not slurm.queued_jobs_of(project))


def test_a_sweep_that_ends_within_the_interactive_job_leaves_no_job_behind(project, slurm):
    project.environment["SLURM_JOB_ID"] = slurm.occupy()
    project.sweep(TWO_STAGES, slurm.site())
    project.trawl("submit", "sweep.yaml")
    assert [name for name in slurm.queued_jobs_of(project) if name.endswith("standby")]
    project.open_gate()
    project.wait_for_the_end()
    wait_until(lambda: not slurm.queued_jobs_of(project))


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
