"""Trials that must not win: a loss that is not finite, and workers that repeat each other's samples."""

import pytest

LOSS = """
for number, (inputs,) in enumerate(DataLoader(rows(2000), batch_size=4)):
    time.sleep(0.01)
    optimizer.zero_grad()
    (model(inputs).sum() * ({})).backward()
    if model.weight.grad.isfinite().all():
        optimizer.step()
"""


@pytest.mark.parametrize("value", ["nan", "inf"])
def test_a_loss_that_stays_not_finite_ends_the_trial_even_if_no_step_follows(sweep, value):
    trial = sweep.torch(LOSS.format(f"float('{value}') if number > 5 else 1"))
    assert "not finite" in trial.error("diverged")
    assert trial.status == 1


@pytest.mark.parametrize(
    "factor", ["float('inf') if number < 15 else 1", "float('nan') if number % 3 == 0 else 1"]
)
def test_overflows_that_pass_are_normal(sweep, factor):
    assert len(sweep.torch(LOSS.format(factor), stop=30).steps) == 30


def test_a_trial_of_few_steps_is_judged_at_its_end(sweep):
    program = "for (inputs,) in DataLoader(rows(99), 4): train(inputs * float('nan'))"
    assert "not finite" in sweep.torch(program, stop=3).error("diverged")


STREAM = """
import random
from torch.utils.data import IterableDataset, get_worker_info
class Stream(IterableDataset):
    def __iter__(self):
        shard = lambda items: items[get_worker_info().id :: get_worker_info().num_workers]
        row = lambda number: torch.full((3,), number / 1e4)
        return iter({})
for inputs, *_ in DataLoader(Stream(), batch_size=16, num_workers={}):
    train(inputs)
"""
REPEATING = {
    "in order": "((row(n),) for n in range(9999))",
    "shuffled": "((row(n),) for n in random.sample(range(5000), 5000))",
    "augmented": "((torch.randn(3), n % 10) for n in range(9999))",
    "constant": "((row(1),) for n in range(9999))",
    "asks for its number and ignores it": "((row(n),) for n in range(9999) if get_worker_info())",
}
SOUND = {
    "sharded": "((row(n),) for n in shard(range(9999)))",
    "sharded and constant": "((row(1), 0) for n in shard(range(9999)))",
    "random": "((torch.randn(3), 0) for n in range(9999))",
    "random labels": "((torch.randn(3), random.randrange(2)) for n in range(9999))",
    "drawn with replacement": "((row(random.randrange(500)),) for n in range(9999))",
}


@pytest.mark.parametrize("mode, workers", [("train", 2), ("noop", 3)])
@pytest.mark.parametrize("stream", REPEATING)
def test_workers_that_repeat_each_other_are_unsupported(sweep, stream, mode, workers):
    trial = sweep.torch(
        STREAM.format(REPEATING[stream], 0), mode=mode, stop=150, knobs={"num_workers": workers}
    )
    assert f"each of the {workers} workers gives the same samples" in trial.error("unsupported")


@pytest.mark.parametrize("stream", SOUND)
def test_workers_with_samples_of_their_own_are_measured(sweep, stream):
    assert len(sweep.torch(STREAM.format(SOUND[stream], 0), stop=150, knobs={"num_workers": 2}).steps) == 150


def test_the_programs_own_workers_are_its_business_unless_the_sweep_varies_them(sweep):
    program = STREAM.format(REPEATING["in order"], 2)
    assert len(sweep.torch(program, stop=20).steps) == 20
    assert len(sweep.torch(program, stop=20, knobs={"num_workers": 1}).steps) == 20
    assert "the same samples" in sweep.torch(program, stop=20, varies_workers=True).error("unsupported")
