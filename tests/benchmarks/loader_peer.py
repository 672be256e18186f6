"""PyTorch's side of loader_benchmark.py. Like `trawl-loader-probe serve`, it loads batches on demand."""

import json
import os
import sys
import warnings
from itertools import islice
from typing import Any

import PIL
import torch
import torchvision
from loader_contender import memory_of
from torch.utils.data import DataLoader, RandomSampler
from torchvision import transforms
from torchvision.datasets import ImageFolder
from torchvision.io import ImageReadMode, decode_image
from torchvision.transforms import v2

SIZE = 224
STATISTICS = ([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])


def with_pil(folder: str) -> ImageFolder:
    steps = [
        transforms.RandomResizedCrop(SIZE),
        transforms.RandomHorizontalFlip(),
        transforms.ToTensor(),
        transforms.Normalize(*STATISTICS, inplace=True),
    ]
    return ImageFolder(folder, transforms.Compose(steps))


def with_v2(folder: str) -> ImageFolder:
    # Resizing bytes, and making floats last, is what torchvision recommends for speed.
    steps = [
        v2.RandomResizedCrop(SIZE, antialias=True),
        v2.RandomHorizontalFlip(),
        v2.ToDtype(torch.float32, scale=True),
        v2.Normalize(*STATISTICS, inplace=True),
    ]
    return ImageFolder(folder, v2.Compose(steps), loader=lambda path: decode_image(path, ImageReadMode.RGB))


def serve(pipeline: str, request: dict[str, Any]) -> None:
    # With no workers, idle OpenMP threads would spin and be charged to PyTorch.
    torch.set_num_threads(1)
    torch.manual_seed(0)
    # Memory is also measured with more workers than CPUs.
    warnings.filterwarnings("ignore", "This DataLoader will create")
    about = f"PyTorch {torch.__version__}, torchvision {torchvision.__version__}, Pillow {PIL.__version__}"
    memory_before = memory_of([os.getpid()])
    dataset = {"pil": with_pil, "v2": with_v2}[pipeline](request["dataset"]["path"])
    loader = DataLoader(
        dataset,
        batch_size=request["batch_size"],
        # One long epoch, so that it pays for no restart.
        sampler=RandomSampler(dataset, num_samples=10**9),
        num_workers=request["workers"],
        multiprocessing_context="fork" if request["workers"] else None,
    )
    batches = iter(loader)
    print(json.dumps({"about": about, "memory_before": memory_before}), flush=True)
    for line in sys.stdin:
        for _batch in islice(batches, int(line)):
            pass
        print("{}", flush=True)


if __name__ == "__main__":
    serve(sys.argv[1], json.loads(sys.argv[2]))
