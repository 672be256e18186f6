"""Setting the loader's own values where the command has no placeholder."""

import pytest
from harness import TRANSFORMERS


def program(loader):
    return f"""
    import multiprocessing
    class Fixed:
        batch_size = 4
        def __iter__(self):
            return iter([[0, 1, 2, 3]] * 9)
    survey = DataLoader(rows(30), batch_size=5)
    list(survey)
    loader = {loader}
    validation = DataLoader(rows(6), batch_size=3)
    for epoch in range(100):
        for (inputs,) in loader:
            print("got", len(inputs), len(multiprocessing.active_children()))
            train(inputs)
        print("others", len(next(iter(validation))[0]), survey.batch_size, survey.num_workers)
    """


def test_knobs_reach_the_training_loader_and_no_other(sweep):
    knobs = {"num_workers": 2, "prefetch_factor": 3, "persistent_workers": True, "pin_memory": True}
    trial = sweep.torch(
        program("DataLoader(rows(16), batch_size=4)"), stop=5, knobs={**knobs, "batch_scale": 2}
    )
    # The survey's workers last until the first step shows that it was not training.
    assert trial.said("got")[1:] == ["8 2"] * 4
    assert trial.said("others") == ["3 5 0"] * 2
    assert trial.start["params"] == {**knobs, "batch_size": 8}
    assert (trial.start["prefetch"], trial.each("samples")) == (6, [8] * 5)


def test_workers_can_be_taken_away(sweep):
    loader = "DataLoader(rows(16), 4, num_workers=2, persistent_workers=True, prefetch_factor=4, timeout=99)"
    trial = sweep.torch(program(loader), stop=2, knobs={"num_workers": 0, "batch_size": 2})
    assert trial.said("got") == ["2 0"] * 2


def test_a_loader_made_anew_each_epoch_is_tuned_each_time(sweep):
    source = """
    while True:
        for (inputs,) in DataLoader(rows(16), batch_size=4):
            train(inputs)
    """
    assert sweep.torch(source, stop=6, knobs={"batch_scale": 2}).each("samples") == [8] * 6


@pytest.mark.parametrize(
    "loader, knobs, cause",
    [
        ("DataLoader(rows(16), 4)", {"prefetch_factor": 4}, "needs num_workers above 0"),
        ("DataLoader(rows(16), None)", {"batch_size": 8}, "its data set makes the batches"),
        ("DataLoader(rows(16), batch_sampler=[[0, 1]] * 9)", {"batch_scale": 2}, "has no batch_size"),
        ("DataLoader(rows(16), batch_sampler=ignoring())", {"batch_size": 8}, "gave 4 samples for 8"),
        ("[(torch.ones(4, 3),)] * 9", {"num_workers": 2}, "no DataLoader"),
    ],
)
def test_a_knob_that_cannot_be_set_is_unsupported(sweep, loader, knobs, cause):
    ignoring = "\n    def ignoring(): sampler = Fixed(); sampler.batch_size = 4; return sampler"
    trial = sweep.torch(ignoring + program(loader), stop=5, knobs=knobs, samples_per_step=4)
    assert cause in trial.error("unsupported")
    assert (trial.status, trial.events("step"), trial.events("start")) == (1, [], [])


@pytest.mark.parametrize("loader", ["DataLoader(rows(16), 4)", "[(torch.ones(4, 3),)] * 9"])
@pytest.mark.parametrize(
    "knobs, cause",
    [
        ({"num_workers": -1}, "a whole number from 0, not -1"),
        ({"batch_size": "max"}, 'not "max"'),
        ({"shuffle": True}, "not a knob"),
    ],
)
def test_a_bad_value_fails_the_trial(sweep, loader, knobs, cause):
    trial = sweep.torch(program(loader), stop=5, knobs=knobs)
    assert cause in trial.error("knob")
    assert (trial.status, trial.events("step")) == (1, [])


@pytest.mark.parametrize(
    "loader, unsupported",
    [
        ("DataLoader(rows(16), 4)", {}),
        (
            "DataLoader(rows(16), batch_sampler=[[0, 1]] * 9)",
            {"batch_size": "the batch sampler, a list, has no batch_size"},
        ),
    ],
)
def test_the_first_step_says_which_knobs_cannot_be_set(sweep, loader, unsupported):
    assert sweep.torch(program(loader), stop=2).unsupported_by_loader == unsupported


@pytest.mark.parametrize(
    "loader", ["DataLoader(rows(16), batch_sampler=[[0, 1]] * 9)", "[(torch.ones(2, 3),)] * 9"]
)
def test_a_batch_size_that_the_program_has_already_needs_no_setting(sweep, loader):
    assert sweep.torch(program(loader), stop=3, knobs={"batch_size": 2}).each("samples") == [2] * 3


def test_the_batch_size_is_set_through_a_sampler_that_wraps_another(sweep):
    source = """
    class Repeating:
        def __init__(self, inner):
            self.inner = inner
        def __iter__(self):
            while True:
                yield from self.inner
    batches = torch.utils.data.BatchSampler(range(40), 4, drop_last=True)
    for (inputs,) in DataLoader(rows(40), batch_sampler=Repeating(batches)):
        train(inputs)
    """
    trial = sweep.torch(source, stop=8, knobs={"batch_scale": 2})
    assert (trial.each("samples"), trial.start["params"]["batch_size"]) == ([8] * 8, 8)


def test_a_training_loader_that_opens_later_gets_the_knobs_once_it_has_trained(sweep):
    source = """
    first = DataLoader(rows(16), batch_size=4)
    second = DataLoader(rows(24), batch_size=4)
    while True:
        for loader in (first, second):
            for (inputs,) in loader:
                train(inputs)
    """
    trial = sweep.torch(source, stop=11, knobs={"batch_scale": 2})
    assert trial.each("samples") == [8, 8, 4, 8, 8, 8] + [8] * 5


def test_a_scale_of_one_suits_any_loader(sweep):
    trial = sweep.torch(
        program("DataLoader(rows(16), batch_sampler=Fixed())"), stop=2, knobs={"batch_scale": 1}
    )
    assert trial.each("samples") == [4, 4]


def test_a_stateful_loader_is_tuned_and_keeps_its_state(sweep):
    source = """
    from torchdata.stateful_dataloader import StatefulDataLoader
    loader = StatefulDataLoader(rows(20), batch_size=4)
    for (inputs,) in loader:
        train(inputs)
        print("yielded", loader.state_dict()["_num_yielded"])
    """
    trial = sweep.torch(source, knobs={"batch_size": 8})
    assert (trial.each("samples"), trial.said("yielded")) == ([8, 8, 4], ["1", "2", "3"])


def test_a_loader_that_accelerate_rebuilt_after_a_survey_is_scaled_once(sweep):
    source = """
    import accelerate
    loader = DataLoader(rows(64), batch_size=4)
    list(loader)
    for (inputs,) in accelerate.Accelerator(cpu=True).prepare(loader):
        print("got", len(inputs))
        train(inputs)
    """
    assert sweep.torch(source, preload=TRANSFORMERS, knobs={"batch_scale": 2}).said("got") == ["8"] * 8


def test_workers_are_added_to_a_program_without_a_main_guard_under_a_fork_server(sweep):
    program = """
    torch.multiprocessing.set_start_method("forkserver", force=True)
    for (inputs,) in DataLoader(rows(16), 4):
        train(inputs)
    """
    trial = sweep.torch(program, knobs={"num_workers": 1})
    assert trial.each("samples") == [4] * 4 and trial.start["params"]["num_workers"] == 1
