"""Programs with a planted slow-down, and clean ones, which the diagnosis's tests and its benchmark share.

The line to be named ends in `# slow`. With FAULT=0 the program runs without its fault.
"""

from typing import NamedTuple

_TEMPLATE = """\
import gc, logging, os, time
import numpy as np, torch
from torch import nn
from torch.utils.data import DataLoader, Dataset, default_collate
FAULT = os.environ.get("FAULT") != "0"
torch.manual_seed(0)
class Data(Dataset):
    def __init__(self, count):
        self.rows, self.labels = list(torch.randn(count, 256)), [index % 10 for index in range(count)]
    def __len__(self):
        return len(self.rows)
    def __getitem__(self, index):
        row = self.rows[index]
{item}
        return row, self.labels[index]
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(256, 256) for _ in range({depth}))
        self.head = nn.Linear(256, 10)
    def forward(self, rows):
        for layer in self.layers:
            rows = rows + layer(rows).relu() / 8
{forward}
        return self.head(rows)
model = Net()
optimizer = torch.optim.SGD(model.parameters(), lr=0.001)
{setup}
loader = {loader}
step = 0
while True:
    for rows, labels in loader:
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(model(rows), labels)
        loss.backward()
        optimizer.step()
        step += 1
{after}
{epoch}
"""
_INDENTS = {"item": 8, "forward": 8, "setup": 0, "after": 8, "epoch": 4}


def program(loader="DataLoader(Data(6400), batch_size=64)", depth=24, **parts):
    indented = {
        name: "\n".join(" " * width + line for line in parts.get(name, "").splitlines())
        for name, width in _INDENTS.items()
    }
    return _TEMPLATE.format(loader=loader, depth=depth, **indented)


class Planted(NamedTuple):
    cause: str
    source: str

    @property
    def line(self):
        return next(at for at, text in enumerate(self.source.splitlines(), 1) if text.endswith("# slow"))


_VALIDATE = """\
held_out = DataLoader(Data({count}), batch_size=64)
def score():
    model.eval()
    with torch.no_grad():
        right = sum((model(rows).argmax(1) == labels).sum() for rows, labels in held_out)
    model.train()
    return right
"""
_COLLATE = """\
def collate(samples):
    if FAULT:
        samples = [(torch.tensor([round(value, 4) for value in row.tolist()]), label) for row, label in samples]  # slow
    return default_collate(samples)
"""
_PADDED = """\
class Text(nn.Module):
    def __init__(self, body):
        super().__init__()
        self.embed, self.body = nn.Embedding(99, 256, padding_idx=0), body
    def forward(self, tokens):
        return self.body(self.embed(tokens)).mean(1)
model = Text(model)
def collate(samples):
    tokens = torch.randint(1, 99, (len(samples), 8))
    tokens = nn.functional.pad(tokens, (0, 24 * FAULT))  # slow
    return tokens, torch.tensor([label for _, label in samples])
"""
_WORKER = "DataLoader(Data(6400), batch_size=64, num_workers=1, persistent_workers=True)"

PLANTED = {
    "anomaly detection": Planted(
        "anomaly_detection", program(setup="torch.autograd.set_detect_anomaly(FAULT)  # slow")
    ),
    "saving every third step": Planted(
        "saving",
        program(
            after="if FAULT and step % 3 == 0:\n    torch.save([model.state_dict(), torch.zeros(4_000_000)], 'last.pt')  # slow"
        ),
    ),
    "validating every fifth step": Planted(
        "validation",
        program(setup=_VALIDATE.format(count=1280), after="if FAULT and step % 5 == 0:\n    score()  # slow"),
    ),
    "reading values one by one": Planted(
        "gpu_sync",
        program(
            after="if FAULT:\n    seen = [value.item() for value in model.head.weight.grad.flatten().repeat(3)]  # slow"
        ),
    ),
    "logging": Planted(
        "logging",
        program(
            setup="logging.basicConfig(filename='log.txt', level=logging.INFO)",
            after="for name, weight in model.named_parameters() if FAULT else ():\n"
            "    logging.info('%s %s', name, weight.grad.flatten()[:50])  # slow",
        ),
    ),
    "a slow transform": Planted(
        "slow_transform",
        program(item="if FAULT:\n    row = row + float(np.median(np.random.rand(8000)))  # slow"),
    ),
    "slow reads in a worker": Planted(
        "slow_transform", program(_WORKER, item="time.sleep(0.003 * FAULT) if FAULT else None  # slow")
    ),
    "a slow collate function": Planted(
        "slow_collate", program("DataLoader(Data(6400), batch_size=64, collate_fn=collate)", setup=_COLLATE)
    ),
    "a loop over samples": Planted(
        "python_loop",
        program(
            forward="if FAULT:\n    parts = []\n    for index in range(len(rows)):  # slow\n"
            "        row = rows[index]\n        parts.append((row - row.mean()) / row.std())\n"
            "    rows = torch.stack(parts)\nelse:\n    rows = (rows - rows.mean(1, True)) / rows.std(1, keepdim=True)",
            depth=6,
        ),
    ),
    "workers that restart": Planted(
        "worker_restart",
        program("DataLoader(Data(256), batch_size=64, num_workers=2, persistent_workers=not FAULT)  # slow"),
    ),
    "too many threads": Planted(
        "too_many_threads",
        program(setup="torch.set_num_threads(len(os.sched_getaffinity(0)) * (4 if FAULT else 1))  # slow"),
    ),
    "padding": Planted(
        "padding", program("DataLoader(Data(6400), batch_size=16, collate_fn=collate)", 12, setup=_PADDED)
    ),
}

# No rule was written for these.
UNFORESEEN = {
    "a copy of the model": Planted(
        "other_work",
        program(setup="import copy", after="best = copy.deepcopy(model) if FAULT else None  # slow"),
    ),
    "NumPy inside the model": Planted(
        "other_work", program(forward="if FAULT:\n    self.noise = np.sort(np.random.rand(600_000))  # slow")
    ),
}

_BY_HAND = """\
class Plain:
    weights = list(model.parameters())
    def __call__(self, rows):
        for weight in self.weights[:-2:2]:
            rows = rows + torch.relu(rows @ weight) / 8
        return rows @ self.weights[-2].T
model = Plain()
"""
_FROZEN = """\
teacher = Net().requires_grad_(False).eval()
class Both(nn.Module):
    def __init__(self, student):
        super().__init__()
        self.student = student
    def forward(self, rows):
        with torch.no_grad():
            hint = teacher(rows)
        return self.student(rows) + hint
model = Both(model)
"""
CLEAN = {
    "plain, with item() and a rare print": program(
        after="value = loss.item()\nif step % 50 == 0:\n    print(value)"
    ),
    "a transform that a worker hides": program(
        _WORKER, item="time.sleep(0.002) if index % 64 == 0 else None"
    ),
    "validation and a checkpoint each epoch": program(
        "DataLoader(Data(2560), batch_size=64)",
        setup=_VALIDATE.format(count=256),
        epoch="score()\ntorch.save(model.state_dict(), 'last.pt')",
    ),
    "a model with no modules": program(setup=_BY_HAND),
    "a frozen teacher": program(setup=_FROZEN),
}
