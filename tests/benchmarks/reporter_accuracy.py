"""The rate that `trawl run` reports for an example, over that of a stopwatch on the same program alone.

The stopwatch reads the clock at the line that ends each epoch, so it covers everything: workers starting,
validation and checkpoints. A shared machine's speed changes by far more than the target, so the two run at
the same time on one core, and are compared over the same interval.
"""

import argparse
import bisect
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


def start_alone(command: list[str], folder: Path) -> subprocess.Popen[bytes]:
    """The time of each epoch's end goes to the file `ends`."""
    script = '"$@" 2>errors | while read -r word _; do [[ $word != epoch ]] || date +%s.%N >>ends; done'
    return subprocess.Popen(
        ["bash", "-c", script, "bash", *command],
        cwd=folder,
        env={**environment(), "TMPDIR": str(folder)},
        start_new_session=True,
    )


def epochs_ended_by(moment: float, program: subprocess.Popen[bytes], folder: Path) -> float:
    """With a share of the epoch that was then running, for whose end this waits."""
    while True:
        ends = [float(line) for line in (folder / "ends").read_text().split()]
        if ends and ends[-1] > moment:
            after = bisect.bisect(ends, moment)
            return after and after + (moment - ends[after - 1]) / (ends[after] - ends[after - 1])
        if program.poll() is not None:
            sys.exit(f"the program ended early:\n{(folder / 'errors').read_text()}")
        time.sleep(0.2)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trawl", help="the path of the trawl program")
    parser.add_argument("example", choices=COMMANDS)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=40, help="of each trial")
    options = parser.parse_args()
    command = [sys.executable, *COMMANDS[options.example]]
    measure = {"min_time": f"{options.seconds}s", "max_time": f"{options.seconds}s"}
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})

    ratios = []
    with tempfile.TemporaryDirectory() as alone, tempfile.TemporaryDirectory() as measured:
        Path(alone, "ends").touch()
        program = start_alone(command, Path(alone))
        try:
            epochs_ended_by(time.time(), program, Path(alone))
            for _ in range(options.rounds):
                row = run_trial(options.trawl, Path(measured), {"command": command}, measure)
                figures = row["measurements"]
                first_step = row["ended"] - figures["wall_s"] + figures["startup_s"]
                begin, end = (
                    first_step + figures["warmup_s"],
                    first_step + figures["first_step_s"] + options.seconds,
                )
                epochs = [epochs_ended_by(moment, program, Path(alone)) for moment in (begin, end)]
                stopwatch = EPOCH_SAMPLES * (epochs[1] - epochs[0]) / (end - begin)
                ratios.append(row["samples_per_s"] / stopwatch)
                print(
                    f"trawl {row['samples_per_s']:.1f} samples/s, stopwatch {stopwatch:.1f}: {ratios[-1]:.3f}",
                    flush=True,
                )
        finally:
            os.killpg(program.pid, signal.SIGKILL)
            program.wait()
    ratio = statistics.fmean(ratios)
    print(f"{options.example}: trawl / stopwatch = {ratio:.3f}; the target is within {TARGET:.0%}")
    return 0 if abs(ratio - 1) <= TARGET else 1


if __name__ == "__main__":
    sys.exit(main())
