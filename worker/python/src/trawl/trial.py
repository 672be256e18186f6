"""Decides where a step ends: batches and optimizer steps come in, and counted steps go out."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from trawl import process
from trawl.cuda import allocator_metrics, is_capturing_a_graph
from trawl.loaders.loops import LoaderLoop, LoopIterator
from trawl.loaders.manager import LoaderManager
from trawl.protocol.events import EventWriter
from trawl.reporter import Reporter
from trawl.samples.counts import StepCount
from trawl.settings import Settings
from trawl.steps.no_loader import NoLoader
from trawl.steps.noop import drain
from trawl.steps.recorder import Beat, StepRecorder

# Of one pass, each followed by a backward pass, before a program with no optimizer is taken to train on it.
_BATCHES_TO_TRAIN_BY_HAND = 3
_TRAINS_IN_INFER = "infer needs a program that only evaluates, and this one trains"


class Trial(Reporter):
    def __init__(self, settings: Settings, events: EventWriter) -> None:
        super().__init__(settings, events)
        self.loaders = LoaderManager(self, self._next_batch)
        self.selector, self.step_counter, self._reader = (
            self.loaders.selector,
            self.loaders.step_counter,
            self.loaders.reader,
        )
        self.steps = StepRecorder(self, self.loaders)
        self.has_optimizer = False
        self.checkpoint_read = ""

        self._no_loader = NoLoader(self, self.loaders, self.steps)
        # Also where the process that forked this one made it.
        self._expects_optimizer = False
        self._optimizer_is_in_graph = False
        self._jax_has_differentiated = False
        self._is_searching = False
        self._to_drain: list[LoaderLoop] = []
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

    def _own_metrics(self, wait_for_device: bool) -> dict[str, float]:
        return {
            **allocator_metrics(self.meter.clock.device),
            **self.step_counter.tokens.metrics(wait_for_device),
        }

    def fall_silent(self) -> None:
        super().fall_silent()
        self.step_counter.stop_watching()
        self.loaders.undo_overrides()

    def _commit(self) -> None:
        """The program has had its turn to report a step by itself."""
        self.commit()
        if not self.silent:
            self.loaders.start_replays()
        if self._to_drain and not self.silent:
            self._drain(self._to_drain)

    def _drain(self, loops: list[LoaderLoop]) -> None:
        self.steps.beat = Beat.BATCH
        self.commit()
        self.loaders.join_training([loop for loop in loops if not loop.trains], loops[-1].batch_size_seen)
        if not self.silent:
            drain(loops, self, self.loaders, self.steps)

    # Loaders

    def take_explicit_loader(self, loader: Any) -> None:
        self.loaders.has_explicit_loader = True
        self.commit()
        if self.steps.beat is Beat.OPTIMIZER and self.steps.optimizer_stepped is None:
            self.steps.beat = Beat.BATCH
        self.loaders.apply_overrides(loader)

    def _next_batch(self, iterator: LoopIterator) -> Any:
        loop = iterator.trawl_loop
        if self.silent or self._reader.inside_loader:
            return next(iterator.trawl_batches)
        if self.needs_commit and self._reader.is_main_thread:
            self._commit()
        if not loop.trains or self.steps.beat is Beat.BATCH or self.exit_status is not None:
            self._before_unusual_batch(loop)
        return self._reader.next_batch(iterator)

    def _before_unusual_batch(self, loop: LoaderLoop) -> None:
        self.exit_if_over()
        if self.selector.training_loop is None and not self._is_searching:
            if self.loaders.is_known_to_train(loop):
                self._drain([loop])
            elif self._jax_has_differentiated and loop.batches >= _BATCHES_TO_TRAIN_BY_HAND:
                self._step_by_batches(loop)
        if self.steps.beat is Beat.BATCH and not self.silent:
            if self.loaders.is_like_training(loop) and self.step_counter.holds_batch_of(loop):
                self._end_step_of(loop)

    def _end_step_of(self, loop: LoaderLoop) -> None:
        count = self.step_counter.take_loop(loop)
        if count is not None:
            self.meter.clock.keep_pace()
            self.steps.end(count)

    def _step_by_batches(self, loop: LoaderLoop) -> None:
        """This pass trains, and no optimizer will say when."""
        if not loop.may_train or self.yields_to_program():
            return
        self.steps.beat = Beat.BATCH
        self.step_counter.stop_watching()
        if self.settings.mode == "noop":
            self._to_drain, self.needs_commit = [loop], True
        else:
            self.steps.begin_first_step(loop.began)
            self.loaders.join_training([loop], loop.batch_size_seen)

    # Optimizers

    def optimizer_made(self) -> None:
        if not self.has_optimizer and not self.meter.steps:
            self.steps.begin_first_step()
        self.has_optimizer = self._expects_optimizer = True
        if self._measures and not process.is_loader_worker():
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
        steps, no_loader = self.steps, self._no_loader
        is_leading = no_loader.is_leading(optimizer)
        if self.needs_commit and is_leading:
            self._commit()
        if self.exit_status is not None:
            self.exit_if_over()
        steps.optimizer_stepped = True
        if steps.beat is Beat.PROGRAM or self.silent or self._to_drain:
            return
        if self.settings.mode == "infer":
            self.refuse("unsupported", _TRAINS_IN_INFER)
        elif is_capturing_a_graph():
            # Its replays will step the optimizer unseen.
            self._optimizer_is_in_graph, steps.optimizer_stepped, steps.beat = True, None, Beat.BATCH
            self.step_counter.stop_watching()
        elif not self._optimizer_is_in_graph:
            self._end_optimizer_step(
                optimizer, self.step_counter.take_step(may_use_prefetched=is_leading), is_leading
            )

    def _end_optimizer_step(self, optimizer: object, count: StepCount | None, is_leading: bool) -> None:
        if count is None or not count.loops:
            if is_leading:
                self._no_loader.step(count)
            return
        self._no_loader.follow(optimizer)
        self.steps.beat = Beat.OPTIMIZER
        if self.settings.mode != "noop":
            self.steps.end(count)
        elif not self.loaders.is_known_as_search(count.loops[-1].signature):
            self._to_drain, self.needs_commit = count.loops, True

    @contextmanager
    def searching(self) -> Iterator[None]:
        """A framework is known to be trying batch sizes or learning rates."""
        self._is_searching = True
        try:
            yield
        finally:
            self._is_searching = False
            self.step_counter.take_loop(None)

    # Other signs of training

    def backward_began(self) -> None:
        if self._measures:
            self.step_counter.backward_began()

    def backward_ended(self, loss: Any) -> None:
        if not self._measures:
            return
        self.step_counter.resume_watching()
        self.look_at_loss(loss)
        # A program that updates its weights by hand has only its backward passes to show that it trains.
        if (
            self._expects_optimizer
            or self.selector.training_loop
            or self.steps.beat in (Beat.BATCH, Beat.PROGRAM)
        ):
            return
        if self.selector.described:
            loop = self.step_counter.latest_loop(live_only=True)
            if loop is not None and loop.batches >= _BATCHES_TO_TRAIN_BY_HAND:
                self._trains_without_optimizer(loop)
        elif self.settings.mode != "infer" and (seen := self.step_counter.take_step(may_use_prefetched=True)):
            if self.needs_commit:
                self._commit()
            self._no_loader.step(seen)

    def gradient_computed(self) -> None:
        """Under jit this happens once, at the first step or ahead of the loop."""
        if (
            not self._measures
            or self.selector.training_loop
            or self._reader.inside_loader
            or self._expects_optimizer
        ):
            return
        self._jax_has_differentiated = True
        loop = self.step_counter.latest_loop(live_only=True)
        if loop is not None and self.steps.beat is Beat.OPTIMIZER:
            self._trains_without_optimizer(loop)

    def _trains_without_optimizer(self, loop: LoaderLoop) -> None:
        if self.settings.mode == "infer":
            self.refuse("unsupported", _TRAINS_IN_INFER)
        else:
            self._step_by_batches(loop)

    def model_ran_without_gradients(self) -> None:
        """What confirms a loader in the infer mode."""
        if self.silent or self._reader.inside_loader or self.selector.training_loop:
            return
        loop = self.step_counter.latest_loop(live_only=True)
        if loop is not None and self.steps.beat is not Beat.PROGRAM:
            self._step_by_batches(loop)

    def explicit_step(self, samples: float) -> None:
        if not 0 <= samples < math.inf:
            raise ValueError(f"trawl.step needs the number of samples in the step, not {samples}")
        if self.silent or process.is_loader_worker():
            return
        self.exit_if_over()
        steps = self.steps
        loop = self.step_counter.latest_loop(live_only=self.selector.training_loop is None)
        taking_over, steps.beat = steps.beat is not Beat.PROGRAM, Beat.PROGRAM
        if taking_over:
            self.step_counter.stop_watching()
            self.withdraw_refusal("samples")
            self._commit()
            if self.meter.steps:
                # The optimizer has just ended this step, and counted it in the loader's unit.
                steps.report_provenance(Beat.PROGRAM.value)
                if loop is None:
                    steps.recount(samples)
                    return
            elif loop is None and self.selector.training_loop is None:
                self.loaders.go_without_loader(None)
        if loop is not None and self.settings.mode == "noop":
            self._drain([loop])
        count = self.step_counter.take_loop(loop) or StepCount(samples, None, "")
        count.samples, count.method, count.problem = samples, Beat.PROGRAM.value, ""
        if not self.silent:
            steps.end(count)

    def _forked(self) -> None:
        # A child forked before any training may be a rank. Later ones are workers and helpers.
        if self.meter.steps > 0 or self.selector.training_loop is not None:
            self.silent = True
            self.step_counter.stop_watching()
        self.has_optimizer = False
        self.events.forget_parent()
