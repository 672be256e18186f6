"""Ways of asking Slurm for things, and limits on waiting and spending."""

import pytest
from project import wait_until


@pytest.mark.parametrize("form", ["gres", "gpus", "gpus-per-node", "gpus-per-task"])
def test_every_way_of_asking_gets_the_gpu(project, slurm, form):
    project.sweep([{"gpus": "v100"}], slurm.site(gpu_request=form, qos="normal"))
    (best,) = project.json("run", "sweep.yaml")
    assert best["gpu"] == "v100"
    assert "gres/gpu:v100=1" in slurm.accounting(best["job_id"], "AllocTRES")[0][0]


def test_an_untyped_gpu_is_chosen_by_feature(project, slurm):
    project.sweep([{"gpus": "big"}], slurm.site(gpus={"big": {"gres": "", "constraint": "ampere&80gb"}}))
    project.trawl("run", "sweep.yaml")
    assert project.jobs()[0]["node"] == "node2"


def test_questions_and_cancelling_go_to_the_cluster_that_took_the_job(project, slurm):
    # A site's wrapper may print the id alone.
    project.shadow("sbatch", '"$real" "$@" | cut -d ";" -f 1')
    project.sweep([{"params": {"act": "gate"}}], slurm.site(slurm_cluster="beta"))
    project.trawl("submit", "sweep.yaml")
    assert project.wait_at_gate()["environment"]["SLURM_CLUSTER_NAME"] == "beta"
    wait_until(lambda: project.jobs()[0]["node"] == "node5")
    project.trawl("cancel")
    assert project.jobs()[0]["state"] == "cancelled"


def test_a_stage_goes_on_without_a_gpu_that_never_comes(project, slurm):
    slurm.occupy("--gres=gpu:a100l:1")
    project.sweep([{"gpus": ["a100l", "v100"], "max_wait": "5s"}, {"name": "tune"}], slurm.site())
    project.trawl("run", "sweep.yaml")
    assert [(row["gpu"], row["state"]) for row in project.rows()] == [
        ("a100l", "cancelled"),
        ("v100", "done"),
        ("v100", "done"),
    ]
    never = project.json("waits")[0]
    assert (never["count"], never["never_started"]) == (0, 1)
    assert never["at_least_s"] >= 5
    assert "at least" in project.trawl("waits").stdout
    assert not slurm.queued_jobs_of(project)


def test_the_budget_caps_the_time_that_slurm_grants(project, slurm):
    project.sweep([{"gpus": ["rtx8000", "v100"]}], slurm.site(), max_gpu_hours=0.1)
    project.trawl("run", "sweep.yaml")
    assert [slurm.accounting(job["job_id"], "TimelimitRaw") for job in project.jobs()] == [[["3"]], [["3"]]]


def test_a_long_grid_runs_in_several_jobs_at_once(project, slurm):
    project.sweep([{"sweep": {"x": {"from": 1, "to": 12}}}], slurm.site(), max_jobs=3, params={"act": "gate"})
    project.trawl("submit", "sweep.yaml")
    wait_until(lambda: len(project.runs()) == 3)
    project.open_gate()
    project.trawl("resume")
    assert len(project.jobs()) == 3
    project.assert_each_trial_ran_once()


def test_a_cluster_that_sbatch_names_is_the_one_that_is_asked(project, slurm):
    project.sweep([{}], slurm.site(directives=["--clusters=beta"]))
    project.trawl("run", "sweep.yaml")
    assert [(job["state"], job["node"]) for job in project.jobs()] == [("completed", "node5")]
