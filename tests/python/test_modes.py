"""noop, synthetic, infer and allreduce."""

import pytest

EVALUATION = """
for (inputs,) in DataLoader(rows(70), batch_size=7):
    inputs.mean()
for (inputs,) in DataLoader(rows(40), batch_size=4):
    with torch.no_grad():
        model(inputs)
"""


def test_noop_drains_past_the_last_epoch_and_never_trains_or_returns(sweep):
    program = """
    before = model.weight.clone()
    try:
        for (inputs,) in DataLoader(rows(12), batch_size=4, num_workers=1):
            train(inputs)
        print("validating now")
    finally:
        print("changed", not torch.equal(before, model.weight))
    """
    trial = sweep.torch(program, mode="noop", stop=9)
    assert trial.each("epoch") == [0, 0, 1, 1, 1, 2, 2, 2, 3]
    assert (trial.start["mode"], trial.start["prefetch"], trial.start["epoch_samples"]) == ("noop", 2, 12)
    assert set(trial.each("optimizer_step")) == {None}
    assert (trial.said("changed"), trial.said("validating")) == (["False"], [])


def test_noop_on_an_empty_loader_fails_and_does_not_spin(sweep):
    program = """
    for (inputs,) in DataLoader(rows(3), batch_size=4, drop_last=True):
        train(inputs)
    """
    assert "is empty" in sweep.torch(program, mode="noop", loader="TensorDataset").error("no_steps")


@pytest.mark.parametrize("scale", ["inputs.mul_(0.5)", "inputs.data.mul_(0.5)", "inputs.numpy()[:] *= 0.5"])
def test_synthetic_hands_out_copies_and_reads_no_more_data(sweep, scale):
    program = f"""
    class Labelled(torch.utils.data.Dataset):
        def __len__(self):
            return 8
        def __getitem__(self, index):
            print("read", index)
            return {{"inputs": torch.ones(3), "labels": index, "name": "row"}}
    loader = DataLoader(Labelled(), batch_size=2)
    for epoch in range(100):
        for batch in loader:
            labels, inputs = batch.pop("labels"), batch["inputs"]
            print("batch", labels.tolist(), inputs.sum().item(), batch["name"].pop())
            {scale}
            train(inputs)
    """
    trial = sweep.torch(program, mode="synthetic", stop=10)
    assert trial.said("batch") == ["[0, 1] 6.0 row"] * 10
    assert trial.said("read") == ["0", "1"]
    assert trial.each("epoch") == [0] * 4 + [1] * 4 + [2] * 2
    assert (trial.start["mode"], trial.start["prefetch"]) == ("synthetic", 0)


def test_synthetic_shares_memory_until_the_program_writes_to_it(sweep):
    program = """
    kept = []
    for number, (inputs,) in enumerate(DataLoader(TensorDataset(torch.ones(24, 3)), batch_size=2)):
        kept.append(inputs)
        print("sum", inputs.sum().item())
        if number >= 8:
            inputs.zero_()
        train(inputs)
    print("shared", kept[6].data_ptr() == kept[7].data_ptr())
    """
    trial = sweep.torch(program, mode="synthetic")
    assert (trial.said("sum"), trial.said("shared")) == (["6.0"] * 12, ["True"])


def test_synthetic_ends_the_workers(sweep):
    program = """
    import multiprocessing
    for (inputs,) in DataLoader(rows(40), batch_size=4, num_workers=2):
        print("workers", len(multiprocessing.active_children()))
        train(inputs)
    """
    assert sweep.torch(program, mode="synthetic", stop=3).said("workers") == ["2", "0", "0"]


def test_synthetic_takes_workers_where_the_loader_is_made_anew_in_each_epoch(sweep):
    program = """
    while True:
        for (inputs,) in DataLoader(rows(8), batch_size=4):
            train(inputs)
    """
    trial = sweep.torch(program, mode="synthetic", stop=6, knobs={"num_workers": 1})
    assert (trial.each("samples"), trial.each("epoch")) == ([4] * 6, [0, 0, 1, 1, 2, 2])


SIDE_BY_SIDE = """
class Noisy(TensorDataset):
    def __getitem__(self, index):
        print("read", len(self))
        return super().__getitem__(index)
labelled, unlabelled = DataLoader(Noisy(torch.ones(40, 3)), 2), DataLoader(Noisy(torch.ones(60, 3)), 3)
for (first,), (second,) in zip(labelled, unlabelled):
    train(torch.cat([first, second]))
"""


def test_loaders_side_by_side_are_all_drained_or_all_replayed(sweep):
    for _ in ("first", "after a note could have been left"):
        assert sweep.torch(SIDE_BY_SIDE, mode="noop", stop=5).each("samples") == [5] * 5
    replayed = sweep.torch(SIDE_BY_SIDE, mode="synthetic", stop=5)
    assert (replayed.each("samples"), len(replayed.said("read"))) == ([5] * 5, 5)


def test_synthetic_is_unsupported_for_a_batch_that_cannot_be_copied(sweep):
    program = """
    import threading
    for batch in DataLoader(range(8), batch_size=4, collate_fn=lambda items: threading.Lock()):
        train(torch.ones(3))
    """
    assert "copied" in sweep.torch(program, mode="synthetic").error("unsupported")


def test_infer_measures_the_loader_that_feeds_a_model_without_gradients(sweep):
    trial = sweep.torch(EVALUATION, mode="infer", knobs={"batch_size": 5})
    assert trial.each("samples") == [5] * 8
    assert trial.start["mode"] == "infer"


def test_infer_is_unsupported_for_a_program_that_trains_or_runs_no_model(sweep):
    training = "for (inputs,) in DataLoader(rows(40), batch_size=4): train(inputs)"
    assert "this one trains" in sweep.torch(training, mode="infer").error("unsupported")
    assert "no_grad" in sweep.torch("list(DataLoader(rows(8)))", mode="infer").error("unsupported")


def test_train_points_an_evaluating_program_to_infer(sweep):
    assert "mode: infer" in sweep.torch(EVALUATION).error("no_steps")


OWN_ALLREDUCE = """
import os, trawl
loader = trawl.measure([[1, 2]] * 3)  # For the other modes.
for _ in range(2):
    with open(os.environ["TRAWL_EVENTS"], "a") as events:
        print('{"event": "step", "samples": 1024, "seconds": 1}', file=events)
print("wandb", os.environ["WANDB_MODE"])
"""


def test_allreduce_is_left_to_a_program_that_writes_its_own_events(sweep):
    trial = sweep.python(OWN_ALLREDUCE, mode="allreduce")
    assert (trial.each("samples"), trial.output) == ([1024] * 2, "wandb disabled\n")


def test_allreduce_leaves_the_loaders_as_they_are(sweep):
    program = """
    batches = iter(DataLoader(rows(8), batch_size=2))
    print("loader", type(batches).__module__, len(next(batches)[0]))
    """
    trial = sweep.torch(program, mode="allreduce", knobs={"batch_size": 4})
    assert trial.said("loader") == ["torch.utils.data.dataloader 2"]


@pytest.mark.parametrize(
    "loop",
    [
        "for (inputs,) in DataLoader(rows(400), batch_size=4): train(inputs)",
        "for _ in range(100): train(torch.ones(4, 3))",
        "for batch in trawl.measure([[1, 2]] * 100): pass",
        "trawl.step(1024)",
    ],
)
def test_allreduce_ends_a_program_that_relies_on_the_reporter(sweep, loop):
    trial = sweep.torch(f"import trawl\n{loop}\nprint('ran on')", mode="allreduce")
    assert "writes its own events" in trial.error("unsupported")
    assert (trial.status, trial.events("step"), trial.said("ran")) == (1, [], [])


def test_allreduce_is_unsupported_for_a_program_that_ends_without_reporting(sweep):
    assert "writes its own events" in sweep.torch(EVALUATION, mode="allreduce").error("unsupported")
