"""sweeps/frameworks: its models, and that every framework computes the same training."""

import re

import pytest
from harness import REPORTER, ROOT, TORCH, python_with, rendezvous

EXAMPLE = ROOT / "sweeps/frameworks"
TINY = ["--layers=2", "--width=16", "--experts=4", "--vocabulary=32", "--sequence-length=8", "--lr=0.01"]
FSDP = [*TORCH, "torch.distributed.fsdp"]

FORK_RANKS = """
import os, torch, train_language_model
def work(rank):
    os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank))
    train_language_model.main()
torch.multiprocessing.start_processes(work, nprocs=2, start_method="fork")
"""


def train(sweep, framework, model, *options, **trial):
    """Three epochs of four steps, on two ranks."""
    options = [*TINY, f"--framework={framework}", f"--model={model}", *options]
    options += ["--sequences=32", "--epochs=3", "--batch-size=4"]
    env = {"PYTHONPATH": f"{REPORTER}:{EXAMPLE}", "PYTHONDONTWRITEBYTECODE": 1, "WORLD_SIZE": 2}
    env |= rendezvous()
    launcher = sweep.write("ranks.py", FORK_RANKS)
    if framework == "horovod":
        python = python_with("horovod")
        mpiexec = [python.with_name("mpiexec"), "-n", "2"]
        return sweep.run([*mpiexec, python, EXAMPLE / "train_language_model.py", *options], env=env, **trial)
    if framework.startswith("deepspeed"):
        return sweep.run([python_with("deepspeed"), launcher, *options], env=env, **trial)
    return sweep.run([launcher, *options], preload=FSDP, env=env, **trial)


def losses(trial):
    assert trial.samples_by_rank() == [[4] * 12] * 2
    found = [float(loss) for loss in re.findall(r"epoch \d: loss (\S+)", trial.output)]
    assert len(found) == 3 and found[2] < found[0] - 0.3
    return found


@pytest.mark.parametrize("model", ["dense", "moe"])
@pytest.mark.parametrize("framework", ["fsdp", "horovod", *(f"deepspeed-zero{stage}" for stage in "123")])
def test_it_reaches_the_losses_of_ddp(sweep, framework, model):
    reached = losses(train(sweep, framework, model))
    assert reached == pytest.approx(losses(train(sweep, "ddp", model)), abs=1e-3)


@pytest.mark.parametrize("framework", ["ddp", "fsdp", "horovod", "deepspeed-zero3"])
def test_bf16_is_used_and_every_rank_stops_at_the_step_named(sweep, framework):
    trials = [train(sweep, framework, "moe", f"--precision={kind}", stop=6) for kind in ("fp32", "bf16")]
    assert [trial.samples_by_rank() for trial in trials] == [[[4] * 6] * 2] * 2
    exact, rounded = (float(re.search(r"epoch 0: loss (\S+)", trial.output)[1]) for trial in trials)
    assert 0 < abs(exact - rounded) < 0.05


def test_the_mixture_is_the_gated_sum_of_the_experts_that_have_room(sweep):
    program = """
    import language_model
    torch.manual_seed(0)
    mixture = language_model.Mixture(width=8, experts=4)
    # Alike, so that they crowd the same experts.
    tokens = torch.randn(16, 8) + 2
    gates, choices = mixture.router(tokens).softmax(-1).topk(2)
    expected, room, dropped = torch.zeros(16, 8), [10] * 4, 0
    for choice in range(2):
        for index, token in enumerate(tokens):
            expert = choices[index, choice]
            room[expert] -= 1
            dropped += room[expert] < 0
            if room[expert] >= 0:
                output = torch.nn.functional.gelu(token @ mixture.up[expert]) @ mixture.down[expert]
                expected[index] += gates[index, choice] * output
    torch.testing.assert_close(mixture(tokens.view(2, 8, 8))[0], expected.view(2, 8, 8))
    assert 0 < dropped < 16
    """
    trial = sweep.torch(program, attach=False, env={"PYTHONPATH": f"{REPORTER}:{EXAMPLE}"})
    assert trial.status == 0, trial.output
