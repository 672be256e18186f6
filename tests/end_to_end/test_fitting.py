"""Sweeps are fitted to what their first trial shows, and a wrong trial cannot win."""

import re
import shlex
import sys
import textwrap
import time

import pytest

# Stands in for a program and its reporter. Each test adds the lines that say how it behaves.
PRELUDE = """
import json, os, sys, time
gpu, mode = os.environ["TRAWL_GPU"], os.environ["TRAWL_MODE"]
options = json.loads(os.environ["TRAWL_REPORTER"])
knobs = options["knobs"]
with open("starts", "a") as starts:
    print(gpu, mode, file=starts)
def params():
    return json.load(open(os.environ["TRAWL_PARAMS"]))
def emit(event, **fields):
    with open(os.environ["TRAWL_EVENTS"], "a") as events:
        print(json.dumps({"event": event, **fields}), file=events)
def train(size=10, seconds=0.01, unsupported=None, **used):
    provenance = {} if unsupported is None else {"unsupported": unsupported}
    emit("start", mode=mode, params=used, provenance=provenance)
    for _ in range(20):
        emit("step", samples=size, seconds=seconds * (10 if gpu == "cpu" else 1))
"""
TUNE = [{"name": "start", "baseline": True}, {"name": "tune", "sweep": {"batch_size": [64, 128, 256]}}]
SWITCHES = [
    "precision",
    "compile",
    "channels_last",
    "fused_optimizer",
    "cudnn_benchmark",
    "micro_batch_scale",
]


def write(project, body, stages=None, gpus=("a",), arguments=(), metrics=None, **keys):
    project.write("train.py", PRELUDE + textwrap.dedent(body))
    workload = {"command": [sys.executable, "-S", "train.py", *arguments], "reporter": {"writable": ["."]}}
    site = {"scheduler": "local", "gpus": {gpu: {} for gpu in gpus}}
    workload |= {"metrics": metrics} if metrics else {}
    project.sweep(stages, site, workload=workload, resources={"cpus": 1}, **keys)


def starts(project):
    return (project.folder / "starts").read_text().splitlines()


def column(project, stage, name):
    return [row["params"].get(name) for row in project.rows() if row["stage"] == stage]


def notes(project):
    return " ".join(project.json("advise")["warnings"])


def test_a_measured_program_keeps_its_own_values_whatever_its_text_says(project):
    write(
        project,
        """
        size = round(10 * knobs.get("batch_scale", 1))
        train(size, unsupported={}, batch_size=size, num_workers=knobs.get("num_workers", 0))
        """,
    )
    project.trawl("run", "sweep.yaml")
    assert column(project, "start", "num_workers") == [0]
    assert column(project, "tune", "batch_size") == [5, 10, 20, 40]


def test_a_program_that_reads_its_parameters_gets_the_standard_ones(project):
    write(project, 'train(params()["batch_size"] + 0 * params()["num_workers"])')
    project.trawl("run", "sweep.yaml")
    assert column(project, "start", "batch_size") == [64]
    assert column(project, "tune", "batch_size") == [32, 64, 128, 256]
    assert set(column(project, "tune", "batch_scale")) == {None}
    project.trawl("run", "sweep.yaml", "--set", "stages.tune.sweep.batch_size=[8, 9]")
    assert column(project, "tune", "batch_size") == [8, 9]


def test_reading_other_parameters_does_not_cost_a_program_its_own_batch(project):
    body = """
        params()
        size = round(knobs.get("batch_size", 10) * knobs.get("batch_scale", 1))
        train(size, unsupported={}, batch_size=size)
    """
    write(project, body)
    project.trawl("run", "sweep.yaml")
    assert column(project, "tune", "batch_size") == [5, 10, 20, 40]


@pytest.mark.parametrize(
    ("unsupported", "reason"),
    [
        (
            dict.fromkeys(["noop", "synthetic", "num_workers", "batch_size"], "it has no DataLoader")
            | dict.fromkeys(SWITCHES, "it has no model"),
            "it has no DataLoader",
        ),
        (None, "the program takes no"),
    ],
)
def test_stages_that_cannot_apply_are_skipped_with_a_line_and_no_trial(project, unsupported, reason):
    write(project, f"train(unsupported={unsupported})")
    said = project.trawl("run", "sweep.yaml").stderr
    # The baseline, the ladder's base on each type, and the look for slow lines.
    assert sorted(starts(project)) == ["a train"] * (3 if unsupported else 2) + ["cpu train"]
    for text in (said, project.trawl("status").stdout, notes(project)):
        assert text.count(reason) == 2
    advice = project.json("advise")
    assert advice["request"]["params"] == {}
    assert ("synthetic" in advice["answers"][0]["next_step"]) == (unsupported is None)


def test_no_trial_is_started_with_a_setting_that_is_known_not_to_work(project):
    stages = [{"sweep": {"num_workers": [0, 2, 4]}}, {"mode": "noop"}, {"sweep": {"num_workers": [0, 8]}}]
    write(
        project, 'train(unsupported=dict(noop="no loader", num_workers="it repeats"), num_workers=0)', stages
    )
    project.trawl("run", "sweep.yaml")
    assert project.states() == ["done", "skipped", "skipped", "skipped", "done", "skipped"]
    assert len(starts(project)) == 2
    assert "num_workers cannot be set, because it repeats" in notes(project)


def test_more_workers_are_not_tried_once_fewer_were_declined(project):
    body = 'emit("error", kind="unsupported") if knobs["num_workers"] > 1 else train(unsupported={})'
    write(project, body, [{"sweep": {"num_workers": [2, 4, 1, 8]}}])
    project.trawl("run", "sweep.yaml")
    assert (project.states(), len(starts(project))) == (["skipped", "skipped", "done", "skipped"], 2)


def test_a_program_that_needs_a_gpu_is_tried_once_without_one(project):
    body = """
        if gpu == "cpu":
            raise RuntimeError("No CUDA GPUs are available")
        train(params().get("batch_size", 10))
    """
    write(project, body, [{"mode": "noop", "sweep": {"num_workers": [1, 2]}}, {"gpus": ["cpu", "all"]}])
    project.trawl("run", "sweep.yaml")
    assert project.states() == ["skipped", "skipped", "skipped", "done"]
    assert starts(project) == ["cpu noop", "a train"]
    assert project.json("advise")["answers"][1]["verdict"] == "gpu"


def test_a_program_without_steps_costs_one_trial_and_is_told_the_line_that_mends_it(project):
    body = """
        for step in range(2000):
            print(f"step {step} | loss 0.3 | 1,250.5 img/s")
            time.sleep(0.01)
    """
    stages = [{"gpus": ["a", "b"], "sweep": {"x": [1, 2]}}]
    write(project, body, stages, ["a", "b"], trial_timeout="2s", measure={"max_time": "0.2s"})
    said = project.trawl("run", "sweep.yaml", status=1).stderr
    assert len(starts(project)) == 1
    assert sorted(project.states()) == ["failed"] * 3 + ["timeout"]
    option = re.search(r"--set '.*?'", said.splitlines()[-1])[0]
    assert project.json("run", "sweep.yaml", *shlex.split(option))[0]["samples_per_s"] == pytest.approx(
        1250.5
    )


@pytest.mark.parametrize(("mistake", "tries"), [("import no_such_module", 1), ("1 / 0", 2)])
def test_a_broken_program_stops_the_sweep_and_a_retry_carries_on(project, mistake, tries):
    write(project, mistake, gpus=["a", "b", "c"])
    assert "trawl retry" in project.trawl("run", "sweep.yaml", status=1).stderr
    assert project.states() == ["failed"] * tries
    write(project, 'train(params()["batch_size"])', gpus=["a", "b", "c"])
    project.trawl("retry")
    project.trawl("resume")
    assert set(project.states()) == {"done"} and column(project, "tune", "batch_size")


@pytest.mark.parametrize(("error", "status"), [("CUDA error: no kernel image", 0), ("CUDA out of memory", 1)])
def test_a_baseline_that_fails_on_one_gpu_type_leaves_the_others_to_be_measured(project, error, status):
    body = f"""
        size = params()["batch_size"]
        if gpu == "a" and mode == "train":
            raise RuntimeError("{error}")
        train(size, 0.01 if gpu == "b" else 1)
    """
    write(project, body, gpus=["a", "b"])
    project.trawl("run", "sweep.yaml", status=status)
    assert starts(project).count("a train") == 1
    request = project.json("advise")["request"]
    assert request["gpu"] == "b" and column(project, "tune", "batch_size") == [32, 64, 128, 256]
    assert "The baseline failed on a" in notes(project) and "baseline: true" not in request["text"]


@pytest.mark.parametrize(
    "report",
    [
        'emit("metric", name="loss", value=float("inf"))',
        'print("loss = nan")',
        'emit("error", kind="diverged")',
    ],
)
def test_a_batch_whose_loss_is_not_finite_is_not_advised(project, report):
    body = f"""
        size = params()["batch_size"]
        train(size)
        if size > 128:
            {report}
    """
    write(project, body, TUNE, params={"batch_size": 64}, metrics={"loss": "loss = {}"})
    project.trawl("run", "sweep.yaml")
    assert project.json("advise")["request"]["params"] == {"batch_size": 128}
    assert project.rows()[-1]["flags"] == ["diverged"] and "the loss diverged" in notes(project)


@pytest.mark.parametrize(("used", "advised"), [("64", 64), ("min(asked, 128)", 128), ("asked // 4", 256)])
def test_a_setting_wins_only_if_it_took_effect(project, used, advised):
    # The larger value is always a little faster, as it might be by chance.
    body = f"""
        asked = int(sys.argv[1])
        train(10, 1 / asked, batch_size={used})
    """
    write(project, body, TUNE, arguments=["{{batch_size}}"], params={"batch_size": 64})
    project.trawl("run", "sweep.yaml")
    assert project.json("advise")["request"]["params"] == ({"batch_size": advised} if advised != 64 else {})
    assert max(row["params"]["batch_size"] for row in project.json("best", "--by", "batch_size")) == advised
    assert ("took no effect" in notes(project)) == (advised < 256)


def test_a_stage_in_which_nothing_took_effect_is_passed_over(project):
    stages = [TUNE[0], {"sweep": {"batch_size": [256]}}, {"name": "after"}]
    write(project, "train(batch_size=64)", stages, arguments=["{{batch_size}}"], params={"batch_size": 64})
    project.trawl("run", "sweep.yaml")
    assert column(project, "after", "batch_size") == [64]


def test_a_parameter_that_reached_nothing_is_named_and_not_advised(project):
    stages = [{"sweep": {"batchsize": [1, 2], "lr": [1]}}]
    write(project, "train()", stages, arguments=["{{lr}}"])
    assert project.trawl("plan", "sweep.yaml").stderr == ""
    said = project.trawl("run", "sweep.yaml").stderr
    assert "never received 'batchsize'" in said and "the closest is 'batch_size'" in said
    assert project.json("advise")["request"]["params"] == {"lr": 1}


@pytest.mark.parametrize(
    ("lines", "metrics", "rate", "assumed"),
    [
        ("speed = 10", {}, 640, True),
        ("speed = 10 / (1 + asked / 64)", {}, 512, True),
        ('speed = 10; emit("metric", name="samples_per_step", value=20)', {}, 200, False),
        ('speed = 10; print("batch of 32")', {"batch_size": "batch of {}"}, 320, False),
    ],
)
def test_printed_steps_count_for_the_batch_that_was_seen(project, lines, metrics, rate, assumed):
    body = f"""
        assert options["observe"] and not knobs
        asked = int(sys.argv[1])
        {lines}
        print(f"{{speed}} it/s\\n" * 20)
    """
    metrics = metrics | {"steps_per_s": "{} it/s"}
    write(project, body, TUNE, arguments=["{{batch_size}}"], metrics=metrics, params={"batch_size": 64})
    (best,) = project.json("run", "sweep.yaml")
    assert (best["samples_per_s"], "batch_assumed" in best["flags"]) == (pytest.approx(rate), assumed)


def test_advice_gives_tokens_and_padding(project):
    body = """
        emit("metric", name="tokens_per_sample", value=50)
        emit("metric", name="padding_share", value=0.25)
        train()
    """
    write(project, body, [{}])
    project.trawl("run", "sweep.yaml")
    assert "5,000 tokens a second. Padding takes up 25%" in project.json("advise")["request"]["text"]


@pytest.mark.parametrize("ranks", [1, 2])
def test_slurm_s_variables_give_the_cpus_of_the_trial(project, slurm, ranks):
    stages = [{"sweep": {"resources.cpus": [1, 2]}}]
    project.sweep(stages, slurm.site(), resources={"nodes": ranks})
    project.trawl("run", "sweep.yaml")
    assert len(project.jobs()) == 1 and len(project.runs()) == 2 * ranks
    for run in project.runs():
        seen = run["environment"]
        assert seen["SLURM_CPUS_PER_TASK"] == seen["SLURM_CPUS_ON_NODE"] == seen["TRAWL_CPUS"]


def test_reused_results_are_ranked_with_the_waits_of_their_sweep(project, slurm):
    stages = [{"gpus": ["rtx8000", "a100l"]}, {"name": "tune", "gpus": "recommended"}]
    project.sweep(stages, slurm.site(), work={"samples": 1000})
    # a100l would save 1.25 s of this work, and is busy for much longer than that.
    blocker = slurm.occupy("--gres=gpu:a100l:1")
    project.trawl("submit", "sweep.yaml")
    time.sleep(15)
    slurm.ask("scancel", blocker)
    for command in (["resume"], ["run", "sweep.yaml", "--reuse"]):
        project.trawl(*command)
        assert [row["gpu"] for row in project.rows() if row["stage"] == "tune"] == ["rtx8000"]
    assert all(row["reused_from"] for row in project.rows())
