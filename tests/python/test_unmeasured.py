"""A real run, which takes the knobs and is otherwise left alone."""

import pytest

EPOCHS = """
import multiprocessing, trawl
for epoch in range(3):
    for (inputs,) in DataLoader(rows(16), batch_size=4):
        print("got", len(inputs), len(multiprocessing.active_children()))
        train(inputs * float("nan"))
        trawl.metric("loss", 1)
    for (inputs,) in DataLoader(rows(3), batch_size=3):
        print("validated", len(inputs), len(multiprocessing.active_children()))
torch.save(model.state_dict(), "model.pt")
print("tracker", os.environ.get("WANDB_MODE"))
"""


def test_knobs_are_set_in_every_epoch_and_nothing_is_stopped_or_turned_off(sweep):
    run = sweep.unmeasured(EPOCHS, knobs={"batch_scale": 2, "num_workers": 1})
    assert (run.said("got"), run.said("validated")) == (["8 1"] * 6, ["3 0"] * 3)
    assert (run.said("tracker"), run.said("trawl:")) == (["None"], [])
    assert sorted(path.name for path in sweep.project.iterdir()) == ["model.pt", "train.py"]


@pytest.mark.parametrize(
    "knobs, cause",
    [
        ({"prefetch_factor": 4}, "needs num_workers above 0"),
        ({"num_workers": -1}, "a whole number from 0"),
        ({"micro_batch_scale": 2}, "only Lightning and"),
        ([], "'knobs' in TRAWL_REPORTER must be an object"),
    ],
)
def test_what_cannot_be_applied_is_said_once_and_training_goes_on(sweep, knobs, cause):
    run = sweep.unmeasured(EPOCHS, knobs=knobs)
    (message,) = run.said("trawl:")
    assert cause in message and run.said("got") == ["4 0"] * 12


def test_workers_that_repeat_each_other_are_taken_away_again(sweep):
    program = """
    class Stream(torch.utils.data.IterableDataset):
        def __iter__(self):
            return iter(rows(80))
    loader = DataLoader(Stream(), batch_size=4)
    for epoch in range(2):
        print("batches", len([train(inputs) for (inputs,) in loader]))
    """
    run = sweep.unmeasured(program, knobs={"num_workers": 2})
    assert "gives the same samples" in run.said("trawl:")[0]
    assert run.said("batches") == ["24", "20"]
