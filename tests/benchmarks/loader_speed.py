"""Images per CPU second: trawl's loader beside PyTorch's DataLoader with its usual PIL pipeline."""

import argparse
import statistics
import subprocess
import sys
import time
from itertools import islice
from multiprocessing import active_children

import PIL
import torch
import torchvision
from torch.utils.data import DataLoader, RandomSampler
from torchvision import transforms

SIZE = 224
WARM_UP_BATCHES = 10


def cpu_seconds_with_workers() -> float:
    """The CPU time, user and system, of this process and of the DataLoader's workers."""
    # Linux names another process's CPU clock this way; Python lacks clock_getcpuclockid.
    clocks = [(~worker.pid << 3) | 2 for worker in active_children()]
    return time.process_time() + sum(time.clock_gettime(clock) for clock in clocks)


def time_pytorch(options: argparse.Namespace, seed: int) -> float:
    torch.manual_seed(seed)
    pipeline = transforms.Compose(
        [
            transforms.RandomResizedCrop(SIZE),
            transforms.RandomHorizontalFlip(),
            transforms.ToTensor(),
            transforms.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225]),
        ]
    )
    dataset = torchvision.datasets.ImageFolder(options.folder, pipeline)
    # One long epoch, so that the peer pays for no restart and its workers outlive the timed window.
    samples = (WARM_UP_BATCHES + options.batches + 4 * options.workers + 1) * options.batch_size
    loader = DataLoader(
        dataset,
        batch_size=options.batch_size,
        sampler=RandomSampler(dataset, num_samples=samples),
        num_workers=options.workers,
        multiprocessing_context="fork" if options.workers else None,
    )
    batches = iter(loader)
    for _ in islice(batches, WARM_UP_BATCHES):
        pass
    start = cpu_seconds_with_workers()
    for _ in islice(batches, options.batches):
        pass
    return cpu_seconds_with_workers() - start


def time_trawl(options: argparse.Namespace, seed: int) -> float:
    numbers = [SIZE, options.batch_size, options.workers, WARM_UP_BATCHES, options.batches, seed]
    return float(subprocess.check_output([options.probe, "speed", options.folder, *map(str, numbers)]))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("probe", help="the path of trawl-loader-probe")
    parser.add_argument("folder", help="JPEGs in a subfolder per class")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--batch-size", type=int, default=32)
    parser.add_argument("--batches", type=int, default=70, help="timed batches in a round")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--target", type=float, default=2.0, help="exit 1 if the median ratio is lower")
    options = parser.parse_args()

    # With no workers, idle OpenMP threads would spin and be charged to the peer.
    torch.set_num_threads(1)
    print(f"PyTorch {torch.__version__}, torchvision {torchvision.__version__}, Pillow {PIL.__version__}")
    print("round   trawl  DataLoader  ratio   (images per CPU second)")
    images = options.batches * options.batch_size
    rows = []
    for number in range(options.rounds):
        order = (time_trawl, time_pytorch) if number % 2 == 0 else (time_pytorch, time_trawl)
        rates = {measure: images / measure(options, number) for measure in order}
        ours, peer = rates[time_trawl], rates[time_pytorch]
        rows.append((ours, peer, ours / peer))
        print(f"{number + 1:<6} {ours:6.0f} {peer:11.0f} {ours / peer:6.2f}", flush=True)
    ours, peer, ratio = map(statistics.median, zip(*rows, strict=True))
    print(f"median {ours:6.0f} {peer:11.0f} {ratio:6.2f}   (target {options.target})")
    return 0 if ratio >= options.target else 1


if __name__ == "__main__":
    sys.exit(main())
