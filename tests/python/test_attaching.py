"""Finding the training loader of a program with no changed line, and counting its steps."""

import pytest
from harness import PRELUDE

LOOP = """
loader = DataLoader(rows(10), batch_size=4)
for epoch in range(100):
    for (inputs,) in loader:
        train(inputs)
print("finished training")
"""
SURVEY_THEN_TRAIN = """
class Survey(TensorDataset): pass
survey = DataLoader(Survey(torch.ones(70, 3)), batch_size=7)
loader = DataLoader(rows(40), batch_size=4)
mean = sum(inputs.sum() for (inputs,) in survey)
next(iter(survey))
for epoch in range(100):
    for (inputs,) in loader:
        print("forward pass")
        train(inputs)
"""


def test_steps_hold_their_samples_epoch_and_wait(sweep):
    trial = sweep.torch(LOOP, stop=7)
    assert trial.each("samples") == [4, 4, 2, 4, 4, 2, 4]
    assert trial.each("epoch") == [0, 0, 0, 1, 1, 1, 2]
    assert all(0 < step["phases"]["data_wait"] <= step["seconds"] for step in trial.steps)
    assert trial.start["mode"] == "train"
    assert trial.start["epoch_samples"] == 10
    assert trial.start["params"]["batch_size"] == 4
    assert not trial.said("finished")


def test_provenance_names_versions_and_the_loader_but_no_secret(sweep):
    trial = sweep.torch(LOOP, stop=2, unit="rows", env={"WANDB_API_KEY": "do-not-store"})
    facts = trial.start["provenance"]
    assert facts["loader"] == f"TensorDataset at train.py:{len(PRELUDE.splitlines()) + 2}"
    assert (facts["unit"], facts["samples_counted"]) == ("rows", "the batch sampler's indices")
    assert facts["packages"]["torch"] == facts["torch"]
    assert "json" not in facts["packages"]
    assert facts["python"].startswith("3.") and facts["environment"]
    assert (facts["device"], facts["nccl"]) == ("cpu", None)
    assert "do-not-store" not in str(trial.events())


def test_a_pass_that_computes_the_mean_is_not_training(sweep):
    assert sweep.torch(SURVEY_THEN_TRAIN, stop=5).each("samples") == [4] * 5


def test_noop_confirms_the_loader_once_and_later_trials_go_by_the_note(sweep):
    probing, noted = (sweep.torch(SURVEY_THEN_TRAIN, mode="noop", stop=25) for _ in range(2))
    assert probing.each("samples") == noted.each("samples") == [4] * 25
    assert (len(probing.said("forward")), len(noted.said("forward"))) == (1, 0)


@pytest.mark.parametrize("name", ["Second", f"train.py:{len(PRELUDE.splitlines()) + 4}"])
def test_the_sweep_may_name_the_loader(sweep, name):
    program = """
    class Second(TensorDataset): pass
    first = DataLoader(rows(400), batch_size=4)
    second = DataLoader(Second(torch.ones(600, 3)), batch_size=6)
    for (theirs,), (ours,) in zip(second, first):
        train(ours)
    """
    assert sweep.torch(program, stop=3).each("samples") == [4] * 3
    for mode in ("train", "noop"):
        assert sweep.torch(program, mode=mode, stop=3, loader=name).each("samples") == [6] * 3


def test_a_wrong_name_fails_and_lists_the_loaders(sweep):
    message = sweep.torch(SURVEY_THEN_TRAIN, loader="Missing").error("loader")
    assert "'Missing'" in message and "Survey at train.py" in message


def test_validation_through_the_same_line_falls_into_the_turn_of_the_epoch(sweep):
    program = """
    loaders = {phase: DataLoader(rows(12), batch_size=size) for phase, size in [("val", 3), ("train", 4)]}
    for epoch in range(100):
        for phase in loaders:
            for (inputs,) in loaders[phase]:
                train(inputs) if phase == "train" else time.sleep(0.01)
    """
    trial = sweep.torch(program, stop=7)
    assert trial.each("samples") == [4] * 7
    assert trial.each("epoch") == [0, 0, 0, 1, 1, 1, 2]
    turn = trial.steps[3]
    assert turn["seconds"] - turn["phases"]["data_wait"] >= 0.04
    assert sweep.torch(program, mode="noop", stop=4).each("samples") == [4] * 4


def test_no_time_goes_uncounted_across_epochs(sweep):
    trial = sweep.torch("""
        loader = DataLoader(rows(8), batch_size=4)
        moments = []
        for epoch in range(4):
            for (inputs,) in loader:
                train(inputs)
                moments.append(time.perf_counter())
            time.sleep(0.02)
            before_last_step = moments[-2]
        print("between", before_last_step - moments[0])
    """)
    assert sum(trial.each("seconds")[1:]) >= float(trial.said("between")[0]) >= 0.06


def test_the_epoch_length_seen_replaces_the_one_promised(sweep):
    program = """
    loader = DataLoader(rows(400), batch_size=4)
    for epoch in range(100):
        for _, (inputs,) in zip(range(3), loader):
            train(inputs)
    """
    lengths = [event.get("epoch_samples") for event in sweep.torch(program, stop=8).events("start")]
    assert list(filter(None, lengths)) == [400, 12]


def test_a_step_is_a_whole_accumulation_cycle(sweep):
    program = """
    for number, (inputs,) in enumerate(DataLoader(rows(400), batch_size=2), 1):
        model(inputs).sum().backward()
        if number % 4 == 0:
            optimizer.step()
    """
    trial = sweep.torch(program, stop=5)
    assert trial.each("samples") == [8] * 5
    assert trial.each("optimizer_step") == [True] * 5


@pytest.mark.parametrize(
    "loop",
    [
        # Two optimizers, as in a GAN.
        """
        second = torch.optim.Adam(model.parameters())
        for (inputs,) in loader:
            train(inputs)
            second.step()
        """,
        # A step on nothing, to quieten a scheduler.
        """
        optimizer.step()
        for (inputs,) in loader:
            train(inputs)
        """,
        """
        while True:
            train(next(iter(loader))[0])
        """,
        """
        while True:
            for (inputs,) in DataLoader(rows(8), batch_size=4):
                train(inputs)
        """,
        """
        class Wrapping(torch.optim.SGD):
            def step(self):
                optimizer.step()
                super().step()
        outer = Wrapping(model.parameters(), lr=0.1)
        schedule = torch.optim.lr_scheduler.StepLR(outer, 2)
        for (inputs,) in loader:
            model(inputs).sum().backward()
            outer.step()
            schedule.step()
        """,
    ],
    ids=[
        "two optimizers",
        "early step",
        "new iterator each step",
        "new loader each epoch",
        "nested optimizers",
    ],
)
def test_each_batch_is_counted_once(sweep, loop):
    header = "\n        loader = DataLoader(rows(400), batch_size=4)"
    assert sweep.torch(header + loop, stop=6).each("samples") == [4] * 6


def test_a_loader_that_is_read_once_and_cycled_is_still_counted(sweep):
    program = """
    import itertools
    for _, (inputs,) in zip(range(100), itertools.cycle(DataLoader(rows(12), batch_size=4))):
        train(inputs)
    """
    assert sum(sweep.torch(program).each("samples")) == 400


def test_a_prefetching_thread_loses_no_batch(sweep):
    program = """
    from concurrent.futures import ThreadPoolExecutor
    batches = iter(DataLoader(rows(40), batch_size=4))
    with ThreadPoolExecutor(1) as pool:
        while batch := pool.submit(next, batches, None).result():
            train(batch[0])
    """
    assert sweep.torch(program).each("samples") == [4] * 10


def test_weights_updated_by_hand_are_training_too(sweep):
    script = sweep.write(
        "by_hand.py",
        """
        import torch
        weights = torch.ones(3, requires_grad=True)
        for inputs in torch.utils.data.DataLoader(torch.ones(40, 3), batch_size=4):
            (inputs @ weights).sum().backward()
            weights.data -= 0.1 * weights.grad
        """,
    )
    trial = sweep.run([script], preload=["torch"])
    assert trial.each("samples") == [12] + [4] * 7
    assert set(trial.each("optimizer_step")) == {None}


@pytest.mark.parametrize(
    "collate",
    [
        "lambda items: torch.ones(50, len(items))",
        "lambda items: [torch.ones(3, 8, 8) for _ in items]",
        "lambda items: {'nodes': torch.ones(137, 2)}",
        "lambda items: 'text ' * len(items)",
    ],
    ids=["time-major", "detection", "graphs", "text"],
)
@pytest.mark.parametrize("data", ["range(40)", "Stream()"])
def test_the_batch_size_counts_and_not_the_first_dimension(sweep, data, collate):
    program = f"""
    class Stream(torch.utils.data.IterableDataset):
        def __iter__(self):
            return iter(range(40))
    for batch in DataLoader({data}, batch_size=4, collate_fn={collate}):
        train(torch.ones(3))
    """
    assert sweep.torch(program, stop=3).each("samples") == [4] * 3


def test_batches_of_varying_size_are_counted_exactly(sweep):
    program = """
    groups = [[0], [1, 2, 3], [4, 5]]
    loader = DataLoader(rows(6), batch_sampler=groups, num_workers=1, persistent_workers=True)
    for epoch in range(2):
        for (inputs,) in loader:
            train(inputs)
    assert loader.batch_sampler is groups
    """
    assert sweep.torch(program).each("samples") == [1, 3, 2] * 2


def test_the_count_can_be_overridden_and_follows_the_batch_size(sweep):
    trial = sweep.torch(LOOP, stop=2, samples_per_step=512, unit="tokens", knobs={"batch_scale": 0.5})
    assert trial.each("samples") == [256, 256]
    assert trial.start["provenance"]["samples_counted"] == "samples_per_step"


def test_a_batch_that_cannot_be_counted_fails_with_the_remedy(sweep):
    program = """
    for batch in DataLoader([object()] * 9, batch_size=None):
        train(torch.ones(3))
    """
    assert "samples_per_step" in sweep.torch(program).error("samples")


def test_attaching_can_be_turned_off(sweep):
    trial = sweep.torch(LOOP, stop=2, attach=False)
    assert (trial.events(), trial.said("finished")) == ([], ["training"])


def test_measuring_changes_no_result(sweep):
    program = """
    torch.manual_seed(0)
    model.reset_parameters()
    loader = DataLoader(rows(10), batch_size=4, shuffle=True)
    for epoch in range(3):
        batches = iter(loader)
        assert len(batches) == 3
        for (inputs,) in batches:
            train(inputs * torch.rand(1))
    print("weights", model.weight.tolist())
    """
    measured, alone = sweep.torch(program, phases=True), sweep.torch(program, env={"TRAWL_PROTOCOL": None})
    assert len(measured.steps) == 9 and alone.events() == []
    assert measured.said("weights") == alone.said("weights") != []


def test_a_compiled_model_and_optimizer_are_measured_without_recompiling(sweep):
    program = """
    graphs = []
    def backend(graph, inputs):
        graphs.append(graph)
        return graph.forward
    forward, update = torch.compile(model, backend=backend), torch.compile(optimizer.step, backend=backend)
    for (inputs,) in DataLoader(rows(40), batch_size=4):
        forward(inputs).sum().backward()
        update()
        print("graphs", len(graphs))
    """
    trial = sweep.torch(program, phases=True)
    assert trial.each("samples") == [4] * 10
    assert len(set(trial.said("graphs")[1:])) == 1 and int(trial.said("graphs")[0]) >= 2


def test_a_callback_hears_of_the_optimizer_the_model_and_each_step(sweep):
    program = """
    import trawl.boot, trawl.callbacks
    class Listener(trawl.callbacks.Callback):
        def optimizer_found(self, optimizer):
            print("heard", type(optimizer).__name__)
        def model_found(self, model):
            print("heard", type(model).__name__)
            model.double()
        def step_ended(self, number):
            print("heard", number)
    trawl.boot.join_trial().callbacks.append(Listener())
    model = torch.nn.Sequential(torch.nn.Linear(3, 1))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    for (inputs,) in DataLoader(rows(12), batch_size=4):
        torch.nn.MSELoss()(model(inputs.double()), torch.ones(4, 1).double()).backward()
        optimizer.step()
    """
    trial = sweep.torch(program)
    assert (trial.each("samples"), trial.said("heard")) == ([4] * 3, ["SGD", "Sequential", "1", "2", "3"])
