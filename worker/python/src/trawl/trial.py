"""What the frameworks' hooks and the explicit forms call.

Each method checks that this process is being measured, and passes the news on to the step detector in use.
"""

from __future__ import annotations

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from trawl import process
from trawl.cuda import AllocatorWatch
from trawl.loaders.loops import LoaderLoop, LoopIterator
from trawl.loaders.manager import LoaderManager
from trawl.loaders.micro_batches import MicroBatches
from trawl.protocol.events import EventWriter
from trawl.reporter import Reporter
from trawl.settings import Settings
from trawl.steps.detectors import Detectors
from trawl.steps.recorder import StepRecorder
from trawl.switches.switchboard import Switchboard


class Trial(Reporter):
    def __init__(self, settings: Settings, events: EventWriter) -> None:
        super().__init__(settings, events)
        self.loaders = LoaderManager(self, self._next_batch)
        self.selector = self.loaders.selector
        self.step_counter = self.loaders.step_counter
        self._reader = self.loaders.reader
        self._recorder = StepRecorder(self, self.loaders)
        self._detectors = Detectors(self, self.loaders, self._recorder)
        self.micro_batches = MicroBatches(self)
        self.switches = Switchboard(self)
        self.callbacks += [self.micro_batches, self.switches]

        self.has_optimizer = False
        self.checkpoint_read = ""
        # Also where the process that forked this one made it.
        self._expects_optimizer = False
        self._is_searching = False
        self._allocator = AllocatorWatch()

        self.step_counter.watch.on_new_model = self._model_found
        if not settings.observe:
            self.meter.more_metrics = self._own_metrics
        os.register_at_fork(after_in_child=self._forked)

    @property
    def _measures(self) -> bool:
        return (
            not self.silent
            and not self._is_searching
            and (self.settings.attach or self.loaders.has_explicit_loader)
        )

    @property
    def batch_size(self) -> int:
        """Of the latest step, or 0."""
        last = self._recorder.last
        return int(last.batch_size or 0) if last else 0

    def _own_metrics(self, wait_for_device: bool) -> dict[str, float]:
        return {
            **self._allocator.metrics(self.meter.clock.device, self.meter.steps),
            **self.step_counter.tokens.metrics(wait_for_device),
        }

    def fall_silent(self) -> None:
        super().fall_silent()
        self.step_counter.stop_watching()
        self.loaders.undo_overrides()

    def _forked(self) -> None:
        # A child forked before any training may be a rank. Later ones are workers and helpers.
        if self.meter.steps > 0 or self.selector.training_loop is not None:
            self.silent = True
            self.step_counter.stop_watching()
        self.has_optimizer = False
        self.events.forget_parent()

    # Loaders

    def _next_batch(self, iterator: LoopIterator) -> Any:
        loop = iterator.trawl_loop
        if self.silent or self._reader.inside_loader:
            return next(iterator.trawl_batches)
        if self.needs_commit and self._reader.is_main_thread:
            self._detectors.start_mode()
        if not loop.trains or self._detectors.current.ends_at_batches or self.exit_status is not None:
            self._batch_requested(loop)
        return self._reader.next_batch(iterator)

    def _batch_requested(self, loop: LoaderLoop) -> None:
        self.exit_if_over()
        if self.selector.training_loop is None and not self._is_searching:
            self._detectors.by_batch.consider(loop)
        if not self.silent:
            self._detectors.current.batch_requested(loop)

    # Optimizers

    def optimizer_made(self, optimizer: object) -> None:
        if not self.has_optimizer and not self.meter.steps:
            self._recorder.begin_first_step()
        self.has_optimizer = self._expects_optimizer = True
        if process.is_loader_worker():
            return
        for callback in self.callbacks:
            callback.optimizer_found(optimizer)
        if self._measures:
            self.say_waiting_for("step")
            self.step_counter.resume_watching()

    def optimizer_may_step(self) -> bool:
        """Asked in noop, where none is applied."""
        if not self._measures:
            return True
        self.exit_if_over()
        return self.yields_to_program()

    def optimizer_stepped(self, optimizer: object) -> None:
        if not self._measures:
            return
        self.meter.clock.follow_training()
        detectors = self._detectors
        is_leading = detectors.by_optimizer.is_leading(optimizer)
        if self.needs_commit and is_leading:
            detectors.start_mode()
        if self.exit_status is not None:
            self.exit_if_over()
        self._recorder.optimizer_stepped = True
        if not self.silent and not detectors.by_batch.to_drain:
            detectors.current.optimizer_stepped(optimizer, is_leading)

    @contextmanager
    def searching(self) -> Iterator[None]:
        """A framework is known to be trying batch sizes or learning rates."""
        self._is_searching = True
        try:
            yield
        finally:
            self._is_searching = False
            self.step_counter.take_loop(None)

    @contextmanager
    def standing_aside(self) -> Iterator[None]:
        """The reporter itself runs the models and the optimizers, and none of that is the program's training."""
        self._is_searching = True
        self.step_counter.watch.stop()
        try:
            yield
        finally:
            self._is_searching = False
            self.step_counter.resume_watching()

    # Models

    def _model_found(self, model: object) -> None:
        for callback in self.callbacks:
            callback.model_found(model)

    def backward_began(self) -> None:
        if self._measures:
            self.step_counter.backward_began()

    def backward_ended(self, loss: Any) -> None:
        if not self._measures:
            return
        self.step_counter.resume_watching()
        self.look_at_loss(loss)
        if not self._expects_optimizer and self.selector.training_loop is None:
            self._detectors.current.backward_ended()

    def gradient_computed(self) -> None:
        """For a framework with no optimizer to watch. In compiled code this happens only once."""
        if not self._measures or self._reader.inside_loader:
            return
        if not self._expects_optimizer and self.selector.training_loop is None:
            self._detectors.by_batch.has_seen_gradient = True
            self._detectors.current.gradient_computed()

    def model_ran_without_gradients(self) -> None:
        """What confirms a loader in the infer mode."""
        if not self.silent and not self._reader.inside_loader and self.selector.training_loop is None:
            self._detectors.current.model_evaluated()

    # The explicit forms

    def take_explicit_loader(self, loader: Any) -> None:
        self.loaders.has_explicit_loader = True
        self._detectors.current.loader_named()
        self.loaders.apply_overrides(loader)

    def explicit_step(self, samples: float) -> None:
        if not 0 <= samples < math.inf:
            raise ValueError(f"trawl.step needs the number of samples in the step, not {samples}")
        if not self.silent and not process.is_loader_worker():
            self.exit_if_over()
            self._detectors.current.step_called(samples)
