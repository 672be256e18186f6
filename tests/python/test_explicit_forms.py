"""trawl.measure, step, phase and metric."""

import pytest

EVERY_FORM = """
import trawl
batches = [[1, 2], [3, 4], [5]]
print("same", trawl.measure(batches) is batches)
for epoch in range(2):
    for batch in trawl.measure(batches):
        with trawl.phase('a "phase"'):
            trawl.metric("total", sum(batch))
        trawl.metric("loss", float("nan"))
"""


def test_they_need_no_pytorch(sweep):
    trial = sweep.python(EVERY_FORM + "import sys; print('torch', 'torch' in sys.modules)")
    assert trial.each("samples") == [2, 2, 1] * 2
    assert trial.each("epoch") == [0, 0, 0, 1, 1, 1]
    assert all(set(step["phases"]) == {"data_wait", 'a "phase"'} for step in trial.steps)
    assert trial.metrics == {"total": 5, "loss": None}
    assert trial.said("torch") == ["False"]


def test_outside_trawl_they_do_nothing(sweep):
    trial = sweep.python(EVERY_FORM + "trawl.step(3)", env={"TRAWL_PROTOCOL": None})
    assert (trial.status, trial.output, trial.events()) == (0, "same True\n", [])


def test_the_measured_loader_keeps_its_length_and_attributes_and_can_be_iterated_again(sweep):
    program = """
    import tqdm, trawl
    data = rows(32)
    loader = trawl.measure(DataLoader(data, batch_size=4))
    print("kept", len(loader), loader.dataset is data, tqdm.tqdm(loader, disable=False, delay=99).total)
    for epoch in range(3):
        print("batches", len([train(inputs) for (inputs,) in loader]))
    """
    for attach in (True, False):
        trial = sweep.torch(program, attach=attach)
        assert (trial.said("kept"), trial.said("batches")) == (["8 True 8"], ["8"] * 3)
        assert trial.each("samples") == [4] * 24


def test_the_measured_loader_takes_knobs_modes_and_its_own_count(sweep):
    program = """
    import trawl
    loader = trawl.measure(DataLoader(rows(8), batch_size=2), samples=lambda batch: batch[0].numel())
    for (inputs,) in loader:
        print("batch", len(inputs))
    """
    trial = sweep.torch(program, mode="noop", stop=5, attach=False, knobs={"batch_scale": 2})
    assert (trial.each("samples"), trial.said("batch")) == ([12] * 5, [])


def test_step_alone_reports_and_stops(sweep):
    program = """
    import trawl
    while True:
        trawl.step(2.5)
    """
    assert sweep.python(program, stop=4).each("samples") == [2.5] * 4
    assert "needs a loader" in sweep.python(program, mode="noop").error("unsupported")


def test_step_counts_while_the_attached_loader_gives_the_wait_and_takes_the_knobs(sweep):
    program = """
    import trawl
    for number, (inputs,) in enumerate(DataLoader(rows(400), batch_size=4), 1):
        model(inputs).sum().backward()
        if number % 2 == 0:
            optimizer.step()
        trawl.step(inputs.numel())
    """
    trial = sweep.torch(program, stop=6, knobs={"batch_size": 5})
    assert trial.each("samples") == [15] * 6
    assert trial.each("optimizer_step")[1:] == [True, False, True, False, True]
    assert all(step["phases"]["data_wait"] > 0 for step in trial.steps)


def test_step_after_the_optimizer_does_not_count_a_step_twice(sweep):
    program = """
    import trawl
    for (inputs,) in DataLoader(rows(20), batch_size=4):
        train(inputs)
        trawl.step(100)
    """
    trial = sweep.torch(program)
    assert trial.each("samples")[1:] == [100] * 4
    assert trial.start["provenance"]["samples_counted"] == "trawl.step"


@pytest.mark.parametrize("samples", ["-1", "float('nan')"])
def test_a_count_that_makes_no_sense_is_refused(sweep, samples):
    trial = sweep.python(f"import trawl; trawl.step({samples})")
    assert trial.status == 1 and "needs the number of samples" in trial.output


def test_a_tensor_metric_keeps_the_value_that_it_had(sweep):
    program = """
    import trawl
    loss = torch.tensor(2.0)
    trawl.step(1)
    trawl.metric("loss", loss)
    loss.zero_()
    """
    assert sweep.torch(program).metrics == {"loss": 2}
