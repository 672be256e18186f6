"""Usage: train.py DEVICE FORM [STEPS]. An ordinary training program, which knows nothing of trawl.

With STEPS it prints its rate over that many, by a synchronised stopwatch.
"""

import itertools
import os
import sys
import time

import torch
from torch import nn

device, form = sys.argv[1:3]
steps = int(sys.argv[3]) if sys.argv[3:] else None
width, side, batch_size = (128, 64, 128) if device == "cuda" else (8, 16, 16)
# As many programs do, and a trial must not be harmed by it.
os.environ["TORCHINDUCTOR_CACHE_DIR"] = os.path.abspath("compiled")

layers = [(nn.Conv2d(width if depth else 3, width, 3, padding=1), nn.ReLU()) for depth in range(6)]
model = nn.Sequential(*itertools.chain(*layers), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(width, 10))
model.to("cpu" if form == "forgets_the_gpu" else device)
optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)
pictures = torch.utils.data.TensorDataset(
    torch.rand(batch_size, 3, side, side), torch.arange(batch_size) % 10
)
loader = torch.utils.data.DataLoader(
    pictures, batch_size, sampler=list(range(batch_size)) * 5000, pin_memory=device == "cuda"
)
where = next(model.parameters()).device
if form == "compiled":
    model = torch.compile(model)


def train(images, labels):
    optimizer.zero_grad()
    nn.functional.cross_entropy(model(images), labels).backward()
    optimizer.step()
    if form == "too_large":
        torch.empty(1 << 46, device=device)


def as_graph(batches):
    """Warms up on a side stream, captures a whole step, and gives what replays it."""
    held = [part.to(device) for part in next(batches)]
    side_stream = torch.cuda.Stream()
    side_stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side_stream):
        for _ in range(3):
            train(*held)
    torch.cuda.current_stream().wait_stream(side_stream)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        train(*held)

    def replay(*batch):
        for place, part in zip(held, batch, strict=True):
            place.copy_(part)
        graph.replay()

    return replay


def now():
    if device == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter()


batches = iter(loader)
step = as_graph(batches) if form == "graph" else train
for number, batch in enumerate(batches):
    if steps and number == 20:
        began = now()
    if steps and number == 20 + steps:
        print(batch_size * steps / (now() - began))
        break
    step(*(part.to(where, non_blocking=True) for part in batch))
