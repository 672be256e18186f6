"""How the ranks of a trial meet, stop and fail, and what they report."""

import json
import os

import pytest
from launchers import mpiexec_of, on_ranks, rank_variables
from test_data_parallel import LOSSY_MPI, needs_mpi
from worker_programs import IMAGES, PROGRAMS, Trial, needs_gpu, run_program

MLP = {"model": "mlp", "image_size": 8, "classes": 10, "width": 32, "batch_size": 4, "num_workers": 0}
NEVER = 10**15
ALLREDUCE = {"TRAWL_MODE": "allreduce"}


def trials(folder, params, count=2, steps=6, **environment):
    return on_ranks(
        count,
        lambda rank, variables: Trial(
            folder / str(rank), params, IMAGES, steps=steps, **variables, **environment
        ),
    )


@pytest.mark.parametrize(
    ("changes", "width", "updates", "buckets"),
    [
        ({}, 4, 5, 1),
        ({"bucket_size": 1, "reduction_precision": "bf16"}, 2, 5, 6),
        ({"gradient_accumulation": 2}, 4, 2, 1),
    ],
    ids=["usual", "half-in-small-buckets", "accumulated"],
)
def test_the_profile_counts_each_gradient_once_an_update(tmp_path, changes, width, updates, buckets):
    for trial in trials(tmp_path, MLP | changes):
        provenance = trial.events("start")[0]["provenance"]
        profile = trial.events("communication")[-1]
        (allreduce,) = profile["collectives"]
        assert provenance["backend"] == "gloo"
        assert allreduce["calls"] == updates * buckets
        assert allreduce["bytes"] == updates * width * provenance["model_parameters"]
        assert allreduce["bytes"] == sum(size["bytes"] * size["calls"] for size in allreduce["sizes"])
        assert profile["seconds"] == pytest.approx(sum(size["seconds"] for size in allreduce["sizes"]))
        assert profile["steps"] == updates * changes.get("gradient_accumulation", 1)
        counted = trial.events("step")[-profile["steps"] :]
        waits = sum(step["phases"]["communication"] for step in counted)
        assert profile["exposed_s"] == pytest.approx(waits, abs=1e-7)


def test_ranks_stop_together_though_only_one_sees_the_stop(tmp_path):
    def train(rank, variables):
        return Trial(tmp_path / str(rank), MLP, IMAGES, steps=[NEVER, 37][rank], **variables)

    assert [len(trial.events("step")) for trial in on_ranks(2, train)] == [37, 37]


def test_each_rank_has_its_own_events_and_trace(tmp_path):
    def profile(rank, variables):
        variables |= {"TRAWL_EVENTS": str(tmp_path / "events"), "TRAWL_PROFILE": "{}"}
        return Trial(tmp_path / str(rank), MLP, IMAGES, **variables)

    on_ranks(2, profile)
    for rank, suffix in enumerate(["", ".1"]):
        last = json.loads((tmp_path / f"events{suffix}").read_text().splitlines()[-1])
        assert last["file"] == str(tmp_path / str(rank) / f"trace{suffix}.json")
        assert '"communication"' in (tmp_path / last["file"]).read_text()


def test_a_rank_that_runs_out_of_memory_says_so_and_the_other_does_not_hang(tmp_path):
    def train(rank, variables):
        huge = {"batch_size": 2**20, "prefetch_factor": 1024, "num_workers": 1, "image_size": 2048}
        params = {"model": "resnet18", "width": 2, "image_size": 8} | (huge if rank else {})
        return Trial(tmp_path / str(rank), params, IMAGES, steps=NEVER, **variables)

    assert [trial.error().partition(":")[0] for trial in on_ranks(2, train)] == ["peer_lost", "oom"]


def test_ranks_whose_data_gives_different_models_are_refused(tmp_path):
    def train(rank, variables):
        return Trial(tmp_path / str(rank), MLP | {"classes": 10 + rank}, IMAGES, **variables)

    assert any("the same data set" in trial.error() for trial in on_ranks(2, train))


@pytest.mark.parametrize("mode", ["noop", "infer"])
def test_a_rank_that_does_not_train_waits_for_nobody(tmp_path, mode):
    trial = Trial(tmp_path, MLP, IMAGES, TRAWL_MODE=mode, **rank_variables(2)[1])
    assert len(trial.events("step")) == 2
    assert not trial.events("communication")


@pytest.mark.parametrize(
    ("changes", "variables", "words"),
    [
        ({}, {}, "RANK is not set"),
        ({}, {"RANK": "2"}, "RANK is 2; it must be a whole number from 0 to 1"),
        ({}, {"RANK": "0"}, "MASTER_ADDR and MASTER_PORT"),
        pytest.param({"backend": "mpi"}, {"RANK": "0"}, "but MPI's is 1", marks=needs_mpi),
    ],
)
def test_a_wrong_launch_is_explained(tmp_path, changes, variables, words):
    assert words in Trial(tmp_path, MLP | changes, IMAGES, WORLD_SIZE="2", **variables).error()


def test_bandwidth_is_as_nccl_tests_defines_it(tmp_path):
    size = 1_000_004
    trial, *_ = trials(tmp_path, MLP | {"message_size": size}, count=3, steps=5, **ALLREDUCE)
    (sizes,) = trial.events("communication")[-1]["collectives"][0]["sizes"]
    warm = trial.events("step")[1:]
    assert sizes["bytes"] == size
    assert sizes["calls"] * size == sum(step["samples"] for step in warm)
    algorithm = sizes["calls"] * size / sum(step["seconds"] for step in warm)
    assert trial.metrics() == pytest.approx(
        {"algorithm_bytes_per_s": algorithm, "bus_bytes_per_s": algorithm * 4 / 3}, rel=1e-4
    )


@needs_mpi
def test_wrong_sums_give_no_bandwidth(tmp_path):
    params = MLP | {"backend": "mpi", "message_size": 4096}
    (tmp_path / "stop").write_text("2")
    variables = ALLREDUCE | {"LD_PRELOAD": LOSSY_MPI, "TRAWL_STOP": str(tmp_path / "stop")}
    command = ["trawl-worker", "run", None]
    process = run_program(command, tmp_path, params, IMAGES, "cpu", variables, mpiexec_of(PROGRAMS, 2))
    assert process.returncode != 0
    assert "wrong sums for 1024 of 1024 numbers" in process.stderr
    assert "bytes_per_s" not in process.stdout


@needs_gpu
def test_nccl_on_one_rank_names_its_card_and_times_its_sums(tmp_path):
    for environment in [ALLREDUCE, {}]:
        trial = Trial(tmp_path, MLP | {"backend": "nccl"}, IMAGES, "cuda", steps=6, **environment)
        with os.popen("nvidia-smi -L") as cards:
            assert trial.events("start")[0]["gpu_uuid"] in cards.read()
        assert trial.events("communication")[-1]["steps"] == 5
