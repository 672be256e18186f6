"""What protection costs a DataLoader that opens many small files.

The same loader runs under `trawl run` twice at once on one core, with protection and without, so that both meet
the same disturbances. Each counts its samples per CPU second: its own, its workers', and the tracer's.
"""

import argparse
import io
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from reporter_trials import cpu_seconds

TARGET = 0.02
CLASSES, FILES_IN_A_CLASS = 100, 100
# By name: what the data set does with a file, the loader's workers, and whether the trial unpacks the files itself.
LOADERS = {
    "64 px JPEGs": ("decode", 0, False),
    "64 px JPEGs, 2 workers": ("decode", 2, False),
    "64 px JPEGs that the trial unpacked": ("decode", 0, True),
    "open and read, with no decoding": ("read", 0, False),
}


def make_images(folder: Path) -> None:
    import numpy
    from PIL import Image

    pixels = numpy.random.default_rng(0).integers(0, 256, (16, 16, 3), dtype="uint8")
    image = io.BytesIO()
    Image.fromarray(pixels).resize((64, 64)).save(image, "JPEG")
    for label in range(CLASSES):
        (folder / str(label)).mkdir(parents=True)
        for number in range(FILES_IN_A_CLASS):
            (folder / f"{label}/{label}_{number}.jpg").write_bytes(image.getvalue())


def read_bytes(path: str) -> int:
    with open(path, "rb") as file:
        return len(file.read())


def timed_loader(name: str, data: Path, meeting: Path, seconds: float, side: str) -> None:
    import multiprocessing
    import shutil

    import torch
    from torchvision import datasets, transforms

    work, workers, unpacks = LOADERS[name]
    if unpacks:
        data = Path(shutil.copytree(data, "unpacked"))
    keys = {"transform": transforms.ToTensor()} if work == "decode" else {"loader": read_bytes}
    files = datasets.ImageFolder(data, **keys)
    sampler = torch.utils.data.RandomSampler(files, num_samples=10**9)
    batches = iter(torch.utils.data.DataLoader(files, batch_size=128, sampler=sampler, num_workers=workers))
    processes = [os.getpid(), *(child.pid for child in multiprocessing.active_children())]
    processes += [os.getppid()] if side == "protected" else []
    (meeting / f"{side}.ready").touch()
    while len(list(meeting.glob("*.ready"))) < 2:
        time.sleep(0.01)
    # Also the batches that were fetched ahead during that wait.
    for _ in range(12):
        next(batches)
    began, end, count = cpu_seconds(processes), time.monotonic() + seconds, 0
    while time.monotonic() < end:
        next(batches)
        count += 1
    (meeting / side).write_text(str((cpu_seconds(processes) - began) / count / 128))
    with open(os.environ["TRAWL_EVENTS"], "a") as events:
        events.write('{"event": "step", "samples": 1, "seconds": 1}\n' * 3)


def start(
    trawl: str, name: str, data: Path, meeting: Path, seconds: float, side: str
) -> subprocess.Popen[bytes]:
    folder = meeting / f"{side}.project"
    (folder / "tmp").mkdir(parents=True)
    command = [sys.executable, __file__, "--loader", name, str(data), str(meeting), str(seconds), side]
    reporter = {"attach": False, "protect": side == "protected", "writable": [str(meeting / side)]}
    reporter["writable"] += [str(meeting / f"{side}.ready")]
    sweep = {"workload": {"command": command, "reporter": reporter}, "resources": {"cpus": 1}, "stages": [{}]}
    (folder / "sweep.yaml").write_text(json.dumps(sweep | {"trial_timeout": "10m"}))
    # Sweeps with the same TMPDIR would take turns.
    environment = os.environ | {"TMPDIR": str(folder / "tmp"), "OMP_NUM_THREADS": "1"}
    # Otherwise malloc's page faults differ between two runs by far more than protection costs.
    environment |= {"MALLOC_TRIM_THRESHOLD_": "1000000000", "MALLOC_MMAP_THRESHOLD_": "30000000"}
    environment |= {"PYTHONHASHSEED": "0"}
    run = [trawl, "run", "sweep.yaml", "--cluster", "local", "--store", "store"]
    return subprocess.Popen(
        run, cwd=folder, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )


def compare(trawl: str, name: str, data: Path, seconds: float) -> tuple[float, float]:
    """The CPU seconds of a sample, with protection and without."""
    with tempfile.TemporaryDirectory() as folder:
        sides = ("protected", "plain")
        runs = [start(trawl, name, data, Path(folder), seconds, side) for side in sides]
        if any([run.wait() for run in runs]):
            sys.exit(f"a sweep of '{name}' failed")
        protected, plain = (float(Path(folder, side).read_text()) for side in sides)
        return protected, plain


def main() -> None:
    if sys.argv[1:2] == ["--loader"]:
        name, data, meeting, seconds, side = sys.argv[2:]
        return timed_loader(name, Path(data), Path(meeting), float(seconds), side)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trawl", default=str(Path(__file__).resolve().parents[2] / "build/bin/trawl"))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=8)
    parser.add_argument("--only", type=int, choices=range(len(LOADERS)), action="append")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as data:
        make_images(Path(data))
        for name in [list(LOADERS)[number] for number in options.only or range(len(LOADERS))]:
            pairs = [compare(options.trawl, name, Path(data), options.seconds) for _ in range(options.rounds)]
            costs = sorted(protected / plain - 1 for protected, plain in pairs)
            sample = statistics.median(plain for _, plain in pairs)
            print(
                f"{name}: {statistics.median(costs):+.1%} (rounds from {costs[0]:+.1%} to {costs[-1]:+.1%}) "
                f"of {sample * 1e6:.0f} µs a sample; the target is under {TARGET:.0%}",
                flush=True,
            )


if __name__ == "__main__":
    main()
