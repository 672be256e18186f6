"""Counting the samples that are trained, by the loaders and the model together."""

import textwrap

import pytest

# Long enough for the reporter to stop watching a model that it has come to trust.
STEPS = 30
PARTS = """
import itertools
from torch.utils.data import BatchSampler, Dataset, SequentialSampler
def stream(size=4, count=4000):
    return (inputs for (inputs,) in DataLoader(rows(count), batch_size=size))
def learn(*losses):
    optimizer.zero_grad()
    sum(loss.mean() for loss in losses).backward()
    optimizer.step()
"""


def run(sweep, program, **options):
    return sweep.torch(PARTS + textwrap.dedent(program), **{"stop": STEPS, **options})


WHOLE_BATCHES = """
class Batches(Dataset):
    def __len__(self):
        return 100
    def __getitem__(self, index):
        return torch.ones(16, 3), torch.ones(16)
sampler = BatchSampler(SequentialSampler(range(1600)), 16, drop_last=True)
for inputs, *_ in {}:
    train(inputs.reshape(-1, 3))
"""


@pytest.mark.parametrize("mode", ["train", "noop", "synthetic"])
@pytest.mark.parametrize(
    "loader, size",
    [
        ("DataLoader(rows(1600), sampler=sampler)", 16),
        ("DataLoader(rows(1600), sampler=sampler, batch_size=None)", 16),
        ("DataLoader(Batches())", 16),
        ("DataLoader(Batches(), batch_size=None)", 16),
        ("DataLoader(Batches(), collate_fn=lambda items: items[0])", 16),
        ("DataLoader(Batches(), batch_size=2)", 32),
    ],
)
def test_a_data_set_may_return_whole_batches(sweep, loader, size, mode):
    for _ in range(1 + (mode == "noop")):
        trial = run(sweep, WHOLE_BATCHES.format(loader), mode=mode)
        assert trial.each("samples") == [size] * STEPS
        assert (trial.start["params"]["batch_size"], trial.start["epoch_samples"]) == (size, 1600)


def test_the_size_of_whole_batches_is_set_only_where_a_sampler_decides_it(sweep):
    sampled = run(
        sweep, WHOLE_BATCHES.format("DataLoader(rows(1600), sampler=sampler)"), knobs={"batch_size": 8}
    )
    assert sampled.each("samples") == [8] * STEPS
    fixed = WHOLE_BATCHES.format("DataLoader(Batches())")
    assert run(sweep, fixed).unsupported_by_loader == {"batch_size": "its data set makes the batches"}
    assert "makes the batches" in run(sweep, fixed, knobs={"batch_scale": 2}).error("unsupported")


LOOPS = {
    "in turn": (
        """
        streams = [stream(4), stream(4, 3000), stream(6)]
        for batches in itertools.cycle(streams):
            train(next(batches))
        """,
        [4, 4, 6],
    ),
    "side by side": ("for a, b in zip(stream(4), stream(6)): learn(model(a), model(b))", [10]),
    "side by side, of one size": ("for a, b in zip(stream(), stream()): learn(model(a), model(b))", [8]),
    "joined, with two views of one": (
        "for a, b in zip(stream(4), stream(6)): learn(model(torch.cat([a, b, b])))",
        [10],
    ),
    "one of two unused": ("for a, b in zip(stream(4), stream(6)): learn(model(a), model(a + 1))", [4]),
    "labelled by a teacher first": (
        """
        labelled, unlabelled = stream(4), stream(6)
        for b in unlabelled:
            with torch.no_grad():
                model(b)
            learn(model(next(labelled)), model(b))
        """,
        [10],
    ),
    "a second loader now and then": (
        """
        extra = stream(6)
        for number, a in enumerate(stream(), 1):
            learn(model(a), *([model(next(extra))] if number % 15 == 0 else []))
        """,
        None,
    ),
    "evaluated under no_grad": (
        """
        batches = stream()
        for number in itertools.count(1):
            train(next(batches))
            with torch.no_grad():
                for _ in range(5 * (number % 12 == 0)):
                    model(next(batches))
        """,
        [4],
    ),
    "evaluated with gradients left on, and two views": (
        """
        batches = stream()
        for number in itertools.count(1):
            inputs = next(batches)
            learn(model(inputs), model(inputs + 1))
            for _ in range(5 * (number % 12 == 0)):
                model(next(batches)).sum().item()
        """,
        [4],
    ),
    "validated at every step": (
        """
        for a, b in zip(stream(), stream()):
            with torch.no_grad():
                model(b)
            train(a)
        """,
        [4],
    ),
    "every other batch dropped": ("for inputs in itertools.islice(stream(), 0, None, 2): train(inputs)", [4]),
    "part of each batch": ("for inputs in stream(8): train(inputs[:5])", [5]),
    "several batches joined": ("for batches in zip(*[stream()] * 3): train(torch.cat(batches))", [12]),
    "losses summed": ("for batches in zip(*[stream()] * 3): learn(*map(model, batches))", [12]),
    "a batch split for accumulation": (
        """
        for inputs in stream(8):
            for part in inputs.chunk(4):
                model(part).sum().backward()
            optimizer.step()
        """,
        [8],
    ),
    "a batch split into steps": ("for inputs in stream(8): [train(part) for part in inputs.chunk(2)]", [4]),
    "fetched for several steps at once": (
        "for batches in zip(*[stream()] * 5): list(map(train, batches))",
        [4],
    ),
    "gradient caching": (
        """
        kept = []
        for inputs in stream():
            with torch.no_grad():
                model(inputs)
            kept.append(inputs)
            if len(kept) == 3:
                while kept:
                    model(kept.pop()).sum().backward()
                optimizer.step()
        """,
        [12],
    ),
    "a GAN": (
        """
        generator = torch.nn.Linear(5, 3)
        second = torch.optim.SGD(generator.parameters(), lr=0.0)
        for real in stream():
            fake = generator(torch.randn(4, 5))
            model(real).mean().backward()
            model(fake.detach()).mean().backward()
            optimizer.step()
            model(fake).mean().backward()
            second.step()
        """,
        [4],
    ),
    "two views in one call": ("for inputs in stream(): train(torch.cat([inputs, inputs + 1]))", [4]),
    "two views stacked by the data set": (
        "for views in DataLoader(torch.ones(400, 2, 3), 4): train(views.flatten(0, 1))",
        [4],
    ),
    "the frames of labelled clips": (
        """
        for clips, labels in DataLoader(TensorDataset(torch.ones(400, 5, 3), torch.ones(400)), 4):
            train(clips.flatten(0, 1))
        """,
        [4],
    ),
    "time first": ("for inputs in DataLoader(torch.ones(400, 7, 3), 4): train(inputs.transpose(0, 1))", [4]),
    "time first, one sample": (
        "for inputs in DataLoader(torch.ones(400, 7, 3)): train(inputs.transpose(0, 1))",
        [1],
    ),
    "graphs": (
        """
        def collate(items):
            return {"nodes": torch.ones(sum(items) % 50 + 5, 3), "edges": torch.ones(2, 99)}
        for graph in DataLoader(range(400), 4, collate_fn=collate):
            train(graph["nodes"])
        """,
        [4],
    ),
    "one graph": (
        """
        for nodes, edges in DataLoader(range(400), collate_fn=lambda _: (torch.ones(37, 3), torch.ones(2, 99))):
            train(nodes)
        """,
        [1],
    ),
    "a list of images": (
        """
        class Detector(torch.nn.Sequential):
            def forward(self, images):
                return {"loss": sum(self[0](image).sum() for image in images)}
        detector = Detector(model)
        for images in DataLoader(range(400), 4, collate_fn=lambda items: [torch.ones(2, 5, 3) for _ in items]):
            learn(detector(images)["loss"])
        """,
        [4],
    ),
    "positions picked by a mask": (
        "for inputs in DataLoader(torch.rand(400, 9, 3), 4): train(inputs[inputs[..., 0] > 0.2])",
        [4],
    ),
    "fetched by a thread": (
        """
        import queue, threading
        ready = queue.Queue(6)
        threading.Thread(target=lambda: [ready.put(inputs) for inputs in stream()], daemon=True).start()
        while True:
            train(ready.get())
        """,
        [4],
    ),
    "accumulated behind a layer that is no module": (
        """
        for batches in zip(*[stream()] * 3):
            for inputs in batches:
                model(inputs * model.weight).sum().backward()
            optimizer.step()
        """,
        [12],
    ),
    "compared with learnt prototypes": (
        """
        prototypes = torch.nn.Parameter(torch.ones(5, 3))
        for inputs in stream(8):
            learn(inputs.mean() * model(prototypes))
        """,
        [8],
    ),
    "a pair of sequences in a list": (
        """
        class Forecaster(torch.nn.Sequential):
            def forward(self, batch):
                return self[0](batch[0])
        forecaster = Forecaster(model)
        for batch in DataLoader(TensorDataset(torch.ones(400, 7, 3), torch.ones(400, 5, 3)), 4):
            learn(forecaster(batch))
        """,
        [4],
    ),
    "called by forward": ("for inputs in stream(): learn(model.forward(inputs))", [4]),
    "checkpointed": (
        """
        from torch.utils.checkpoint import checkpoint
        for number, inputs in enumerate(stream()):
            learn(checkpoint(model, inputs.requires_grad_(), use_reentrant=number % 2 == 0))
        """,
        [4],
    ),
    "scripted": ("scripted = torch.jit.script(model)\nfor inputs in stream(): learn(scripted(inputs))", [4]),
}


@pytest.mark.parametrize("name", LOOPS)
def test_a_step_holds_the_samples_that_were_trained(sweep, name):
    program, cycle = LOOPS[name]
    expected = (cycle or [4] * 14 + [10]) * STEPS
    trial = run(sweep, program)
    assert (trial.each("samples"), trial.events("restart")) == (expected[:STEPS], [])


def test_loaders_in_turn_make_one_epoch(sweep):
    program = """
    loaders = [
        DataLoader(rows(8), 4),
        DataLoader(rows(12), 4),
    ]
    while True:
        for loader in loaders:
            for (inputs,) in loader:
                train(inputs)
    """
    trial = run(sweep, program, stop=11)
    assert (trial.each("epoch"), trial.start["epoch_samples"]) == ([0] * 5 + [1] * 5 + [2], 20)


def test_batches_that_are_skipped_on_resuming_are_not_counted(sweep):
    program = """
    loader = DataLoader(rows(80), 4)
    for epoch in range(9):
        for number, (inputs,) in enumerate(loader):
            if epoch or number >= 15:
                train(inputs)
    """
    trial = run(sweep, program, stop=10)
    assert (trial.each("samples"), trial.start["epoch_samples"]) == ([4] * 10, 80)


def test_a_batch_that_is_fetched_ahead_counts_when_it_is_trained(sweep):
    program = """
    for epoch in range(2):
        for inputs, _ in itertools.pairwise(itertools.chain(stream(4, 82), [None])):
            train(inputs)
    """
    assert run(sweep, program, stop=None).each("samples") == ([4] * 20 + [2]) * 2


@pytest.mark.parametrize(
    "loop, told",
    [
        ("for inputs in stream(): train(torch.cat([inputs, torch.ones(7, 3)]))", "delivered 4"),
        ("for shard in DataLoader(['shard.bin'] * 99): train(torch.ones(11, 3))", "delivered 1"),
    ],
)
def test_counts_that_cannot_be_reconciled_fail_and_the_remedy_works(sweep, loop, told):
    message = run(sweep, loop).error("samples")
    assert told in message and "[11, 3]" in message and "samples_per_step" in message
    assert run(sweep, loop, samples_per_step=11).each("samples") == [11] * STEPS


PROBES = {
    "by loaders": "for inputs in itertools.islice(stream(size, 640), 3): train(inputs)",
    "by loaders that are kept": "kept.append(stream(size, 640)); train(next(kept[-1]))",
    "by made-up batches": "for _ in range(3): train(torch.ones(size, 3))",
    "by many made-up batches": "for _ in range(6): train(torch.ones(size, 3))",
}


@pytest.mark.parametrize("probe", PROBES)
@pytest.mark.parametrize("size", [8, 16])
def test_the_result_describes_the_training_and_not_a_batch_size_finder(sweep, probe, size):
    program = f"""
    kept = []
    for size in (2, 4, 8, 16):
        {PROBES[probe]}
    for inputs in stream({size}, 640):
        train(inputs)
    """
    trial = run(sweep, program, stop=None)
    assert set(trial.each("samples")) == {size} and len(trial.steps) >= 640 / size - 6
    assert (trial.start["params"]["batch_size"], trial.start["epoch_samples"]) == (size, 640)
    assert (set(trial.each("epoch")), trial.unsupported_by_loader) == ({0}, {})
    for mode in ("noop", "synthetic"):
        assert set(run(sweep, program, mode=mode, stop=35).each("samples")) == {size}


def test_the_stop_counts_the_steps_of_probes_too(sweep):
    program = f"for size in (2, 4):\n  {PROBES['by loaders']}"
    trial = run(sweep, program + "\nfor inputs in stream(8): train(inputs)", stop=20)
    assert len(trial.events("step")) == 20 and set(trial.each("samples")) == {8}


COMPILED = {
    "the model": "step = lambda inputs, compiled=torch.compile(net, **options): learn(compiled(inputs))",
    "in place": "net.compile(**options); step = lambda inputs: learn(net(inputs))",
    "a layer": "net[1] = torch.compile(net[1], **options); step = lambda inputs: learn(net(inputs))",
    "the loss": "loss = torch.compile(lambda x: net(x).sum(), **options); step = lambda x: learn(loss(x))",
    "twice": "twice = torch.compile(torch.compile(net.forward, **options), **options); step = lambda x: learn(twice(x))",
    "the step": "step = torch.compile(lambda inputs: learn(net(inputs)), backend=backend)",
}


@pytest.mark.parametrize("part", COMPILED)
@pytest.mark.parametrize("batches", ["stream()", "(torch.ones(4, 3) for _ in range(99))"])
def test_compiled_code_is_counted_and_compiles_as_it_would_alone(sweep, part, batches):
    program = f"""
    graphs = []
    def backend(graph, inputs):
        graphs.append(len(graph.graph.nodes))
        return graph.forward
    class Net(torch.nn.Sequential):
        def forward(self, inputs):
            return self[1](self[0](inputs))
    net, options = Net(torch.nn.Linear(3, 3), model), dict(backend=backend, fullgraph=True)
    {COMPILED[part]}
    for inputs in itertools.islice({batches}, 20):
        step(inputs)
    print("graphs", graphs)
    """
    trial, alone = run(sweep, program), run(sweep, program, env={"TRAWL_PROTOCOL": None})
    assert set(trial.each("samples")) == {4} and len(trial.steps) >= 17
    assert trial.said("graphs") == alone.said("graphs") != ["[]"]
    assert len(trial.output.splitlines()) == len(alone.output.splitlines())


def test_a_watched_model_can_be_copied_and_saved(sweep):
    program = """
    import copy, io
    for inputs in stream():
        try:
            model(torch.ones(2, 9))
        except RuntimeError:
            pass
        train(inputs)
        torch.save(copy.deepcopy(model), io.BytesIO())
        assert not model._forward_hooks
    """
    assert run(sweep, program).each("samples") == [4] * STEPS


LANGUAGE_MODEL = """
from torch.nn.utils.rnn import pad_sequence
class Language(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding, self.head = torch.nn.Embedding(9, 3, padding_idx={padding}), model
    def forward(self, input_ids, attention_mask=None):
        return self.head(self.embedding(input_ids))
language = Language()
texts = [torch.full((length,), 5) for length in (2, 8, 4, 6)] * 99
def collate(items):
    return {batch}
for batch in DataLoader(texts, 4, collate_fn=collate):
    learn(language(**batch))
"""


@pytest.mark.parametrize(
    "batch, padding, share",
    [
        (
            "dict(input_ids=(ids := pad_sequence(items, True, 7)), attention_mask=(ids != 7).long())",
            None,
            0.375,
        ),
        ("dict(input_ids=pad_sequence(items, True, 7))", 7, 0.375),
        ("dict(input_ids=pad_sequence(items))", 0, 0.375),
        ("dict(input_ids=pad_sequence(items, True))", None, 0.375),
        ("dict(input_ids=torch.tensor([[3, 0, 0, 0, 0]] + [[0, 1, 0, 0, 2]] * 3))", None, 0),
        ("dict(input_ids=torch.cat(items)[None])", None, 0),
        ("dict(input_ids=torch.cat(items).view(2, 10))", None, 0),
    ],
    ids=["mask", "padding index", "time first", "zeros", "real zeros", "packed in one row", "packed in two"],
)
def test_a_language_model_gives_its_real_tokens_and_its_padding(sweep, batch, padding, share):
    trial = run(sweep, LANGUAGE_MODEL.format(batch=batch, padding=padding))
    assert trial.each("samples") == [4] * STEPS
    assert trial.metrics == {"tokens_per_sample": 5, "padding_share": share}
