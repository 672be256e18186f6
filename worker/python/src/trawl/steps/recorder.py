"""Reports each step once it has been counted, and leaves at the last."""

from __future__ import annotations

import enum
from time import perf_counter

from trawl import ranks
from trawl.loaders.loops import Pass
from trawl.loaders.manager import Feed
from trawl.protocol.start_events import Announcer
from trawl.reporter import Participant
from trawl.samples.counts import Tally
from trawl.steps.epochs import Epochs
from trawl.steps.search import Probes
from trawl.timing import clocks

# A first step may be short, or may hold batches that were fetched ahead.
_FIRST_STEPS = 3
_REMEDY = "Set workload.reporter.samples_per_step to the samples in one batch, or call trawl.step(n)"


class Beat(enum.Enum):
    """What ends a step."""

    OPTIMIZER = "an optimizer step"
    BATCH = "a request for the next batch"
    LONE_OPTIMIZER = "an update of the weights, with no loader"
    FED_OPTIMIZER = "an optimizer step, on batches that another rank read"
    PROGRAM = "trawl.step"


class Steps:
    def __init__(self, participant: Participant, feed: Feed) -> None:
        self.beat = Beat.OPTIMIZER
        # Since the last step. None if no optimizer has been seen to.
        self.optimizer_stepped: bool | None = None
        self.last: Tally | None = None
        self._participant = participant
        self._meter = participant.meter
        self._feed = feed
        self._announcer = Announcer(participant.settings, participant.events)
        self._epochs = Epochs(self._announcer.epoch)
        self._probes = Probes()
        self._began = perf_counter()
        # Since the last probe.
        self._count = 0

    def begin_first_step(self, moment: float | None = None) -> None:
        self._began = perf_counter() if moment is None else moment

    def end(self, tally: Tally) -> None:
        participant = self._participant
        if participant.has_refused or (self._count < _FIRST_STEPS and participant.yields_to_program()):
            return
        if tally.problem:
            participant.refuse("samples", f"cannot count the samples: {tally.problem}. {_REMEDY}")
            return
        if not self._probes.are_over and self._follows_probes(tally):
            self._restart()
        for record in tally.passes:
            if not record.has_stepped:
                self._begin_passes(tally)
        if participant.has_refused:
            return
        self.last = tally
        self._count += 1
        self._epochs.samples += tally.samples
        if participant.settings.observe:
            participant.is_waiting = participant.events.is_held
            self._meter.spans = []
            self._feed.ledger.tokens.forget()
            if self._count <= _FIRST_STEPS:
                self._announcer.observed(tally)
            return
        self._write(tally)
        if participant.stop.step is not None and participant.stop.ends_with(self._meter.steps):
            participant.leave(0)

    def recount(self, samples: float) -> None:
        """The program has given the last step's samples in a unit of its own."""
        assert self.last is not None
        self._epochs.samples += samples - self.last.samples

    def announce_provenance(self, method: str) -> None:
        if self._participant.settings.samples_per_step and self.beat not in (
            Beat.PROGRAM,
            Beat.FED_OPTIMIZER,
        ):
            method = "samples_per_step"
        self._announcer.provenance(
            self._epochs.leader,
            unsupported=self._feed.unsupported(),
            samples_counted=method,
            step_ends_at=self.beat.value,
            clock=self._meter.clock.name,
        )

    def _follows_probes(self, tally: Tally) -> bool:
        # Ranks must agree, and with no loader their sizes may differ.
        can_tell = self.beat is Beat.OPTIMIZER or (
            self.beat is Beat.LONE_OPTIMIZER and ranks.count_joined() == 1
        )
        return can_tell and self._probes.precede(tally)

    def _restart(self) -> None:
        if self._meter.steps:
            self._meter.close_window()
            self._participant.events.add("restart")
        self._feed.note_probes(self._probes.signatures)
        self._announcer.forget()
        self._feed.ledger.tokens.forget()
        self._epochs, self._count = Epochs(self._announcer.epoch), 0

    def _begin_passes(self, tally: Tally) -> None:
        new = [record for record in tally.passes if not record.has_stepped]
        if not any(record.trains for record in new):
            self._began = min(record.began for record in new)
        self._feed.join_training(new, tally.batch_size)
        for record in new:
            record.has_stepped = True
        if not self._participant.has_refused:
            # trawl.step counts in a unit of its own, so its epoch is known only once one has passed.
            self._epochs.begin_passes(new, tally, can_promise=self.beat is not Beat.PROGRAM)

    def _write(self, tally: Tally) -> None:
        participant, meter = self._participant, self._meter
        if self._epochs.leader is None and tally.passes:
            self._epochs.begin_passes(tally.passes, tally, can_promise=True)
        labels = f',"epoch":{self._epochs.number}' if self._epochs.leader else ""
        if self.optimizer_stepped is not None and self.beat is not Beat.BATCH:
            labels += ',"optimizer_step":true' if self.optimizer_stepped else ',"optimizer_step":false'
            self.optimizer_stepped = False
        if len(meter.spans) > 1:
            self._feed.fetcher.drop_other_waits(tally)
        if self._count <= _FIRST_STEPS:
            self._announce(tally)
        if not meter.steps:
            clock = clocks.HostClock() if participant.settings.mode == "noop" else clocks.training_clock()
            meter.end_first_step(clock, self._began, tally.samples, labels)
            self.announce_provenance(tally.method)
            participant.start_profile_if_asked()
            meter.open_window()
            participant.is_waiting = True
            return
        meter.end_step(tally.samples, labels)
        if participant.profiler is not None and participant.profiler.step():
            participant.leave(0)

    def _announce(self, tally: Tally) -> None:
        leader: Pass | None = self._epochs.leader
        size = leader.batch_size_seen if leader and len(tally.passes) > 1 else tally.batch_size
        if self._count == 1:
            self._announcer.start(leader, size)
            if self._meter.steps:
                self.announce_provenance(tally.method)
        elif leader is None or leader in tally.passes:
            self._announcer.batch_size(size)
        if self._count == _FIRST_STEPS and len(tally.passes) == 1:
            self._feed.leave_note()
