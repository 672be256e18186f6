"""What `trawl advise` concludes from sweeps whose true answers are known."""

import shlex
import subprocess
import sys
import time
from pathlib import Path

import pytest
from project import acts, wait_until

PIPELINE = {
    "command": [
        sys.executable,
        "-S",
        str(Path(__file__).with_name("pipeline.py")),
        "--workers={{num_workers}}",
    ]
}
TWO_CARDS = {"scheduler": "local", "gpus": {"rtx8000": {"device": "0"}, "a100l": {"device": "0"}}}
NOOP = {"name": "data", "mode": "noop"}
TRAIN = {"name": "gpus", "gpus": "a100l"}
SYNTHETIC = {"name": "model", "mode": "synthetic"}


def sweep(project, stages, site=TWO_CARDS, **params):
    project.sweep(stages, site, workload=PIPELINE, params={"num_workers": 1} | params, resources={"cpus": 2})


def answers(project, *options):
    advice = project.json("advise", *options)
    return {answer["topic"]: answer for answer in advice["answers"]} | advice


def test_the_staged_protocol_ends_in_a_request_and_a_measured_gain(project):
    stages = [
        {"name": "start", "baseline": True, "gpus": "rtx8000"},
        NOOP | {"sweep": {"num_workers": [1, 2], "env.NOTE": ["it's $HOME"]}},
        {"name": "gpus", "gpus": ["cpu", "all"]},
        SYNTHETIC,
        {"name": "cpus", "sweep": {"resources.cpus": [1, 2]}},
    ]
    sweep(project, stages)
    project.trawl("run", "sweep.yaml")
    advice = answers(project, "--samples", "1e6")

    bottleneck = advice["bottleneck"]
    assert (bottleneck["verdict"], bottleneck["figures"]["phase"]) == ("model", "compute")
    assert bottleneck["figures"]["noop_samples_per_s"] == pytest.approx(600)
    feeding = {row["gpu"]: (row["cpus"], row["workers"]) for row in bottleneck["figures"]["feeding"]}
    assert feeding == {"a100l": (2, 2), "rtx8000": (2, 2)}
    assert "own loader" in bottleneck["evidence"][-1]
    assert (advice["gpu_needed"]["verdict"], advice["gpu_needed"]["figures"]["ratio"]) == (
        "gpu",
        pytest.approx(40),
    )
    first = advice["which_gpu"]["figures"]["candidates"][0]
    assert (first["gpu"], first["run_s"]) == ("a100l", pytest.approx(2000))
    assert advice["gpu_use"]["verdict"] == "unknown"

    request = advice["request"]
    assert request["gain"]["ratio"] == pytest.approx(500 / 300) and request["gain"]["beyond_noise"]
    assert (request["params"], request["resources"]["cpus"]) == ({"num_workers": 2}, 2)
    assert shlex.split(request["command"])[-1] == "--workers=2"
    pasted = subprocess.run(
        ["bash", "-c", "\n".join([*request["overrides"], "printenv NOTE"])], capture_output=True
    )
    assert pasted.stdout == b"it's $HOME\n"
    assert "1.67\u00d7 the rate where you began" in " ".join(project.trawl("advise").stdout.split())


@pytest.mark.parametrize(
    ("stages", "params", "verdict", "phase", "loss"),
    [
        ([TRAIN, SYNTHETIC], {}, "data", None, 0.4),
        ([TRAIN], {"timers": True}, "data", "decoding", 0.4),
        ([TRAIN], {"timers": True, "reading": 0.9}, "data", "storage", 0.4),
        ([TRAIN], {"timers": True, "num_workers": 2}, "model", "compute", 0),
        ([NOOP, {"gpus": "cpu"}], {}, "model", "compute", None),
        # The loader is ahead, but not by enough to rule it out.
        ([NOOP, {"gpus": "rtx8000"}], {"num_workers": 2}, "unknown", None, None),
        ([NOOP, TRAIN, SYNTHETIC], {"unconfirmed": True}, "unknown", None, None),
    ],
)
def test_the_bottleneck_follows_from_the_evidence_there_is(project, stages, params, verdict, phase, loss):
    sweep(project, stages, **params)
    project.trawl("run", "sweep.yaml")
    answer = answers(project)["bottleneck"]
    assert (answer["verdict"], answer["figures"]["phase"]) == (verdict, phase)
    assert answer["figures"]["lost_share"] == pytest.approx(loss)
    assert answer["next_step"] or verdict == "model"


def test_the_command_to_paste_is_that_of_the_winning_variant(project):
    workload = PIPELINE | {
        "variants": {"kind": {"usual": {}, "other": {"command": [*PIPELINE["command"], "--other"]}}}
    }
    stages = [TRAIN | {"sweep": {"kind": ["other"]}}]
    project.sweep(stages, TWO_CARDS, workload=workload, params={"kind": "usual", "num_workers": 1})
    project.trawl("run", "sweep.yaml")
    assert shlex.split(answers(project)["request"]["command"])[-2:] == ["--workers=1", "--other"]


def test_the_command_to_paste_has_the_shape_of_the_job_filled_in(project):
    shape = "--shape={{ranks}},{{nodes}},{{gpus_per_node}},{{ranks_per_node}}"
    project.sweep(
        [{"gpus": "cpu"}],
        workload={"command": [*PIPELINE["command"], shape]},
        params={"num_workers": 1},
        resources={"cpus": 1, "ranks_per_node": 2},
    )
    project.trawl("run", "sweep.yaml")
    assert shlex.split(answers(project)["request"]["command"])[-1] == "--shape=2,1,0,2"


def test_a_starved_gpu_is_fed_only_by_a_loader_of_the_same_data(project):
    stages = [
        TRAIN,
        NOOP | {"baseline": True, "params": {"size": 112, "num_workers": 3}, "resources": {"cpus": 3}},
        {"mode": "noop", "params": {"num_workers": 4}, "resources": {"cpus": 4}},
    ]
    sweep(project, stages, size=224, timers=True)
    project.trawl("run", "sweep.yaml")
    (feeding,) = answers(project)["bottleneck"]["figures"]["feeding"]
    assert (feeding["workers"], feeding["confirmed"]) == (4, False)


@pytest.mark.parametrize(("epoch", "work"), [(5000, [450_000, "epochs"]), (0, [300 * 86400, "default"])])
def test_epochs_count_only_if_their_size_is_known(project, epoch, work):
    sweep(project, [{"gpus": "all"}], epoch=epoch)
    project.trawl("run", "sweep.yaml")
    assert list(answers(project, "--epochs", 90)["work"].values()) == [pytest.approx(work[0]), work[1]]


def test_a_cpu_is_compared_with_the_slowest_gpu_before_either_was_tuned(project):
    stages = [{"gpus": ["cpu", "rtx8000"]}, {"gpus": "rtx8000", "sweep": {"num_workers": [2]}}]
    sweep(project, stages, cpu_speed=160)
    project.trawl("run", "sweep.yaml")
    answer = answers(project)["gpu_needed"]
    assert (answer["verdict"], answer["figures"]["ratio"]) == ("consider_cpu", pytest.approx(300 / 160))


def test_a_lead_that_comes_from_tuning_only_the_gpu_is_not_the_gpus(project):
    stage = {"gpus": ["cpu", "rtx8000"], "sweep": {"num_workers": [1, 2]}}
    sweep(project, [stage | {"exclude": [{"gpu": "cpu", "num_workers": 2}]}], cpu_speed=160)
    project.trawl("run", "sweep.yaml")
    answer = answers(project)["gpu_needed"]
    assert (answer["verdict"], answer["figures"]["ratio"]) == ("unknown", pytest.approx(300 / 160))


def test_a_cpu_whose_trials_were_cut_short_is_not_compared_with_a_tuned_gpu(project):
    acts = {"sweep": {"num_workers, act": [[1, "fine"], [2, "gate"]]}}
    project.sweep([{"gpus": ["cpu", "rtx8000"], **acts}], TWO_CARDS)
    project.trawl("submit", "sweep.yaml")
    project.wait_at_gate()
    project.trawl("cancel", "--gpu", next(row["gpu"] for row in project.rows() if row["state"] == "done"))
    wait_until(lambda: "cancelled" in project.states())
    project.open_gate()
    project.wait_for_the_end()
    answer = answers(project)["gpu_needed"]
    assert answer["verdict"] == "unknown" and "not all the trials" in answer["summary"]


def keep_the_card_busy(project, busy):
    project.fake_nvidia()
    project.environment["FAKE_NVIDIA_BUSY"] = str(busy)


def test_an_underused_card_whose_larger_batch_did_not_fit_is_not_told_to_grow_it(project):
    keep_the_card_busy(project, 40)
    stage = TRAIN | {"sweep": {"batch_size, sleep": [[128, 2.5], [512, 0]]}}
    project.sweep([stage], TWO_CARDS, params={"act": "fit"})
    project.trawl("run", "sweep.yaml")
    assert project.states() == ["done", "oom"]
    assert answers(project)["gpu_use"]["next_step"].startswith("A larger batch ran out of memory")


@pytest.mark.parametrize(
    ("busy", "occupancy", "verdict", "words"),
    [
        (95, 45, "well_used", "45%, which is good"),
        (95, 8, "underused", "8%, which is poor"),
        (95, None, "busy", "occupancy could not be measured"),
        (40, None, "underused", "only 40%"),
    ],
)
def test_the_use_and_energy_of_the_card_are_judged(project, busy, occupancy, verdict, words):
    keep_the_card_busy(project, busy)
    project.environment |= {"FAKE_NVIDIA_OCCUPANCY": str(occupancy)} if occupancy else {}
    project.sweep([TRAIN], TWO_CARDS, params={"sleep": 2.5})
    project.trawl("run", "sweep.yaml")
    advice = answers(project, "--samples", 800 * 3600)
    assert advice["gpu_use"]["verdict"] == verdict and words in advice["gpu_use"]["summary"]
    assert "throttled" not in project.rows()[0]["flags"], "a healthy card at full load meets its power cap"
    assert ("batch_size" in (advice["gpu_use"]["next_step"] or "")) == (verdict == "underused")
    # 360 W for an hour.
    assert advice["which_gpu"]["figures"]["candidates"][0]["energy_kwh"] == pytest.approx(0.36, rel=0.01)


def test_unfinished_and_failed_sweeps_say_that_the_data_cannot_tell(project):
    project.sweep(acts("gate"))
    project.trawl("submit", "sweep.yaml")
    project.wait_at_gate()
    unfinished = project.json("advise")
    assert "has not finished" in unfinished["warnings"][0]
    project.trawl("cancel")
    project.sweep(acts("crash"))
    project.trawl("run", "sweep.yaml", status=1)
    failed = project.json("advise")
    assert "the crash that was asked for" in failed["warnings"][0]
    for advice in unfinished, failed:
        assert advice["request"] is None
        assert advice["progress_warnings"] == advice["warnings"][:1]
        assert [answer["verdict"] for answer in advice["answers"]] == ["unknown"] * 4
    assert "cannot tell" not in project.trawl("advise").stdout
    assert project.trawl("advise", "--explain").stdout.count("cannot tell") == 4


def test_on_slurm_a_busy_fast_card_loses_a_short_job_and_wins_a_long_one(project, slurm):
    blocker = slurm.occupy("--gres=gpu:a100l:1", "--time=30")
    stages = [{"name": "gpus", "gpus": ["rtx8000", "a100l"]}, {"name": "tune", "gpus": "recommended"}]
    sweep(project, stages, slurm.site(max_time="2d"), num_workers=2)
    project.trawl("submit", "sweep.yaml", "--set", "work.samples=100")

    def has_been_kept_waiting():
        jobs = {job["gpu"]: job for job in project.jobs()}
        return jobs["rtx8000"]["started"] and time.time() > jobs["rtx8000"]["started"] + 6

    wait_until(has_been_kept_waiting)
    slurm.ask("scancel", blocker)
    project.wait_for_the_end()
    assert [row["gpu"] for row in project.rows() if row["stage"] == "tune"] == ["rtx8000"]

    # From Slurm's own accounting: the time before each type does its first sample.
    delay = {}
    for row in project.json("best"):
        jobs = [job for job in project.jobs() if job["gpu"] == row["gpu"] and job["started"]]
        times = sorted(
            (int(a), int(b)) for job in jobs for a, b in slurm.accounting(job["job_id"], "Eligible", "Start")
        )
        # Jobs within a minute of each other count once.
        waits = sorted(b - a for n, (a, b) in enumerate(times) if n == 0 or a >= times[0][0] + 60)
        delay[row["gpu"]] = waits[(len(waits) - 1) // 2] + row["measurements"]["startup_s"]
    flip = (delay["a100l"] - delay["rtx8000"]) / (1 / 400 - 1 / 500)
    for samples, gpu, side in [(flip * 0.9, "rtx8000", "above"), (flip * 1.1, "a100l", "below")]:
        advice = answers(project, "--samples", samples)
        assert advice["request"]["gpu"] == gpu
        (found,) = advice["which_gpu"]["figures"]["flips"]
        assert (found["side"], found["samples"]) == (side, pytest.approx(flip, rel=1e-6))

    # Five days of training, in allocations of two.
    advice = answers(project, "--samples", 500 * 86400 * 5)
    first = advice["which_gpu"]["figures"]["candidates"][0]
    assert (first["allocations"], first["total_s"]) == (
        3,
        pytest.approx(5 * 86400 + 3 * delay["a100l"], rel=1e-9),
    )
    assert "waits --import" in advice["which_gpu"]["next_step"]
    lines = advice["request"]["directives"]
    assert {"#SBATCH --gres=gpu:a100l:1", "#SBATCH --time=48:00:00", "#SBATCH --cpus-per-task=2"} <= set(
        lines
    )
    assert "trawl" not in " ".join(lines)
    slurm.ask("sbatch", "--test-only", project.write("job.sh", "\n".join(["#!/bin/bash", *lines, "true\n"])))

    slurm.occupy("--gres=gpu:a100l:1", "--time=600")
    first, second = answers(project, "--samples", 500 * 3600, "--estimate")["which_gpu"]["figures"][
        "candidates"
    ]
    assert (first["gpu"], second["wait_sources"]) == ("rtx8000", ["estimate"])
    assert 9 * 3600 < second["wait_s"] < 11 * 3600


def test_pbs_takes_the_lines_that_are_advised(project, pbs):
    sweep(project, [TRAIN], pbs.site(), num_workers=2)
    project.trawl("run", "sweep.yaml")
    advice = answers(project, "--samples", 500 * 3600, "--estimate")
    assert "PBS estimates the start only" in advice["warnings"][-1]
    lines = advice["request"]["directives"]
    assert "#PBS -l walltime=01:07:00" in lines and any("ngpus=1" in line for line in lines)
    assert pbs.job(pbs.submit("\n".join(lines), "-h"))["Resource_List"]["walltime"] == "01:07:00"
