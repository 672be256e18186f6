"""Several ranks train as one would on their batches together."""

import pytest
import torch
from launchers import mpiexec_of, on_ranks
from test_parity import GPT, LSTM, VIT, dataset_for
from worker_programs import IMAGES, PROGRAMS, difference, needs_gpu, probe, read_probed, run_program

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")
STEPS = 5
ROUNDING = 1e-4
LOSSY_MPI = str(PROGRAMS / "liblossy-mpi.so")
needs_mpi = pytest.mark.skipif(not mpiexec_of(PROGRAMS, 1), reason="the worker is built without MPI")
needs_two_gpus = pytest.mark.skipif(torch.cuda.device_count() < 2, reason="there are not two GPUs")


def probe_ranks(folder, params, count=2, device="cpu", steps=STEPS, **environment):
    """What each rank saw, with `batch_size` shared out among them."""
    params = params | {"batch_size": params["batch_size"] // count}
    dataset = dataset_for(params)
    if params.get("backend") != "mpi":
        return on_ranks(
            count,
            lambda rank, variables: probe(folder / str(rank), params, dataset, device, steps, **variables),
        )
    command = ["trawl-train-probe", None, str(steps), "."]
    process = run_program(command, folder, params, dataset, device, environment, mpiexec_of(PROGRAMS, count))
    assert process.returncode == 0, process.stderr
    return [read_probed(folder / str(rank), steps, device) for rank in range(count)]


def probe_alone(folder, params, device="cpu"):
    return probe(folder / "alone", params | {"backend": "auto"}, dataset_for(params), device, STEPS)


def learnt(seen):
    """The weights themselves hardly move in a few steps, and would agree whatever the ranks did."""
    return seen[-1]["weights"] - seen[0]["weights"]


def assert_in_step(ranks):
    for steps in zip(*ranks, strict=True):
        assert all(torch.equal(step["weights"], steps[0]["weights"]) for step in steps)


@pytest.fixture(scope="module")
def gpt_alone(tmp_path_factory):
    return probe_alone(tmp_path_factory.mktemp("gpt"), GPT)


@pytest.mark.parametrize(
    ("params", "count", "device"),
    [
        pytest.param(GPT, 2, "cpu", id="one-bucket"),
        pytest.param(VIT | {"channels_last": True, "bucket_size": 4096}, 2, "cpu", id="many-buckets"),
        pytest.param(
            LSTM | {"batch_size": 9, "gradient_accumulation": 2, "bucket_size": 1, "fused_optimizer": False},
            3,
            "cpu",
            id="three-ranks-accumulate",
        ),
        pytest.param(GPT | {"backend": "mpi", "bucket_size": 4096}, 2, "cpu", id="mpi", marks=needs_mpi),
        pytest.param(GPT | {"backend": "nccl", "bucket_size": 4096}, 1, "cuda", id="nccl-1", marks=needs_gpu),
        pytest.param(GPT | {"bucket_size": 4096}, 2, "cuda", id="nccl-2", marks=needs_two_gpus),
    ],
)
def test_ranks_on_parts_of_a_batch_reach_the_weights_of_one_rank_on_all_of_it(
    tmp_path, params, count, device
):
    alone, ranks = probe_alone(tmp_path, params, device), probe_ranks(tmp_path, params, count, device)
    for whole, *parts in zip(alone, *ranks, strict=True):
        assert torch.equal(whole["inputs"], torch.cat([part["inputs"] for part in parts]))
    assert_in_step(ranks)
    assert torch.equal(ranks[0][0]["weights"], alone[0]["weights"])
    assert difference(learnt(ranks[0]), learnt(alone)) < (ROUNDING if device == "cpu" else 1e-2)


@needs_mpi
def test_they_do_not_when_the_sums_are_lost(tmp_path, gpt_alone):
    first, _ = probe_ranks(tmp_path, GPT | {"backend": "mpi"}, LD_PRELOAD=LOSSY_MPI)
    assert difference(learnt(first), learnt(gpt_alone)) > 1000 * ROUNDING


@pytest.mark.parametrize(("precision", "rounding"), [("bf16", 2**-7), ("fp16", 2**-10)])
@pytest.mark.parametrize("backend", ["gloo", pytest.param("mpi", marks=needs_mpi)])
def test_half_precision_sums_cost_their_rounding_and_no_more(
    tmp_path, gpt_alone, backend, precision, rounding
):
    ranks = probe_ranks(tmp_path, GPT | {"backend": backend, "reduction_precision": precision})
    assert_in_step(ranks)
    assert rounding / 16 < difference(learnt(ranks[0]), learnt(gpt_alone)) < rounding


class Fickle(torch.nn.Module):
    """The data chooses one of two layers, and a third is never used."""

    def __init__(self, gain=1.0):
        super().__init__()
        self.gain = gain
        self.never, self.positive, self.negative = (torch.nn.Linear(3 * 8 * 8, 10) for _ in range(3))

    def forward(self, images):
        pixels = images.flatten(1)
        return self.gain * (self.positive(pixels) if bool(pixels[0, 0] > 0) else self.negative(pixels))


def probe_a_model_each(folder, gains, **params):
    def train(rank, variables):
        sizes = {"model": str(folder / f"{rank}.pt"), "image_size": 8, "classes": 10, "batch_size": 1}
        return probe(folder / str(rank), sizes | params, IMAGES, steps=12, **variables)

    torch.manual_seed(1)
    models = [Fickle(gain) for gain in gains]
    for rank, model in enumerate(models):
        torch.jit.script(model).save(folder / f"{rank}.pt")
    return models, on_ranks(len(models), train)


def test_ranks_start_from_the_first_ones_weights_and_may_use_different_layers(tmp_path):
    models, ranks = probe_a_model_each(tmp_path, [1.0, 1.0], bucket_size=1)
    assert any(one["inputs"][0] * other["inputs"][0] < 0 for one, other in zip(*ranks, strict=True))
    assert torch.equal(ranks[1][0]["weights"], torch.nn.utils.parameters_to_vector(models[0].parameters()))
    assert_in_step(ranks)


def test_all_ranks_skip_an_update_that_overflows_on_one(tmp_path):
    _, ranks = probe_a_model_each(tmp_path, [0.01, 8.0], precision="fp16")
    assert_in_step(ranks)
    assert torch.equal(ranks[0][0]["weights"], ranks[0][1]["weights"])
    assert learnt(ranks[0]).any() and learnt(ranks[0]).isfinite().all()
