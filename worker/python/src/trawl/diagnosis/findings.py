"""Turns the time that was charged to lines into the share of the step that removing each would save."""

from __future__ import annotations

import os
from collections import defaultdict
from typing import Any

from trawl.diagnosis import causes, source
from trawl.diagnosis.causes import BACKWARD, FORWARD, WAITING
from trawl.diagnosis.charging import Charge
from trawl.diagnosis.sampler import Frame

# The least share that is worth the user's attention. Every program loads data, and does something each epoch.
_LEAST_SHARE = 0.05
_LEAST_SHARES = {
    "other_work": 0.1,
    "slow_transform": 0.1,
    "slow_collate": 0.1,
    "worker_restart": 0.1,
    "padding": 0.2,
    "data_loading": 0.25,
}
_LEAST_ONCE_AN_EPOCH = 0.25
_LEAST_IN_A_PROFILE = 0.01
_MOST_LINES = 20
_LONGEST_SOURCE = 200
# These keep the GPU busy, so its idle time does not limit what removing them saves.
_ON_THE_GPU = (
    "validation",
    "padding",
    "python_loop",
    "anomaly_detection",
    "too_many_threads",
    "data_parallel",
)


class Tally:
    """The time in one stack, or of one charge."""

    def __init__(self) -> None:
        self.seconds = 0.0
        # In the steps that hold an epoch's turn.
        self.at_turns = 0.0
        # The first step in which it was seen, and the latest.
        self.steps: tuple[int, ...] = ()

    def add(self, seconds: float, at_turns: float, steps: tuple[int, ...]) -> None:
        self.seconds += seconds
        self.at_turns += at_turns
        seen = self.steps + steps
        self.steps = (min(seen), max(seen)) if seen else ()

    @property
    def recurs(self) -> bool:
        """What was seen in only one step may happen once in a run. An estimate has no steps."""
        return not self.steps or self.steps[0] != self.steps[1]


class Findings:
    def __init__(self) -> None:
        self.total = 0.0
        self._tallies: defaultdict[Charge, Tally] = defaultdict(Tally)

    def add_sampled(self, charge: Charge, tally: Tally) -> None:
        self.total += tally.seconds
        self._tallies[charge].add(tally.seconds, tally.at_turns, tally.steps)

    def add_estimate(self, charge: Charge, seconds: float) -> None:
        self._tallies[charge].add(seconds, 0, ())

    def _sum(self, *names: str) -> Tally:
        total = Tally()
        for charge, tally in self._tallies.items():
            if charge.cause in names:
                total.add(tally.seconds, tally.at_turns, tally.steps)
        return total

    def share_out_wait(
        self,
        in_workers: list[tuple[Charge, float]],
        workers: int,
        steps: int,
        turns: int,
        loader: Frame | None,
    ) -> None:
        """A worker's line saves its time divided among the workers, and no more than training waited."""
        wait = self._sum(WAITING)
        usual = (wait.seconds - wait.at_turns) / max(1, steps - turns)
        at_restarts = max(0.0, wait.at_turns - usual * turns)
        restarts = self._sum("worker_restart")
        if restarts.seconds:
            self._tallies[Charge("worker_restart", loader)].add(at_restarts, at_restarts, (0, turns - 1))
        waited = wait.seconds - (at_restarts if restarts.seconds else 0)
        groups: defaultdict[Any, float] = defaultdict(float)
        for charge, seconds in in_workers:
            groups[_group_of(charge)] += seconds / workers
        for charge, seconds in in_workers:
            self.add_estimate(charge, seconds / workers * min(1, waited / groups[_group_of(charge)]))
        # The rest went to passing batches between processes, or to workers that could not be sampled.
        self.add_estimate(Charge("data_loading", loader), max(0.0, waited - sum(groups.values())))

    def add_backward_of_loops(self) -> None:
        """A loop's many small operations each have their own in the backward pass, which no stack shows."""
        loops = [
            (each, tally)
            for each, tally in self._tallies.items()
            if each.cause == "python_loop" and each.group
        ]
        forward = self._sum(FORWARD).seconds + sum(tally.seconds for _, tally in loops)
        for _, tally in loops:
            tally.seconds *= 1 + self._sum(BACKWARD).seconds / forward

    def add_padding(self, share: float, line: Frame | None) -> None:
        self.add_estimate(Charge("padding", line), share * self._sum(FORWARD, BACKWARD).seconds)

    def lines(self, gpu_idle: dict[str, float] | None, with_training: bool) -> list[dict[str, Any]]:
        groups: defaultdict[Any, list[tuple[Charge, Tally]]] = defaultdict(list)
        for charge, tally in self._tallies.items():
            if charge.frame is not None and tally.seconds and self.total:
                groups[_group_of(charge)].append((charge, tally))
        lines = []
        for members in groups.values():
            charge, whole = max(members, key=lambda member: member[1].seconds)[0], Tally()
            for _, tally in members:
                whole.add(tally.seconds, tally.at_turns, tally.steps)
            share = min(1.0, whole.seconds / self.total)
            saved = share if gpu_idle is None else self._saved_on_gpu(charge.cause, whole, gpu_idle)
            if charge.cause in causes.FIXES and whole.recurs and saved >= _least_share(charge.cause, whole):
                lines.append(_line(charge, saved, charge.cause, causes.FIXES[charge.cause]))
            elif with_training and share >= _LEAST_IN_A_PROFILE:
                lines.append(_line(charge, share, "training", ""))
        return sorted(lines, key=lambda line: -line["share"])[:_MOST_LINES]

    def _saved_on_gpu(self, cause: str, tally: Tally, gpu_idle: dict[str, float]) -> float:
        """The host's time is saved only as far as the GPU waited for it."""
        share = min(1.0, tally.seconds / self.total)
        if cause == "gpu_sync":
            return gpu_idle["synchronisation"] * tally.seconds / self._sum(cause).seconds
        # The short trace may have missed what happens only now and then.
        is_rare = cause in ("saving", "worker_restart", "recompilation")
        return share if cause in _ON_THE_GPU or is_rare else min(share, gpu_idle["share"])


def _group_of(charge: Charge) -> Any:
    has_group = charge.group is not None and charge.cause != "python_loop"
    return charge.cause, charge.group if has_group else charge.frame and (
        charge.frame.file,
        charge.frame.line,
    )


def _least_share(cause: str, tally: Tally) -> float:
    if cause != "worker_restart" and tally.at_turns > 0.9 * tally.seconds:
        return _LEAST_ONCE_AN_EPOCH
    return _LEAST_SHARES.get(cause, _LEAST_SHARE)


def _line(charge: Charge, share: float, cause: str, fix: str) -> dict[str, Any]:
    assert charge.frame is not None
    return {
        "file": os.path.abspath(charge.frame.file),
        "line": charge.frame.line,
        "source": source.text_of(charge.frame)[:_LONGEST_SOURCE],
        "share": round(share, 4),
        "cause": cause,
        "fix": fix,
    }
