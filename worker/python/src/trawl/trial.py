"""Decides where a step ends: batches and optimizer steps come in, and steps go out."""

from __future__ import annotations

import enum
import math
import os
from time import perf_counter
from typing import Any, NoReturn

from trawl import clocks, process
from trawl.announcing import Announcer
from trawl.events import EventWriter
from trawl.feeding import Feed
from trawl.participant import Participant
from trawl.passes import Pass, PassIterator
from trawl.settings import Settings

# Programs take a step or two on made-up data before they train; after this many, they have no loader.
_STEPS_TO_RULE_OUT_A_LOADER = 3
# itertools.cycle reads a loader once. A deep prefetch queue looks the same, but not for this long.
_STEPS_TO_RULE_OUT_A_QUEUE = 64
# A program that writes its own events has shown it by then.
_FIRST_STEPS = 3
_TRAINS_IN_INFER = "infer needs a program that only evaluates, and this one trains"


class Beat(enum.Enum):
    """What ends a step."""

    OPTIMIZER = "an optimizer step"
    BATCH = "a request for the next batch"
    LONE_OPTIMIZER = "an optimizer step, with no loader"
    FED_OPTIMIZER = "an optimizer step, on batches that another rank read"
    PROGRAM = "trawl.step"


class Trial(Participant):
    def __init__(self, settings: Settings, events: EventWriter) -> None:
        super().__init__(settings, events)
        self.feed = Feed(self, self._fetch)
        self.finder, self._fetcher = self.feed.finder, self.feed.fetcher
        self.has_optimizer = False
        self.checkpoint_read = ""

        self._announcer = Announcer(settings, events)
        self._beat = Beat.OPTIMIZER
        self._began = perf_counter()
        self._epoch = 0
        self._epoch_samples = 0.0
        self._step_samples = 0.0
        self._leading_optimizer: int | None = None
        self._steps_without_batch = 0
        self._optimizer_stepped: bool | None = None
        self._optimizer_is_in_graph = False
        self._usual_labels = ""
        os.register_at_fork(after_in_child=self._forked)

    # Loaders

    def take_explicit_loader(self, loader: Any) -> None:
        self.feed.has_explicit_loader = True
        if self._beat is Beat.OPTIMIZER and self._optimizer_stepped is None:
            self._beat = Beat.BATCH
        self.feed.tune(loader)

    def _fetch(self, iterator: PassIterator) -> Any:
        record = iterator.trawl_pass
        if self.silent or self._fetcher.inside_loader:
            return next(iterator.trawl_batches)
        if record.trains and self._beat is Beat.OPTIMIZER and self.exit_status is None:
            return self._fetcher.next_batch(iterator)
        self.leave_if_over()
        if self.finder.chosen is None and self.feed.is_known_to_train(record):
            self._choose(record)
        if self._beat is Beat.BATCH and record.unstepped_batches:
            if record.trains or record.explicit or self.feed.repeats_the_chosen(record):
                self._end_step_of(record)
        return self._fetcher.next_batch(iterator)

    def _choose(self, record: Pass) -> None:
        """The first pass is known to train. In noop this never returns."""
        if self.yields_to_program():
            return
        self._began = record.began
        self.feed.choose(record)
        if self.settings.mode == "noop":
            self._drain(record)

    def _drain(self, record: Pass) -> NoReturn:
        """Never lets the program's loop end, or it would go on to validate and save an untrained model."""
        self._beat = Beat.BATCH
        self.finder.take_batches()
        self._began, self.meter.spans = record.began if not record.batches else perf_counter(), []
        iterator = record.live_iterator()
        while True:
            try:
                while iterator is not None:
                    self._fetcher.next_batch(iterator)
                    self._end_step_of(record)
            except StopIteration:
                pass
            if not record.batches:
                cause = "gave no batch when it was iterated again" if self.meter.steps else "is empty"
                if self.meter.steps > 1:
                    self.leave(0)
                self.fail("no_steps", f"the training loader ({record.describe()}) {cause}")
            # The old workers must be gone before new ones start, as in the program's own loop.
            if iterator is not None:
                iterator.trawl_batches = iter(())
            iterator = self.feed.reopen(record)
            record = iterator.trawl_pass

    # What the program does between batches

    def optimizer_made(self) -> None:
        if not self.has_optimizer and not self.meter.steps:
            self._began = perf_counter()
        self.has_optimizer = True

    def optimizer_may_step(self, optimizer: object) -> bool:
        """Called before each step of an optimizer. In noop none is applied."""
        if self.silent or not (self.settings.attach or self.feed.has_explicit_loader):
            return True
        self.leave_if_over()
        if self.settings.mode == "infer" and not self.yields_to_program():
            self.fail("unsupported", _TRAINS_IN_INFER)
        if self.settings.mode != "noop":
            return True
        self._look_for_loader(optimizer)
        return self.silent

    def optimizer_stepped(self, optimizer: object) -> None:
        if self.silent or self._end_usual_step(optimizer):
            return
        self.leave_if_over()
        self._optimizer_stepped = True
        if self._beat is Beat.PROGRAM or not (self.settings.attach or self.feed.has_explicit_loader):
            return
        if clocks.is_capturing_a_graph():
            # Its replays will step the optimizer unseen.
            self._optimizer_is_in_graph, self._optimizer_stepped = True, None
            self._beat = Beat.BATCH
            return
        if self._beat is Beat.BATCH and not self._optimizer_is_in_graph:
            self._beat = Beat.OPTIMIZER
        if self._beat in (Beat.LONE_OPTIMIZER, Beat.FED_OPTIMIZER):
            if id(optimizer) == self._leading_optimizer:
                self._end_step(self._step_samples, batches=1)
        elif self._beat is Beat.OPTIMIZER:
            self._end_accumulation(optimizer)

    def _end_usual_step(self, optimizer: object) -> bool:
        """The short way through a step that is like the one before. Each call costs microseconds when cold."""
        meter = self.meter
        if not self._usual_labels or self._beat is not Beat.OPTIMIZER or self.stop.step is not None:
            return False
        if len(meter.spans) != 1 or id(optimizer) != self._leading_optimizer or self.exit_status is not None:
            return False
        samples = None if clocks.is_capturing_a_graph() else self.finder.take_usual_step()
        if samples is None:
            return False
        self._step_samples, self._steps_without_batch = samples, 0
        self._epoch_samples += samples
        meter.end_step(samples, self._usual_labels)
        if self.stop.step is not None and self.stop.ends_with(meter.steps):
            self.leave(0)
        return True

    def _end_accumulation(self, optimizer: object) -> None:
        chosen = self.finder.chosen
        record = (
            self._look_for_loader(optimizer) if chosen is None else self.finder.candidate(live_only=False)
        )
        if self.silent:
            return
        if record is not None:
            self._leading_optimizer, self._steps_without_batch = id(optimizer), 0
            self._end_step_of(record)
        elif chosen is None:
            if self._beat is not Beat.OPTIMIZER:
                self._end_step(self._step_samples * self._steps_without_batch, self._steps_without_batch)
        elif chosen.exhausted and id(optimizer) == self._leading_optimizer:
            self._steps_without_batch += 1
            if self._steps_without_batch == _STEPS_TO_RULE_OUT_A_QUEUE:
                self._beat = Beat.LONE_OPTIMIZER
                self._end_step(self._step_samples * self._steps_without_batch, self._steps_without_batch)

    def _look_for_loader(self, optimizer: object) -> Pass | None:
        # A pass that has ended was a survey or a peek, unless steps came before it too.
        record = self.finder.candidate(live_only=self._leading_optimizer is None)
        if record is not None:
            self._choose(record)
            return record
        self.finder.take_batches()
        self._leading_optimizer = self._leading_optimizer or id(optimizer)
        self._steps_without_batch += id(optimizer) == self._leading_optimizer
        if self.feed.comes_from_another_rank() and not self.yields_to_program():
            if self.settings.mode == "noop":
                self.fail("unsupported", "noop needs each rank to read its own batches, and this one is fed")
            self._beat = Beat.FED_OPTIMIZER
        elif self._steps_without_batch >= _STEPS_TO_RULE_OUT_A_LOADER and not self.yields_to_program():
            if self.feed.has_explicit_loader:
                return None  # An earlier phase of the training; the measured loader is still to come.
            self.feed.go_without_loader()
            self._step_samples = self.settings.samples_per_step or self.settings.batch_size_parameter() or 0
            if not self._step_samples:
                self.fail(
                    "samples",
                    "the program trains without a loader, so the size of a step is unknown. Set "
                    "workload.reporter.samples_per_step or a batch_size parameter, or call trawl.step(n)",
                )
            self._beat = Beat.LONE_OPTIMIZER
        return None

    def backward_ended(self) -> None:
        """A program that updates its weights by hand has only its backward passes to show that it trains."""
        if self.silent or self.has_optimizer or self.finder.chosen or self._beat is not Beat.OPTIMIZER:
            return
        record = self.finder.candidate(live_only=True)
        if record is not None and record.batches >= _STEPS_TO_RULE_OUT_A_LOADER:
            if self.settings.mode == "infer":
                self.fail("unsupported", _TRAINS_IN_INFER)
            self._beat = Beat.BATCH
            self._choose(record)

    def model_ran_without_gradients(self) -> None:
        """What confirms a loader in the infer mode."""
        if self.silent or self._fetcher.inside_loader or self.finder.chosen:
            return
        record = self.finder.candidate(live_only=True)
        if record is not None:
            if self._beat is Beat.OPTIMIZER:
                self._beat = Beat.BATCH
            self._choose(record)

    def explicit_step(self, samples: float) -> None:
        if not 0 <= samples < math.inf:
            raise ValueError(f"trawl.step needs the number of samples in the step, not {samples}")
        if self.silent or process.is_loader_worker():
            return
        self.leave_if_over()
        taking_over, self._beat = self._beat is not Beat.PROGRAM, Beat.PROGRAM
        record = self.finder.candidate(live_only=self.finder.chosen is None)
        if taking_over and self.meter.steps:
            # The optimizer has just ended this step, and counted it in the loader's unit.
            self._announce_provenance()
            if record is None:
                self._epoch_samples += samples - self._step_samples
                return
        if record is not None:
            self._follow(record)
        elif taking_over and not self.meter.steps:
            self.feed.go_without_loader()
        if not self.silent:
            self._end_step(samples, self.finder.take_batches()[0])

    # Steps

    def _follow(self, record: Pass) -> None:
        """Notes that this pass trains, and that an epoch has turned if it is a new one."""
        previous = self.finder.chosen
        if previous is None:
            self._choose(record)
        elif not record.trains:
            self.feed.pass_on(previous, record)
            # A loop that calls next(iter(loader)) for each batch has no epochs.
            if previous.exhausted or previous.batches > 1:
                self._turn_epoch()

    def _turn_epoch(self) -> None:
        # What was seen replaces what the loader's length promised, which limits such as Lightning's cut short.
        self._announcer.epoch(self._epoch_samples)
        self._epoch += 1
        self._epoch_samples = 0.0

    def _end_step_of(self, record: Pass) -> None:
        self._follow(record)
        if self.silent:
            return
        if record.uncountable:
            self.fail(
                "samples",
                f"cannot tell how many samples a batch of {record.describe()} holds. "
                "Set workload.reporter.samples_per_step, or use trawl.measure(loader, samples=...)",
            )
        batches, self._step_samples = self.finder.take_batches()
        self._end_step(self._step_samples, batches)

    def _end_step(self, samples: float, batches: int) -> None:
        meter = self.meter
        if meter.steps < _FIRST_STEPS and self.yields_to_program():
            return
        labels = f',"epoch":{self._epoch}' if self.finder.chosen else ""
        if self._optimizer_stepped is not None and self._beat is not Beat.BATCH:
            labels += ',"optimizer_step":true' if self._optimizer_stepped else ',"optimizer_step":false'
            self._optimizer_stepped = False
        is_usual = meter.steps >= _FIRST_STEPS and self.profiler is None and self._beat is Beat.OPTIMIZER
        self._usual_labels = labels if is_usual else ""
        self._fetcher.drop_other_waits()
        self._epoch_samples += samples
        if meter.steps:
            meter.end_step(samples, labels)
            if self.profiler is not None and self.profiler.step():
                self.leave(0)
        else:
            self._end_first_step(samples, batches, labels)
        if self.stop.step is not None and self.stop.ends_with(meter.steps):
            self.leave(0)

    def _end_first_step(self, samples: float, batches: int, labels: str) -> None:
        clock = clocks.HostClock() if self.settings.mode == "noop" else clocks.training_clock()
        chosen = self.finder.chosen
        self._announcer.start(chosen)
        # trawl.step counts in a unit of its own, so its epoch is known only once one has passed.
        if chosen is not None and self._beat is not Beat.PROGRAM:
            self._announcer.epoch(chosen.expected_samples(samples / max(1, batches)))
        self.meter.end_first_step(clock, self._began, samples, labels)
        self._announce_provenance()
        self.start_profile_if_asked()
        self.meter.open_window()

    def _counting_method(self) -> str:
        if self._beat is Beat.PROGRAM:
            return "trawl.step"
        if self._beat is Beat.FED_OPTIMIZER:
            return "by the rank that read them"
        if self.settings.samples_per_step:
            return "samples_per_step"
        return self.finder.chosen.counter.method if self.finder.chosen else "the batch_size parameter"

    def _announce_provenance(self) -> None:
        self._announcer.provenance(
            self.finder.chosen,
            samples_counted=self._counting_method(),
            step_ends_at=self._beat.value,
            clock=self.meter.clock.name,
        )

    def _forked(self) -> None:
        # A child forked before any training may be a rank. Later ones are workers and helpers.
        self.silent = self.silent or self.meter.steps > 0 or self.finder.chosen is not None
        self.has_optimizer = False
        self.events.forget_parent()
