"""trawl's loader beside PyTorch's and beside bare libjpeg-turbo: speed, memory and scaling with threads."""

import argparse
import math
import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from statistics import harmonic_mean
from typing import Any

from loader_contender import Contender

PEER = [sys.executable, "-B", str(Path(__file__).with_name("loader_peer.py"))]
# Enough that the packed file is far larger than the processor's caches.
LEAST_IMAGES = 1000
IMAGES_IN_A_TURN = 128

Rounds = list[dict[str, Any]]


def repeat_by_links(source: Path, folder: Path) -> None:
    files = sorted(path for path in source.resolve().glob("*/*") if path.is_file())
    if not files:
        raise SystemExit(f"{source} has no subfolders of images")
    for copy in range(math.ceil(LEAST_IMAGES / len(files))):
        for path in files[:LEAST_IMAGES]:
            (folder / path.parent.name).mkdir(parents=True, exist_ok=True)
            (folder / path.parent.name / f"{copy}-{path.name}").symlink_to(path)


def take_turns(contenders: dict[str, tuple[Contender, int]], rounds: int) -> dict[str, Rounds]:
    """Short turns in alternating order, so that the machine's other load falls on all alike."""
    results: dict[str, Rounds] = {name: [] for name in contenders}
    for number in range(rounds + 1):
        for name in list(contenders)[:: 1 if number % 2 else -1]:
            contender, images = contenders[name]
            results[name].append(contender.load(images))
    return {name: turns[1:] for name, turns in results.items()}


class Benchmark:
    def __init__(self, options: argparse.Namespace, scratch: Path) -> None:
        self.options = options
        self.folder = {"kind": "image_folder", "path": str(scratch / "images")}
        self.packed = {"kind": "packed", "path": str(scratch / "images.pack")}
        self.trawl = [options.probe, "serve"]
        self.missed = False
        repeat_by_links(options.folder, scratch / "images")
        subprocess.run([options.probe, "pack", self.folder["path"], self.packed["path"]], check=True)

    def start(self, command: list[str], dataset: dict[str, str], workers: int) -> Contender:
        return Contender(
            command, {"dataset": dataset, "workers": workers, "batch_size": self.options.batch_size}
        )

    def judge(self, what: str, ratio: float, least: float = 0, most: float = math.inf) -> None:
        met = least <= ratio <= most
        self.missed |= not met
        print(f"  {what}: {ratio:.2f}; target {least or most}: {'met' if met else 'MISSED'}", flush=True)

    def compare(self, what: str, ours: list[float], theirs: list[float], least: float) -> None:
        """Turns are of equal size, so the harmonic mean of their rates is all the work over all the time."""
        ratios = [one / other for one, other in zip(ours, theirs, strict=True)]
        spread = f"(rounds {min(ratios):.2f} to {max(ratios):.2f})"
        self.judge(f"{what} {spread}", harmonic_mean(ours) / harmonic_mean(theirs), least)

    def speed(self) -> None:
        workers = self.options.workers
        entries = {
            "trawl": (self.trawl, self.folder, 3),
            "libjpeg-turbo": ([self.options.probe, "bare-jpeg"], self.folder, 3),
            "DataLoader, PIL": ([*PEER, "pil"], self.folder, 1),
            "trawl, packed": (self.trawl, self.packed, 12),
            "DataLoader, v2": ([*PEER, "v2"], self.folder, 1),
        }
        with ExitStack() as stack:
            contenders = {
                name: (stack.enter_context(self.start(command, dataset, workers)), turns * IMAGES_IN_A_TURN)
                for name, (command, dataset, turns) in entries.items()
            }
            results = take_turns(contenders, self.options.rounds)
        rates = {name: [turn["per_cpu_second"] for turn in turns] for name, turns in results.items()}
        print(f"\nImages per CPU second, with {workers} workers")
        for name, (contender, _) in contenders.items():
            print(f"  {name:<16} {harmonic_mean(rates[name]):6.0f}   {contender.greeting['about']}")
        for ours, peer, least in (
            ("trawl", "DataLoader, PIL", 2.5),
            ("trawl", "DataLoader, v2", 1.8),
            ("trawl", "libjpeg-turbo", 0.85),
            ("trawl, packed", "DataLoader, PIL", 10),
        ):
            self.compare(f"{ours} / {peer}", rates[ours], rates[peer], least)

    def memory(self) -> None:
        print("\nMemory with a full queue, in MB")
        for workers in self.options.memory_workers:
            with self.start(self.trawl, self.folder, workers) as loader:
                loader.load(LEAST_IMAGES)
                ours = loader.memory() / 1e6
            with self.start([*PEER, "pil"], self.folder, workers) as loader:
                loader.load(2 * workers * self.options.batch_size)
                whole = loader.memory() / 1e6
                added = whole - loader.greeting["memory_before"] / 1e6
            print(
                f"  {workers} workers: trawl {ours:.0f}; DataLoader {added:.0f}, or {whole:.0f} with PyTorch"
            )
            self.judge(f"trawl / DataLoader (with PyTorch, {ours / whole:.2f})", ours / added, most=0.25)

    def scaling(self) -> None:
        cpus = len(os.sched_getaffinity(0))
        print(f"\nImages per second of wall time, on {cpus} CPUs that must otherwise be idle")
        counts = sorted({cpus, *(2**power for power in range(cpus.bit_length()))})
        with ExitStack() as stack:
            contenders = {
                str(count): (stack.enter_context(self.start(self.trawl, self.folder, count)), count * 448)
                for count in counts
            }
            results = take_turns(contenders, self.options.rounds)
        rates = {
            int(count): [turn["images"] / turn["seconds"] for turn in turns]
            for count, turns in results.items()
        }
        for count in counts:
            turns = results[str(count)]
            per_cpu_second = harmonic_mean([turn["per_cpu_second"] for turn in turns])
            # Other programs lower the rate, but not these two.
            busy = sum(sum(turn["phases"]) for turn in turns) / sum(turn["seconds"] for turn in turns) / count
            details = f"{per_cpu_second:.0f} per CPU second, threads had work {busy:.0%} of the time"
            print(f"  {count} threads: {harmonic_mean(rates[count]):.0f} ({details})")
        for count in counts[1:]:
            self.compare(f"{count} threads / linear", rates[count], [count * rate for rate in rates[1]], 0.9)


def main() -> int:
    parts = ["speed", "memory", "scaling"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("probe", help="the path of trawl-loader-probe")
    parser.add_argument("folder", type=Path, help="JPEGs in a subfolder per class")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--workers", type=int, default=2, help="on both sides, for speed")
    parser.add_argument("--memory-workers", type=int, nargs="+", default=[4, 8])
    parser.add_argument("--batch-size", type=int, default=32)
    parser.add_argument("--rounds", type=int, default=12)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        benchmark = Benchmark(options, Path(scratch))
        for part in options.only:
            getattr(benchmark, part)()
    return int(benchmark.missed)


if __name__ == "__main__":
    sys.exit(main())
