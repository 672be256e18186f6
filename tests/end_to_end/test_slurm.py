"""Sweeps on a real Slurm."""

import time

import pytest
from project import COMMAND, THREE_STAGES, acts, wait_until


def test_a_staged_sweep_over_two_gpu_types_finds_the_known_best(project, slurm):
    project.sweep(THREE_STAGES, slurm.site(), params={"batch_size": 64})
    best = project.json("run", "sweep.yaml")
    assert [(row["gpu"], row["stage"]) for row in best] == [
        ("a100l", "tune"),
        ("rtx8000", "gpus"),
        ("cpu", "gpus"),
    ]
    assert best[0]["params"] == {"batch_size": 128, "num_workers": 4}
    for row in best[:2]:
        assert f"gres/gpu:{row['gpu']}=1" in slurm.accounting(row["job_id"], "AllocTRES")[0][0]
    project.assert_each_trial_ran_once()
    assert not slurm.queued_jobs_of(project)


def test_a_wait_behind_another_job_agrees_with_sacct_to_the_second(project, slurm):
    blocker = slurm.occupy("--gres=gpu:a100l:1")
    project.sweep([{"gpus": "a100l", "repeats": 3}], slurm.site())
    project.trawl("submit", "sweep.yaml")
    wait_until(lambda: "Resources" in project.trawl("status").stdout)
    time.sleep(4)
    slurm.ask("scancel", blocker)
    (best,) = project.json("resume")
    ((eligible, start),) = slurm.accounting(best["job_id"], "Eligible", "Start")
    assert best["wait_s"] == int(start) - int(eligible) >= 4
    (waits,) = project.json("waits")
    assert (waits["gpu"], waits["count"], waits["median_s"]) == ("a100l", 1, best["wait_s"])


def test_time_before_a_job_is_eligible_is_not_waiting(project, slurm):
    project.sweep([{}], slurm.site(directives=["--begin=now+4"]))
    (best,) = project.json("run", "sweep.yaml")
    ((submit, eligible, start),) = [
        map(int, row) for row in slurm.accounting(best["job_id"], "Submit", "Eligible", "Start")
    ]
    assert project.query("SELECT blocked_s, wait_s FROM waits") == [(eligible - submit, start - eligible)]
    assert eligible - submit >= 3


def test_200_trials_with_equal_needs_use_at_most_4_jobs(project, slurm):
    project.sweep([{"gpus": "rtx8000", "sweep": {"x": {"from": 1, "to": 200}}}], slurm.site())
    project.trawl("run", "sweep.yaml")
    assert project.states() == ["done"] * 200
    assert len({run["environment"]["SLURM_JOB_ID"] for run in project.runs()}) == len(project.jobs()) <= 4


def test_failures_cost_only_their_own_trial(project, slurm):
    project.sweep(
        acts("crash", "hang", "hog", "fine"), slurm.site(), trial_timeout="4s", resources={"mem": "200M"}
    )
    project.trawl("run", "sweep.yaml")
    assert project.states() == ["failed", "timeout", "oom", "done"]
    assert len(project.jobs()) == 1


def test_kill_9_between_sbatch_and_its_record_submits_nothing_twice(project, slurm):
    project.shadow("sbatch", '"$real" "$@"; if mkdir "$TMPDIR/once"; then kill -9 $PPID; fi 2>/dev/null')
    project.sweep(THREE_STAGES, slurm.site())
    project.trawl("submit", "sweep.yaml", status=-9)
    project.trawl("resume")
    assert set(project.states()) == {"done"}
    project.assert_each_trial_ran_once()
    first = project.jobs()[0]
    assert slurm.ask("squeue", "-h", "--states=all", "-o%i", f"--name={first['job']}").split() == [
        first["job_id"]
    ]


def test_a_preempted_job_is_requeued_and_repeats_only_the_trial_that_was_cut_short(project, slurm):
    project.sweep([acts("fine", "gate", "last")[0] | {"gpus": "a100l"}], slurm.site(partition="long"))
    project.trawl("submit", "sweep.yaml")
    project.wait_at_gate()
    slurm.ask("scancel", slurm.occupy("--partition=main", "--gres=gpu:a100l:1"))
    project.open_gate()
    project.trawl("resume")
    assert [run["params"]["act"] for run in project.runs()] == ["fine", "gate", "gate", "last"]
    assert [(row["state"], row["attempt"]) for row in project.rows()] == [
        ("done", 1),
        ("done", 2),
        ("done", 2),
    ]
    (job,) = project.jobs()
    expected = [
        (int(start) - int(eligible),)
        for eligible, start in slurm.accounting(job["job_id"], "Eligible", "Start")
    ]
    assert project.query("SELECT wait_s FROM waits ORDER BY attempt") == expected


def test_cancel_ends_this_sweeps_jobs_and_no_other(project, slurm):
    other = slurm.occupy("--gres=gpu:a100l:1")
    project.sweep([acts("gate")[0] | {"gpus": ["cpu", "a100l"]}], slurm.site())
    project.trawl("submit", "sweep.yaml")
    project.wait_at_gate()
    project.trawl("cancel")
    assert project.states() == ["cancelled", "cancelled"]
    assert not slurm.queued_jobs_of(project)
    assert slurm.state(other) == "RUNNING"
    assert [(w["gpu"], w["count"], w["never_started"]) for w in project.json("waits")] == [
        ("a100l", 0, 1),
        ("cpu", 1, 0),
    ]


def test_cancel_spares_another_sweep_of_the_same_file(project, slurm):
    project.sweep(acts("gate"), slurm.site(), resources={"cpus": 1})
    first, second = (project.json("submit", "sweep.yaml")["id"] for _ in range(2))
    wait_until(lambda: len(project.runs()) == 2)
    project.trawl("cancel", first)
    project.open_gate()
    project.trawl("resume", second)
    assert [project.json("export", sweep)[0]["state"] for sweep in (first, second)] == ["cancelled", "done"]
    assert len(project.runs()) == 2


def test_a_job_cancelled_from_outside_is_not_sent_again(project, slurm):
    project.sweep(acts("fine", "gate"), slurm.site())
    project.trawl("submit", "sweep.yaml")
    slurm.ask("scancel", project.wait_at_gate()["environment"]["SLURM_JOB_ID"])
    project.trawl("resume")
    assert project.states() == ["done", "cancelled"]
    assert len(project.jobs()) == 1
    assert "1 rival cancelled" in project.trawl("best").stdout
    assert "--cancelled" in project.trawl("retry").stdout
    project.open_gate()
    project.trawl("retry", "--cancelled")
    project.trawl("resume")
    assert project.states() == ["done", "done"]


def test_a_rejected_job_is_reported_by_submit(project, slurm):
    project.sweep([{}], slurm.site(partition="no such"))
    assert "invalid partition specified: no such" in project.trawl("submit", "sweep.yaml", status=1).stderr


def test_jobs_beyond_the_users_limit_wait_their_turn(project, slurm):
    project.sweep([{"gpus": ["cpu", "all"]}], slurm.site(account="limited"), params={"act": "gate"})
    project.trawl("submit", "sweep.yaml")
    wait_until(lambda: "AssocMaxSubmitJobLimit" in project.trawl("status").stdout)
    project.open_gate()
    project.trawl("resume")
    assert project.states() == ["done"] * 4


def test_nothing_of_an_enclosing_job_reaches_the_new_one(project, slurm):
    enclosing = {"SLURM_CPUS_PER_TASK": "2", "SLURM_MEM_PER_CPU": "1024", "SLURM_CPU_BIND": "mask_cpu:0x1"}
    project.environment |= enclosing | {
        "SBATCH_PARTITION": "nope",
        "SQUEUE_STATES": "PD",
        "SBATCH_GRES": "gpu:9",
    }
    workload = {"command": ["srun", *COMMAND]}
    project.sweep([{}], slurm.site(partition="main"), workload=workload, resources={"cpus": 6, "mem": "4G"})
    project.trawl("run", "sweep.yaml")
    environment = project.runs()[0]["environment"]
    assert (environment["SLURM_CPUS_PER_TASK"], environment["SLURM_MEM_PER_NODE"]) == ("6", "4096")
    assert "SLURM_MEM_PER_CPU" not in environment


def test_a_users_own_template_is_used(project, slurm):
    project.write(
        "job.sh",
        "#!/bin/bash\r\n#SBATCH -o {{log}} --comment={{job_dir}}\r\nexport MINE={{cpus}}\r\n{{run}}\r\n",
    )
    project.sweep([{}], slurm.site(template="job.sh"))
    (best,) = project.json("run", "sweep.yaml")
    assert project.runs()[0]["environment"]["MINE"] == "2"
    assert slurm.ask("squeue", "-h", "--states=all", "-o%k", "-j", best["job_id"]).startswith(
        str(project.store)
    )


@pytest.mark.parametrize("answers", [True, False])
def test_a_sweep_with_no_cluster_runs_here_only_where_no_scheduler_answers(project, slurm, answers):
    project.environment["SLURM_CONF"] = str(
        slurm.folder / "alpha/slurm.conf" if answers else project.write("none", "")
    )
    project.sweep([{}], clusters=None)
    said = project.trawl("run", "sweep.yaml", status=2 if answers else 0).stderr
    assert ("may be a login node" in said) == answers


def test_a_store_with_a_backslash_and_quotes_in_its_path_gets_its_logs(project, slurm):
    project.environment["TRAWL_STORE"] = 'a\\b "c"'
    project.sweep([{}], slurm.site(setup=["echo from the job"]))
    project.trawl("run", "sweep.yaml")
    assert "from the job" in project.trawl("logs").stdout
