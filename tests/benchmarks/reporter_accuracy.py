"""The rate that `trawl run` reports for an example, over that of a stopwatch on the same program alone.

The stopwatch reads the clock at the line that ends each epoch, so it covers everything: workers starting,
validation and checkpoints. Runs alternate (alone, trawl, trawl, alone, ...), which cancels a steady drift.
A second stopwatch on each trial itself is free of what differs between runs.
"""

import argparse
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from reporter_trials import environment, run_trial

SWEEPS = Path(__file__).resolve().parents[2] / "sweeps"
TARGET = 0.03
MODEL, SIZE, BATCH, WORKERS, EPOCH_SAMPLES = "shufflenet_v2_x0_5", 32, 16, 1, 576

COMMANDS = {
    "pytorch": [
        str(SWEEPS / "pytorch/train_classifier.py"),
        *(f"--model={MODEL}", f"--image-size={SIZE}", f"--batch-size={BATCH}", f"--workers={WORKERS}"),
        *(f"--images={EPOCH_SAMPLES}", "--epochs=9999"),
    ],
    "lightning": [
        str(SWEEPS / "lightning/train_lightning.py"),
        *(f"model.name={MODEL}", f"datamodule.image_size={SIZE}", f"datamodule.batch_size={BATCH}"),
        *(f"datamodule.num_workers={WORKERS}", "trainer.max_epochs=9999"),
        # A tenth is held out for validation.
        f"datamodule.images={EPOCH_SAMPLES * 10 // 9}",
    ],
}


def stopwatch(command: list[str], folder: Path, seconds: float) -> float:
    """Samples a second over whole epochs, from the end of the first."""
    ends: list[float] = []
    with open(folder / "errors", "w") as errors:
        program = subprocess.Popen(
            command,
            cwd=folder,
            env={**environment(), "TMPDIR": str(folder)},
            stdout=subprocess.PIPE,
            stderr=errors,
            text=True,
            start_new_session=True,
        )
    with program:
        try:
            for line in program.stdout or ():
                if line.startswith("epoch "):
                    ends.append(time.perf_counter())
                    if ends[-1] - ends[0] >= seconds:
                        return EPOCH_SAMPLES * (len(ends) - 1) / (ends[-1] - ends[0])
        finally:
            os.killpg(program.pid, signal.SIGKILL)
    sys.exit(f"the program ended early:\n{(folder / 'errors').read_text()}")


def with_stopwatch(command: list[str], ends: Path) -> list[str]:
    """The command, noting the time of each epoch's end in a file."""
    script = '"$@" | while read -r word _; do [[ $word != epoch ]] || echo "$EPOCHREALTIME" >>"$0"; done'
    return ["bash", "-c", f"LC_ALL=C; {script}", str(ends), *command]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trawl", help="the path of the trawl program")
    parser.add_argument("example", choices=COMMANDS)
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--seconds", type=float, default=35, help="of each stopwatch run; a trial gets half")
    options = parser.parse_args()
    command = [sys.executable, *COMMANDS[options.example]]
    measure = {"min_time": f"{options.seconds / 4}s", "max_time": f"{options.seconds / 2}s"}

    rates: dict[str, list[float]] = {"stopwatch": [], "trawl": []}
    for number in range(options.rounds):
        for kind in sorted(rates, reverse=number % 2 == 1):
            with tempfile.TemporaryDirectory() as folder:
                if kind == "trawl":
                    noted = Path(folder, "ends")
                    row = run_trial(
                        options.trawl, Path(folder), {"command": with_stopwatch(command, noted)}, measure
                    )
                    ends = [float(line) for line in noted.read_text().split()]
                    rate = row["samples_per_s"]
                    same_run = EPOCH_SAMPLES * (len(ends) - 1) / (ends[-1] - ends[0])
                    note = f"{rate / same_run:.3f} of a stopwatch on the same run"
                else:
                    rate, note = stopwatch(command, Path(folder), options.seconds), ""
            rates[kind].append(rate)
            print(f"{kind:<10}{rate:8.1f} samples/s  {note}", flush=True)

    ratio = statistics.fmean(rates["trawl"]) / statistics.fmean(rates["stopwatch"])
    verdict = "within" if abs(ratio - 1) <= TARGET else "outside"
    print(f"{options.example}: trawl / stopwatch = {ratio:.3f}, {verdict} the target of {TARGET:.0%}")
    if options.rounds > 1:
        spread = max(rates["stopwatch"]) / min(rates["stopwatch"]) - 1
        warning = ", so this machine is too noisy to judge" if spread > TARGET else ""
        print(f"the stopwatch's own runs differ by {spread:.1%}{warning}")


if __name__ == "__main__":
    main()
