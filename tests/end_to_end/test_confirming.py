"""Only real gains are claimed, and the advice leaves the learning as it is."""

import sys

from simulated import answer, count_runs, local_site, simulate

STAGES = [
    {"name": "start", "baseline": True, "gpus": "a"},
    {"name": "gpus", "gpus": "all"},
    {"name": "tune", "gpus": "recommended", "sweep": {"knob": [0, 1, 2]}},
]
SEEDS = range(5)


def study(project, rate):
    for seed in SEEDS:
        simulate(
            project, f"{rate} * rng.gauss(1, 0.05)", STAGES, local_site("a", "b"), seed, params={"knob": 1}
        )
        yield project.json("advise")["request"]


def test_noise_between_runs_is_not_taken_for_a_gain(project):
    gains = [request["gain"] for request in study(project, "1000")]
    assert sum(gain["beyond_noise"] for gain in gains) <= 1


def test_a_true_gain_is_found_under_noise_and_its_interval_holds_the_truth(project):
    requests = list(study(project, "1000 * {'a': 1, 'b': 1.15}[gpu] * [0.85, 1, 1.12][knob]"))
    right = [one["gain"] for one in requests if (one["gpu"], one["params"]) == ("b", {"knob": 2})]
    assert sum(gain["confirmed"] and gain["ci95"][0] <= 1.15 * 1.12 <= gain["ci95"][1] for gain in right) >= 4


def test_runs_that_are_alike_are_hardly_repeated(project):
    said = simulate(project, "1000 * [0.85, 1, 1.12][knob]", STAGES, local_site("a"), params={"knob": 1})
    assert count_runs(project) <= 14
    assert "set knob=2" in said and "1.12\N{MULTIPLICATION SIGN} the rate where you began" in said
    assert project.json("best")[0]["runs"] == 2


def test_a_baseline_that_met_cold_caches_gives_no_gain(project):
    simulate(project, "400 if run == 0 else 1000", STAGES, local_site("a"), params={"knob": 1})
    advice = project.json("advise")
    assert advice["request"]["changes"] == {} and advice["summary"][0].startswith("Change nothing")
    assert advice["request"]["resources"]["time"] is None and len(advice["summary"]) <= 5


def test_workers_are_settled_by_training_and_not_by_loading_alone(project):
    rate = "1000 * (1 + num_workers) if mode == 'noop' else min(650, 400 * num_workers)"
    simulate(project, rate, None, local_site("a"), params={"num_workers": 1}, resources={"cpus": 2})
    assert project.json("advise")["request"]["params"] == {"num_workers": 2}


def test_the_standard_protocol_keeps_the_batch_and_shows_a_faster_one_apart(project):
    simulate(
        project, "10 * batch_size", None, local_site("a"), params={"batch_size": 32}, resources={"cpus": 1}
    )
    advice = project.json("advise")
    assert "batch_size" not in advice["request"]["params"]
    assert "batch_size=128" in answer(advice, "batch_size")["summary"]
    assert answer(advice, "batch_size")["summary"] in advice["summary"]


def test_a_batch_that_the_user_sweeps_is_advised_with_a_warning(project):
    stages = [{"name": "start", "baseline": True}, {"name": "tune", "sweep": {"batch_size": [32, 128]}}]
    said = simulate(project, "10 * batch_size", stages, local_site(), params={"batch_size": 32})
    assert "batch_size=128" in said and "changes what the model learns" in said


def test_a_gpu_type_that_is_taken_for_days_holds_nothing_up(project, slurm):
    slurm.occupy("--gres=gpu:a100l:1", "--partition=main", "--time=2-0")
    said = simulate(project, "100 if gpu == 'cpu' else 1000", None, slurm.site(), remeasure=0)
    assert "a100l is still in the queue" in said
    assert any(row["stage"] == "tune" and row["state"] == "done" for row in project.rows())
    assert project.json("status")["clusters"][0]["late_gpus"] == ["a100l"]
    project.trawl("cancel", "--gpu", "a100l")
    project.wait_for_the_end()
    assert project.json("status")["state"] == "done" and slurm.queued_jobs_of(project) == []
    assert "you gave up a100l" in project.trawl("advise").stdout


def test_the_standard_protocol_waits_at_most_twice_in_series(project, slurm):
    rate = "{'cpu': 100, 'rtx8000': 1000, 'v100': 1200, 'a100l': 3000}[gpu]"
    simulate(project, rate, None, slurm.site(directives=["--begin=now+4"]))
    in_series, until = 0, 0
    for submitted, started in project.query("SELECT submitted, started FROM waits ORDER BY submitted"):
        if submitted >= until:
            in_series, until = in_series + 1, started or submitted
    assert 1 <= in_series <= 2
    request = project.json("advise")["request"]
    assert request["gpu"] == "a100l" and request["gain"]["confirmed"]


def test_a_type_that_stood_in_for_the_scripts_own_shortens_no_time_limit(project, slurm):
    blocker = slurm.occupy("--gres=gpu:a100l:1", "--partition=main", "--time=2-0")
    directives = "#!/bin/bash\n#SBATCH --gres=gpu:a100l:1 --time=10:00:00\n"
    rate = "{'cpu': 1, 'rtx8000': 1000, 'v100': 900, 'a100l': 3000}[gpu]"
    project.write("job.sh", f'{directives}{sys.executable} -S simulated.py "{rate}" 0\n')
    workload = {"script": "job.sh", "reporter": {"writable": ["."]}}
    simulate(project, rate, None, slurm.site(), workload=workload, remeasure=1)
    request = project.json("advise")["request"]
    assert (request["changes"]["gpu"], request["resources"]["time"]) == ("rtx8000", 36000)
    assert "Your own type, a100l, has no result" in request["text"]

    slurm.ask("scancel", blocker)
    project.wait_for_the_end()
    request = project.json("advise")["request"]
    assert (request["gpu"], request["gain"]["baseline_gpu"]) == ("a100l", "a100l")
    assert request["resources"]["time"] == 36000 and not request["gain"]["beyond_noise"]
