"""The trial as this process sees it: batches and optimizer steps come in, and step events go out."""

from __future__ import annotations

import enum
import math
import os
import sys
import threading
from collections.abc import Callable, Iterator
from time import perf_counter
from typing import Any, NoReturn

from trawl import clocks, knobs, process, provenance
from trawl.counting import SampleCounter
from trawl.events import EventWriter
from trawl.fetching import Fetcher
from trawl.finder import Finder
from trawl.meter import Meter
from trawl.notes import Notes
from trawl.passes import Pass, PassIterator
from trawl.profiling import Profiler, start_profiler
from trawl.replay import CachedBatch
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
    PROGRAM = "trawl.step"


class Trial:
    def __init__(self, settings: Settings, events: EventWriter) -> None:
        self.settings = settings
        self.events = events
        self.meter = Meter(events, settings.stop)
        self.finder = Finder(settings.loader)
        # This process reports nothing: it is a helper, or the program speaks the protocol by itself.
        self.silent = False
        self.exit_status: int | None = None
        self.has_optimizer = False
        self.has_explicit_loader = False
        self.checkpoint_read = ""

        self._notes = Notes(settings.notes)
        self._fetcher = Fetcher(self.meter, self.finder, keeps_first_batch=settings.mode == "synthetic")
        self._beat = Beat.OPTIMIZER
        self._began = perf_counter()
        self._tuner = knobs.Tuner(settings.knobs)
        self._open_passes: list[Pass] = []
        self._replay: CachedBatch | None = None
        self._profiler: Profiler | None = None
        self._epoch = 0
        self._epoch_samples = 0.0
        self._announced_epoch_samples: float | None = None
        self._step_samples = 0.0
        self._leading_optimizer: int | None = None
        self._steps_without_batch = 0
        self._optimizer_stepped: bool | None = None
        self._optimizer_is_in_graph = False
        self._usual_labels = ""
        os.register_at_fork(after_in_child=self._forked)

    # Loaders

    def take_explicit_loader(self, loader: Any) -> None:
        self.has_explicit_loader = True
        if self._beat is Beat.OPTIMIZER and self._optimizer_stepped is None:
            self._beat = Beat.BATCH
        self.tune(loader)

    def tune(self, loader: Any) -> None:
        """Sets the knobs, once. Frameworks call this early, since they take the length before they iterate."""
        if not self.silent:
            self._tuner.tune(loader)

    def open_pass(
        self,
        loader: Any,
        start: Callable[[Any], Iterator[Any]],
        explicit: bool = False,
        samples: float | Callable[[Any], float] | None = None,
    ) -> Iterator[Any]:
        """Stands in for `start(loader)`, which makes the loader's iterator."""
        if self.silent or self._fetcher.inside_loader or process.is_loader_worker():
            return start(loader)
        if self.has_explicit_loader and not explicit:
            return start(loader)
        self._leave_if_over()
        record, finder = Pass(loader, explicit), self.finder
        finder.opened(record)
        plausible = explicit or record.with_gradients or self.settings.mode == "infer"
        if finder.chosen is None:
            self._open_passes = [known for known in self._open_passes if known.live_iterator()] + [record]
            if finder.may_train(record) and (plausible or finder.name):
                self.tune(loader)
        elif finder.continues(record) and (plausible or not finder.chosen.with_gradients):
            if self._replay is not None:
                record.replayed, record.replay_length = self._replay, record.length()
                return record.make_iterator(iter(()), self._fetch)
            self.tune(loader)
        elif plausible and finder.name and finder.may_train(record):
            self.tune(loader)
        if self.settings.samples_per_step:
            tuning = self._tuner.tuning_of(loader)
            samples = self.settings.samples_per_step * (tuning.batch_ratio if tuning else 1)
        record.counter = SampleCounter(loader, samples)
        return record.make_iterator(self._fetcher.start(record, start), self._fetch)

    def _fetch(self, iterator: PassIterator) -> Any:
        record = iterator.trawl_pass
        if self.silent or self._fetcher.inside_loader:
            return next(iterator.trawl_batches)
        if record.trains and self._beat is Beat.OPTIMIZER and self.exit_status is None:
            return self._fetcher.next_batch(iterator)
        self._leave_if_over()
        if self.finder.chosen is None and self._is_known_to_train(record):
            self._choose(record)
        if self._beat is Beat.BATCH and record.unstepped_batches:
            if record.trains or record.explicit or self._repeats_the_chosen(record):
                self._end_step_of(record)
        return self._fetcher.next_batch(iterator)

    def _repeats_the_chosen(self, record: Pass) -> bool:
        chosen = self.finder.chosen
        if chosen is None:  # The optimizer went into a CUDA graph before it had confirmed a loader.
            return record.with_gradients and self.finder.may_train(record)
        return self.finder.continues(record) and record.with_gradients == chosen.with_gradients

    def _is_known_to_train(self, record: Pass) -> bool:
        """Only noop needs to know before a step."""
        if self.settings.mode != "noop" or record.batches or not self.finder.may_train(record):
            return False
        named = bool(self.finder.name) and record.with_gradients
        return record.explicit or named or self._notes.confirms(record.signature)

    # Choosing the loader, and the modes

    def _choose(self, record: Pass) -> None:
        """The first pass is known to train. In noop this never returns."""
        if self._yields_to_program():
            return
        self.finder.chosen, record.trains, self._began = record, True, record.began
        self._check_knobs(record)
        self._tuner.keep_only(
            [record.loader, *(known.loader for known in self._open_passes if known.live_iterator())]
        )
        self._open_passes = []
        if record.batches and self.settings.mode != "infer":
            self._notes.confirm(record.signature)
        if self.settings.mode == "noop":
            self._drain(record)
        if self.settings.mode == "synthetic":
            self._start_replay(record)

    def _check_knobs(self, record: Pass) -> None:
        tuning = self._tuner.tuning_of(record.loader)
        if tuning is not None and tuning.failure:
            self.fail("knob", tuning.failure)
        if tuning is None and knobs.effective(self.settings.knobs):
            self.fail(
                "knob",
                f"cannot set {' and '.join(self.settings.knobs)}: the training loader ({record.describe()}) "
                "was not recognised before it started. Name it in workload.reporter.loader",
            )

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
            previous, record = record, Pass(record.loader, explicit=True)
            record.origin, record.counter = previous.origin, previous.counter
            iterator = record.make_iterator(self._fetcher.start(record, iter), self._fetch)

    def _start_replay(self, record: Pass) -> None:
        if not isinstance(record.first_batch, CachedBatch):
            self.fail("unsupported", f"synthetic needs a batch that can be copied: {record.first_batch}")
        self._replay = record.replayed = record.first_batch
        record.replay_length = record.length()
        iterator = record.live_iterator()
        if iterator is not None:
            # Ends the workers, which would take CPU time from the model.
            iterator.trawl_batches = iter(())

    def _go_without_loader(self) -> None:
        if self.finder.name and self.settings.attach:
            self.fail("loader", self.describe_missing_loader())
        if self.settings.mode in ("noop", "synthetic"):
            self.fail(
                "unsupported",
                f"{self.settings.mode} needs a loader, and this program trains without one that trawl knows. "
                "If it has one, wrap it in trawl.measure()",
            )
        if knobs.effective(self.settings.knobs):
            self.fail("knob", knobs.refusal(self.settings.knobs, "no DataLoader was found feeding the steps"))

    def describe_missing_loader(self) -> str:
        seen = ", ".join(self.finder.described) or "none"
        problem = (
            "no optimizer step followed a batch of" if self.finder.name_was_seen else "no loader matches"
        )
        return f"{problem} '{self.finder.name}' (workload.reporter.loader). The loaders iterated were: {seen}"

    def _yields_to_program(self) -> bool:
        self.silent = self.silent or process.is_loader_worker() or self.events.has_other_writer()
        return self.silent

    # What the program does between batches

    def optimizer_made(self) -> None:
        if not self.has_optimizer and not self.meter.steps:
            self._began = perf_counter()
        self.has_optimizer = True

    def optimizer_may_step(self, optimizer: object) -> bool:
        """Called before each step of an optimizer. In noop none is applied."""
        if self.silent or not (self.settings.attach or self.has_explicit_loader):
            return True
        self._leave_if_over()
        if self.settings.mode == "infer" and not self._yields_to_program():
            self.fail("unsupported", _TRAINS_IN_INFER)
        if self.settings.mode != "noop":
            return True
        self._look_for_loader(optimizer)
        return self.silent

    def optimizer_stepped(self, optimizer: object) -> None:
        if self.silent or self._end_usual_step(optimizer):
            return
        self._leave_if_over()
        self._optimizer_stepped = True
        if self._beat is Beat.PROGRAM or not (self.settings.attach or self.has_explicit_loader):
            return
        if clocks.is_capturing_a_graph():
            # Its replays will step the optimizer unseen.
            self._optimizer_is_in_graph, self._optimizer_stepped = True, None
            self._beat = Beat.BATCH
            return
        if self._beat is Beat.BATCH and not self._optimizer_is_in_graph:
            self._beat = Beat.OPTIMIZER
        if self._beat is Beat.LONE_OPTIMIZER:
            if id(optimizer) == self._leading_optimizer:
                self._end_step(self._step_samples, batches=1)
        elif self._beat is Beat.OPTIMIZER:
            self._end_accumulation(optimizer)

    def _end_usual_step(self, optimizer: object) -> bool:
        """The short way through a step that is like the one before. Each call costs microseconds when cold."""
        meter = self.meter
        if not self._usual_labels or self._beat is not Beat.OPTIMIZER or meter.stop_at is not None:
            return False
        if len(meter.spans) != 1 or id(optimizer) != self._leading_optimizer or self.exit_status is not None:
            return False
        samples = None if clocks.is_capturing_a_graph() else self.finder.take_usual_step()
        if samples is None:
            return False
        self._step_samples, self._steps_without_batch = samples, 0
        self._epoch_samples += samples
        meter.end_step(samples, self._usual_labels)
        if meter.stop_at is not None and meter.steps >= meter.stop_at:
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
            if self._beat is Beat.LONE_OPTIMIZER:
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
        if self._steps_without_batch >= _STEPS_TO_RULE_OUT_A_LOADER and not self._yields_to_program():
            if self.has_explicit_loader:
                return None  # An earlier phase of the training; the measured loader is still to come.
            self._go_without_loader()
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
        self._leave_if_over()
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
            self._go_without_loader()
        if not self.silent:
            self._end_step(samples, self.finder.take_batches()[0])

    # Steps

    def _follow(self, record: Pass) -> None:
        """Notes that this pass trains, and that an epoch has turned if it is a new one."""
        previous = self.finder.chosen
        if previous is None:
            self._choose(record)
        elif not record.trains:
            self.finder.chosen, record.trains = record, True
            self._check_knobs(record)
            # A program that makes a loader for each epoch expects the old one to be freed.
            if record.loader is not previous.loader and previous.live_iterator() is None:
                self._tuner.forget(previous.loader)
            # A loop that calls next(iter(loader)) for each batch has no epochs.
            if previous.exhausted or previous.batches > 1:
                self._turn_epoch()

    def _turn_epoch(self) -> None:
        # What was seen replaces what the loader's length promised, which limits such as Lightning's cut short.
        self._announce_epoch(self._epoch_samples)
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
        if meter.steps < _FIRST_STEPS and self._yields_to_program():
            return
        labels = f',"epoch":{self._epoch}' if self.finder.chosen else ""
        if self._optimizer_stepped is not None and self._beat is not Beat.BATCH:
            labels += ',"optimizer_step":true' if self._optimizer_stepped else ',"optimizer_step":false'
            self._optimizer_stepped = False
        is_usual = meter.steps >= _FIRST_STEPS and self._profiler is None and self._beat is Beat.OPTIMIZER
        self._usual_labels = labels if is_usual else ""
        self._fetcher.drop_other_waits()
        self._epoch_samples += samples
        if meter.steps:
            meter.end_step(samples, labels)
            if self._profiler is not None and self._profiler.step():
                self.leave(0)
        else:
            self._end_first_step(samples, batches, labels)
        if meter.stop_at is not None and meter.steps >= meter.stop_at:
            self.leave(0)

    def _end_first_step(self, samples: float, batches: int, labels: str) -> None:
        clock = clocks.HostClock() if self.settings.mode == "noop" else clocks.training_clock()
        if self.finder.chosen is None:
            self._announce()
        else:
            self._announce_loader(self.finder.chosen, samples / max(1, batches))
        self.meter.end_first_step(clock, self._began, samples, labels)
        self._announce_provenance()
        request = self.settings.profile
        if request is not None:
            if request.tool == "torch" and process.loaded_torch() is None:
                self.fail("unsupported", "the torch profiler needs a PyTorch program; ask for cprofile")
            self._profiler = start_profiler(request, self.settings.trial_dir, self.events)
        self.meter.open_window()

    def _counting_method(self) -> str:
        if self._beat is Beat.PROGRAM:
            return "trawl.step"
        if self.settings.samples_per_step:
            return "samples_per_step"
        return self.finder.chosen.counter.method if self.finder.chosen else "the batch_size parameter"

    def _announce_loader(self, record: Pass, samples_per_batch: float) -> None:
        params = knobs.settings_in_use(record.loader)
        queued = params.get("num_workers", 0) * params.get("prefetch_factor", 0)
        self._announce(params=params, prefetch=queued if self._replay is None else 0)
        # trawl.step counts in a unit of its own, so its epoch is known only once one has passed.
        if self._beat is not Beat.PROGRAM:
            self._announce_epoch(record.expected_samples(samples_per_batch))

    def _announce_epoch(self, samples: float | None) -> None:
        if samples and samples != self._announced_epoch_samples:
            self._announced_epoch_samples = samples
            self._announce(epoch_samples=samples)

    def _announce_provenance(self) -> None:
        measurement = {
            "loader": self.finder.chosen.describe() if self.finder.chosen else None,
            "samples_counted": self._counting_method(),
            "unit": self.settings.unit,
            "step_ends_at": self._beat.value,
            "clock": self.meter.clock.name,
        }
        self._announce(provenance={**provenance.describe_environment(), **measurement})

    def _announce(self, **fields: Any) -> None:
        self.events.add("start", mode=self.settings.mode, **fields)

    # Ending

    def finish(self) -> None:
        profiler, self._profiler = self._profiler, None
        self.meter.close_window()
        if profiler is not None:
            profiler.finish()

    def fail(self, kind: str, message: str) -> NoReturn:
        self.meter.close_window()
        self.events.error(kind, message)
        print(f"trawl: {message}", file=sys.stderr)
        self.leave(1)

    def leave(self, status: int) -> NoReturn:
        """By an exception, so that workers end in order and the code after the training loop never runs."""
        self.finish()
        self.exit_status = status
        if threading.current_thread() is not threading.main_thread():
            self._leave_if_over()
        raise SystemExit(status)

    def _leave_if_over(self) -> None:
        """For a program that has caught the SystemExit and trains on, and for threads, which it cannot end."""
        if self.exit_status is not None:
            for stream in (sys.stdout, sys.stderr):
                if stream is not None and not stream.closed:
                    stream.flush()
            os._exit(self.exit_status)

    def _forked(self) -> None:
        # A child forked before any training may be a rank. Later ones are workers and helpers.
        self.silent = self.silent or self.meter.steps > 0 or self.finder.chosen is not None
        self.has_optimizer = False
        self.events.forget_parent()
