"""Trains in PyTorch what trawl-worker would, from the same workload and variables, and prints its steps.

Usage: train_peer.py eager|compile|graph|ddp|tuned-ddp WORKLOAD
"""

import itertools
import json
import os
import sys
import time
import warnings
from pathlib import Path

import torch
from torch.utils.data import DataLoader, RandomSampler
from torchvision import datasets, transforms

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "worker"))
from pytorch_models import autocast, loss_of, make_model, make_optimizer


def noise(params, device, layout):
    count, classes = params["batch_size"], params["classes"]
    if "image_size" in params:
        images = torch.randn(count, 3, params["image_size"], params["image_size"])
        return images.to(device, memory_format=layout), torch.randint(classes, (count,), device=device)
    return torch.randint(classes, (2, count, params["sequence_length"]), device=device).unbind()


def photographs(folder, params, device, layout):
    steps = [
        transforms.RandomResizedCrop(params["image_size"]),
        transforms.RandomHorizontalFlip(),
        transforms.ToTensor(),
        transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)),
    ]
    dataset = datasets.ImageFolder(folder, transforms.Compose(steps))
    # One endless epoch, so that the workers never drain.
    sampler = RandomSampler(dataset, replacement=True, num_samples=10**9)
    options = {"num_workers": params["num_workers"], "pin_memory": device == "cuda"}
    for images, labels in DataLoader(dataset, params["batch_size"], sampler=sampler, **options):
        images = images.to(device, non_blocking=True).contiguous(memory_format=layout)
        yield images, labels.to(device, non_blocking=True)


def replayed(step, batch):
    """The whole step as one CUDA graph, on a batch that stays where it is."""
    with torch.cuda.stream(torch.cuda.Stream()):
        for _ in range(3):
            step(*batch)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step(*batch)
    return lambda *_: graph.replay()


def data_parallel(model, tuned):
    torch.distributed.init_process_group("gloo")
    # The worker leaves each rank its own batch statistics too. Older releases lack this option's successor.
    warnings.filterwarnings("ignore", "`broadcast_buffers` is deprecated")
    return torch.nn.parallel.DistributedDataParallel(
        model, broadcast_buffers=False, gradient_as_bucket_view=tuned, static_graph=tuned
    )


def report_steps(step, batches, device, samples):
    """As the worker does, it waits for a GPU one step late."""
    last_end, previous = time.perf_counter(), None
    for batch in batches:
        step(*batch)
        if device == "cuda":
            awaited, previous = previous, torch.cuda.current_stream().record_event()
            if awaited is None:
                continue
            awaited.synchronize()
        now = time.perf_counter()
        print(json.dumps({"event": "step", "samples": samples, "seconds": now - last_end}), flush=True)
        last_end = now


def main(way, workload):
    params = json.loads(Path(os.environ["TRAWL_PARAMS"]).read_text())
    device = "cpu" if os.environ["TRAWL_GPU"] == "cpu" else "cuda"
    folder = json.loads(workload)["dataset"].get("path")
    if folder:
        params["classes"] = len(datasets.folder.find_classes(folder)[0])
    print(json.dumps({"event": "start", "provenance": {"torch": torch.__version__}}), flush=True)
    torch.manual_seed(1)
    torch.backends.cudnn.benchmark = params.get("cudnn_benchmark", False)
    layout = torch.channels_last if params.get("channels_last") else torch.contiguous_format
    model = make_model(params).to(device, memory_format=layout)
    optimizer = make_optimizer(model, params, 0.01 * min(1, params["batch_size"] / 64), fused=True)
    forward = torch.compile(model) if way == "compile" else model
    if way.endswith("ddp"):
        forward = data_parallel(model, tuned=way == "tuned-ddp")

    def step(inputs, targets):
        optimizer.zero_grad()
        with autocast(device, params):
            loss = loss_of(forward(inputs), targets)
        loss.backward()
        optimizer.step()

    if folder:
        return report_steps(step, photographs(folder, params, device, layout), device, params["batch_size"])
    batch = noise(params, device, layout)
    if way == "graph":
        torch.cuda.synchronize()
        step = replayed(step, batch)
    report_steps(step, itertools.repeat(batch), device, params["batch_size"])


if __name__ == "__main__":
    main(*sys.argv[1:])
