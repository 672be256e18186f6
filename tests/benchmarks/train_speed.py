"""Training steps on one CPU thread, beside the same models in eager PyTorch. Exits 1 if trawl is slower."""

import argparse
import signal
import statistics
import sys
from contextlib import ExitStack

from train_process import Ended, Training, peer, worker

TARGET = 1.0
TEXT = {"classes": 256, "optimizer": "adamw"}
MODELS = {
    "ResNet-18": {
        "model": "resnet18",
        "classes": 1000,
        "image_size": 224,
        "batch_size": 4,
        "channels_last": True,
    },
    "Transformer": TEXT
    | {"model": "gpt", "layers": 6, "width": 384, "heads": 6, "sequence_length": 256, "batch_size": 2},
    "LSTM": TEXT | {"model": "lstm", "layers": 2, "width": 512, "sequence_length": 64, "batch_size": 16},
}
# What the worker sets for itself, and a PyTorch user can set too.
KEEP_FREED_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**40)}
ONE_THREAD = {"OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}


def dataset_of(params):
    return {"kind": "synthetic" if "image_size" in params else "synthetic_text"}


def warn_of_versions(*trainings):
    ours, theirs = (training.provenance["torch"].partition("+")[0] for training in trainings)
    if ours != theirs:
        print(f"warning: LibTorch {ours} and PyTorch {theirs} have different kernels", file=sys.stderr)


def take_turn(training, seconds):
    """Samples per CPU second over whole steps. Between its turns, the process is stopped."""
    start, samples = training.cpu_seconds(), 0
    training.send(signal.SIGCONT)
    while samples == 0 or training.cpu_seconds() - start < seconds:
        samples += training.next_step()["samples"]
    training.send(signal.SIGSTOP)
    return samples / (training.cpu_seconds() - start)


def compare(program, params, rounds, seconds):
    """For trawl, PyTorch and tuned PyTorch, the rate in each round."""
    sides = [(worker(program), {}), (peer("eager"), {}), (peer("eager"), KEEP_FREED_MEMORY)]
    with ExitStack() as stack:
        trainings = []
        for command, environment in sides:
            training = Training(command, params, dataset_of(params), **ONE_THREAD, **environment)
            trainings.append(stack.enter_context(training))
            for _ in range(2):
                take_turn(training, 0)
        warn_of_versions(*trainings[:2])
        return list(
            zip(
                *([take_turn(training, seconds) for training in trainings] for _ in range(rounds)),
                strict=True,
            )
        )


def run_benchmark(description, compare, models, peers):
    """Prints the table, and judges trawl against the first of the two peers."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("worker", help="trawl-worker, built against this Python's PyTorch")
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--seconds", type=float, default=0.7, help="the least length of a turn")
    options = parser.parse_args()
    print(f"| Model | trawl | {peers[0]} | Ratio (range) | {peers[1]} | Ratio (range) |")
    print("|---|---|---|---|---|---|")
    missed = []
    for name, params in models.items():
        try:
            ours, *others = compare(options.worker, params, options.rounds, options.seconds)
        except Ended as error:
            sys.exit(f"{name}: {error}")
        cells = [name, f"{statistics.median(ours):.2f}"]
        ratios = [[mine / other for mine, other in zip(ours, theirs, strict=True)] for theirs in others]
        for theirs, ratio in zip(others, ratios, strict=True):
            cells.append(f"{statistics.median(theirs):.2f}")
            cells.append(f"{statistics.median(ratio):.2f}× ({min(ratio):.2f} to {max(ratio):.2f})")
        print("|", " | ".join(cells), "|", flush=True)
        if statistics.median(ratios[0]) < TARGET:
            missed.append(name)
    if missed:
        sys.exit(f"below the target of {TARGET}×: {', '.join(missed)}")


if __name__ == "__main__":
    run_benchmark(__doc__, compare, MODELS, peers=["PyTorch", "PyTorch, keeping freed memory"])
