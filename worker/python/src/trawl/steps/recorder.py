"""Reports each step once it has been counted, and leaves at the last."""

from __future__ import annotations

from time import perf_counter
from typing import TYPE_CHECKING

from trawl.loaders.loops import LoaderLoop
from trawl.loaders.manager import LoaderManager
from trawl.protocol.start_events import StartEvents
from trawl.reporter import Reporter
from trawl.samples.counts import StepCount
from trawl.steps.epochs import Epochs
from trawl.steps.search import SearchFilter
from trawl.timing import clocks

if TYPE_CHECKING:
    from trawl.steps.detectors import StepDetector

# A first step may be short, or may hold batches that were fetched ahead.
_FIRST_STEPS = 3
_REMEDY = "Set workload.reporter.samples_per_step to the samples in one batch, or call trawl.step(n)"


class StepRecorder:
    def __init__(self, reporter: Reporter, loaders: LoaderManager) -> None:
        # Since the last step. None if no optimizer has been seen to.
        self.optimizer_stepped: bool | None = None
        self.last: StepCount | None = None
        self._reporter = reporter
        self._meter = reporter.meter
        self._loaders = loaders
        self._start_events = StartEvents(reporter.settings, reporter.events)
        self._epochs = Epochs(self._start_events.epoch)
        self._search = SearchFilter()
        self._began = perf_counter()
        # Since a batch-size search last ended.
        self._steps = 0
        self._has_found_training = False

    def begin_first_step(self, moment: float | None = None) -> None:
        self._began = perf_counter() if moment is None else moment

    def end(self, count: StepCount, detector: StepDetector) -> None:
        reporter = self._reporter
        if reporter.has_refused or (self._steps < _FIRST_STEPS and reporter.yields_to_program()):
            return
        if count.problem and reporter.settings.measure:
            reporter.refuse("samples", f"cannot count the samples: {count.problem}. {_REMEDY}")
            return
        if not self._search.is_over and detector.can_tell_a_search and self._search.starts_anew(count):
            self._restart()
        for loop in count.loops:
            if not loop.has_stepped:
                self._begin_loops(count, detector)
        if not self._has_found_training:
            self._has_found_training = True
            for callback in reporter.callbacks:
                callback.training_found()
        if reporter.has_refused:
            return
        self.last = count
        self._epochs.samples += count.samples
        if not reporter.settings.measure:
            self._meter.spans = []
            self._loaders.step_counter.tokens.forget()
            return
        self._steps += 1
        if reporter.settings.observe:
            reporter.needs_commit = reporter.events.is_held
            self._meter.spans = []
            self._loaders.step_counter.tokens.forget()
            if self._steps <= _FIRST_STEPS:
                self._start_events.observed(count)
            return
        self._write(count, detector)
        if reporter.stop.step is not None and reporter.stop.ends_with(self._meter.steps):
            reporter.exit(0)

    def recount(self, samples: float) -> None:
        """The program has given the last step's samples in a unit of its own."""
        assert self.last is not None
        self._epochs.samples += samples - self.last.samples

    def report_provenance(self, method: str, detector: StepDetector) -> None:
        if self._reporter.settings.samples_per_step and detector.takes_samples_per_step:
            method = "samples_per_step"
        unsupported = self._loaders.unsupported()
        for callback in self._reporter.callbacks:
            unsupported.update(callback.unsupported())
        self._start_events.provenance(
            self._epochs.main_loop,
            unsupported=unsupported,
            samples_counted=method,
            step_ends_at=detector.ends_at,
            clock=self._meter.clock.name,
        )

    def _restart(self) -> None:
        if self._meter.steps:
            self._meter.close_window()
            self._reporter.events.add("restart")
        self._loaders.note_search(self._search.signatures)
        self._start_events.forget()
        self._loaders.step_counter.tokens.forget()
        self._epochs, self._steps = Epochs(self._start_events.epoch), 0

    def _begin_loops(self, count: StepCount, detector: StepDetector) -> None:
        new = [loop for loop in count.loops if not loop.has_stepped]
        if not any(loop.trains for loop in new):
            self._began = min(loop.began for loop in new)
        self._loaders.join_training(new, count.batch_size)
        for loop in new:
            loop.has_stepped = True
        if not self._reporter.has_refused:
            self._epochs.begin_loops(new, count, can_predict=detector.predicts_epochs)

    def _write(self, count: StepCount, detector: StepDetector) -> None:
        reporter, meter = self._reporter, self._meter
        if self._epochs.main_loop is None and count.loops:
            self._epochs.begin_loops(count.loops, count, can_predict=True)
        labels = f',"epoch":{self._epochs.number}' if self._epochs.main_loop else ""
        if self.optimizer_stepped is not None and not detector.ends_at_batches:
            labels += ',"optimizer_step":true' if self.optimizer_stepped else ',"optimizer_step":false'
            self.optimizer_stepped = False
        if len(meter.spans) > 1:
            self._loaders.reader.drop_other_waits(count)
        if self._steps <= _FIRST_STEPS:
            self._report_start(count, detector)
        is_first = not meter.steps
        if is_first:
            clock = clocks.HostClock() if reporter.settings.mode == "noop" else clocks.training_clock()
            meter.end_first_step(clock, self._began, count.samples, labels)
            self.report_provenance(count.method, detector)
        else:
            meter.end_step(count.samples, labels)
        for callback in reporter.callbacks:
            callback.step_ended(meter.steps)
        if is_first:
            meter.open_window()
            reporter.needs_commit = True

    def _report_start(self, count: StepCount, detector: StepDetector) -> None:
        main_loop: LoaderLoop | None = self._epochs.main_loop
        size = main_loop.batch_size_seen if main_loop and len(count.loops) > 1 else count.batch_size
        if self._steps == 1:
            params = {
                name: value for each in self._reporter.callbacks for name, value in each.params().items()
            }
            self._start_events.start(main_loop, size, params)
            if self._meter.steps:
                self.report_provenance(count.method, detector)
        elif main_loop is None or main_loop in count.loops:
            self._start_events.batch_size(size)
        if self._steps == _FIRST_STEPS and len(count.loops) == 1:
            self._loaders.write_note()
