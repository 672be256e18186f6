"""Two ranks on a CPU thread each, beside PyTorch's DistributedDataParallel. Exits 1 if trawl is slower."""

import signal
import sys
import time
from contextlib import ExitStack
from pathlib import Path

from train_process import Training, peer, worker
from train_speed import KEEP_FREED_MEMORY, MODELS, ONE_THREAD, dataset_of, run_benchmark, warn_of_versions

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "worker"))
from launchers import rank_variables

RANKS = 2
# Shorter steps than train_speed.py's, so that communication is a larger part of them.
SHORTER = {"ResNet-18": {"image_size": 96}, "Transformer": {"sequence_length": 96}, "LSTM": {"batch_size": 8}}


class Job:
    """Ranks that are stopped between their turns."""

    def __init__(self, stack, command, params, environment):
        self.ranks = [
            stack.enter_context(
                Training(command, params, dataset_of(params), **ONE_THREAD, **environment, **own)
            )
            for own in rank_variables(RANKS)
        ]
        # Both sides lay out their buckets anew after the first step.
        for _ in range(3):
            self.next_step()
        self.pause()

    def next_step(self):
        return [rank.next_step() for rank in self.ranks][0]

    def pause(self):
        for rank in self.ranks:
            rank.send(signal.SIGSTOP)
        self.paused_at = time.monotonic()

    def take_turn(self, seconds):
        """The job's samples per second of wall time, over whole steps."""
        pause = time.monotonic() - self.paused_at
        for rank in self.ranks:
            rank.send(signal.SIGCONT)
        # Up to the step that holds the pause.
        while self.next_step()["seconds"] < 0.9 * pause:
            pass
        steps = []
        while sum(step["seconds"] for step in steps) < seconds:
            steps.append(self.next_step())
        self.pause()
        return RANKS * sum(step["samples"] for step in steps) / sum(step["seconds"] for step in steps)


def compare(program, params, rounds, seconds):
    """For trawl, DDP and tuned DDP, the rate in each round."""
    sides = [(worker(program), {}), (peer("ddp"), {}), (peer("tuned-ddp"), KEEP_FREED_MEMORY)]
    with ExitStack() as stack:
        jobs = [Job(stack, command, params, environment) for command, environment in sides]
        warn_of_versions(jobs[0].ranks[0], jobs[1].ranks[0])
        return list(zip(*([job.take_turn(seconds) for job in jobs] for _ in range(rounds)), strict=True))


if __name__ == "__main__":
    models = {name: params | SHORTER[name] for name, params in MODELS.items()}
    run_benchmark(__doc__, compare, models, peers=["DDP", "DDP, tuned"])
