"""Decides where a step ends: batches and optimizer steps come in, and counted steps go out."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from trawl import process
from trawl.cuda import allocator_metrics, is_capturing_a_graph
from trawl.loaders.loops import Pass, PassIterator
from trawl.loaders.manager import Feed
from trawl.protocol.events import EventWriter
from trawl.reporter import Participant
from trawl.samples.counts import Tally
from trawl.settings import Settings
from trawl.steps.no_loader import NoLoader
from trawl.steps.noop import drain
from trawl.steps.recorder import Beat, Steps

# Of one pass, each followed by a backward pass, before a program with no optimizer is taken to train on it.
_BATCHES_TO_TRAIN_BY_HAND = 3
_TRAINS_IN_INFER = "infer needs a program that only evaluates, and this one trains"


class Trial(Participant):
    def __init__(self, settings: Settings, events: EventWriter) -> None:
        super().__init__(settings, events)
        self.feed = Feed(self, self._fetch)
        self.finder, self.ledger, self._fetcher = self.feed.finder, self.feed.ledger, self.feed.fetcher
        self.steps = Steps(self, self.feed)
        self.has_optimizer = False
        self.checkpoint_read = ""

        self._no_loader = NoLoader(self, self.feed, self.steps)
        # Also where the process that forked this one made it.
        self._expects_optimizer = False
        self._optimizer_is_in_graph = False
        self._jax_has_differentiated = False
        self._is_probing = False
        self._to_drain: list[Pass] = []
        if not settings.observe:
            self.meter.more_metrics = self._own_metrics
        os.register_at_fork(after_in_child=self._forked)

    @property
    def _measures(self) -> bool:
        return (
            not self.silent
            and not self._is_probing
            and (self.settings.attach or self.feed.has_explicit_loader)
        )

    def _own_metrics(self, wait_for_device: bool) -> dict[str, float]:
        return {
            **allocator_metrics(self.meter.clock.device),
            **self.ledger.tokens.metrics(wait_for_device),
        }

    def fall_silent(self) -> None:
        super().fall_silent()
        self.ledger.stop_watching()
        self.feed.undo_knobs()

    def _settle(self) -> None:
        """The program has had its turn to report a step by itself."""
        self.settle()
        if not self.silent:
            self.feed.start_replays()
        if self._to_drain and not self.silent:
            self._drain(self._to_drain)

    def _drain(self, passes: list[Pass]) -> None:
        self.steps.beat = Beat.BATCH
        self.settle()
        self.feed.join_training(
            [record for record in passes if not record.trains], passes[-1].batch_size_seen
        )
        if not self.silent:
            drain(passes, self, self.feed, self.steps)

    # Loaders

    def take_explicit_loader(self, loader: Any) -> None:
        self.feed.has_explicit_loader = True
        self.settle()
        if self.steps.beat is Beat.OPTIMIZER and self.steps.optimizer_stepped is None:
            self.steps.beat = Beat.BATCH
        self.feed.tune(loader)

    def _fetch(self, iterator: PassIterator) -> Any:
        record = iterator.trawl_pass
        if self.silent or self._fetcher.inside_loader:
            return next(iterator.trawl_batches)
        if self.is_waiting and self._fetcher.is_main_thread:
            self._settle()
        if not record.trains or self.steps.beat is Beat.BATCH or self.exit_status is not None:
            self._before_unusual_batch(record)
        return self._fetcher.next_batch(iterator)

    def _before_unusual_batch(self, record: Pass) -> None:
        self.leave_if_over()
        if self.finder.chosen is None and not self._is_probing:
            if self.feed.is_known_to_train(record):
                self._drain([record])
            elif self._jax_has_differentiated and record.batches >= _BATCHES_TO_TRAIN_BY_HAND:
                self._step_by_batches(record)
        if self.steps.beat is Beat.BATCH and not self.silent:
            if self.feed.repeats_the_chosen(record) and self.ledger.holds_batch_of(record):
                self._end_step_of(record)

    def _end_step_of(self, record: Pass) -> None:
        tally = self.ledger.take_pass(record)
        if tally is not None:
            self.meter.clock.keep_pace()
            self.steps.end(tally)

    def _step_by_batches(self, record: Pass) -> None:
        """This pass trains, and no optimizer will say when."""
        if not record.may_train or self.yields_to_program():
            return
        self.steps.beat = Beat.BATCH
        self.ledger.stop_watching()
        if self.settings.mode == "noop":
            self._to_drain, self.is_waiting = [record], True
        else:
            self.steps.begin_first_step(record.began)
            self.feed.join_training([record], record.batch_size_seen)

    # Optimizers

    def optimizer_made(self) -> None:
        if not self.has_optimizer and not self.meter.steps:
            self.steps.begin_first_step()
        self.has_optimizer = self._expects_optimizer = True
        if self._measures and not process.is_loader_worker():
            self.say_waiting_for("step")
            self.ledger.resume_watching()

    def optimizer_may_step(self) -> bool:
        """Asked in noop, where none is applied."""
        if not self._measures:
            return True
        self.leave_if_over()
        return self.yields_to_program()

    def optimizer_stepped(self, optimizer: object) -> None:
        if not self._measures:
            return
        steps, no_loader = self.steps, self._no_loader
        is_leading = no_loader.is_leading(optimizer)
        if self.is_waiting and is_leading:
            self._settle()
        if self.exit_status is not None:
            self.leave_if_over()
        steps.optimizer_stepped = True
        if steps.beat is Beat.PROGRAM or self.silent or self._to_drain:
            return
        if self.settings.mode == "infer":
            self.refuse("unsupported", _TRAINS_IN_INFER)
        elif is_capturing_a_graph():
            # Its replays will step the optimizer unseen.
            self._optimizer_is_in_graph, steps.optimizer_stepped, steps.beat = True, None, Beat.BATCH
            self.ledger.stop_watching()
        elif not self._optimizer_is_in_graph:
            self._end_optimizer_step(optimizer, self.ledger.take_step(may_use_spare=is_leading), is_leading)

    def _end_optimizer_step(self, optimizer: object, tally: Tally | None, is_leading: bool) -> None:
        if tally is None or not tally.passes:
            if is_leading:
                self._no_loader.step(tally)
            return
        self._no_loader.follow(optimizer)
        self.steps.beat = Beat.OPTIMIZER
        if self.settings.mode != "noop":
            self.steps.end(tally)
        elif not self.feed.is_known_as_probe(tally.passes[-1].signature):
            self._to_drain, self.is_waiting = tally.passes, True

    @contextmanager
    def probing(self) -> Iterator[None]:
        """A framework is known to be trying batch sizes or learning rates."""
        self._is_probing = True
        try:
            yield
        finally:
            self._is_probing = False
            self.ledger.take_pass(None)

    # Other signs of training

    def backward_began(self) -> None:
        if self._measures:
            self.ledger.backward_began()

    def backward_ended(self, loss: Any) -> None:
        if not self._measures:
            return
        self.ledger.resume_watching()
        self.look_at_loss(loss)
        # A program that updates its weights by hand has only its backward passes to show that it trains.
        if self._expects_optimizer or self.finder.chosen or self.steps.beat in (Beat.BATCH, Beat.PROGRAM):
            return
        if self.finder.described:
            record = self.ledger.latest_pass(live_only=True)
            if record is not None and record.batches >= _BATCHES_TO_TRAIN_BY_HAND:
                self._trains_without_optimizer(record)
        elif self.settings.mode != "infer" and (seen := self.ledger.take_step(may_use_spare=True)):
            if self.is_waiting:
                self._settle()
            self._no_loader.step(seen)

    def jax_differentiated(self) -> None:
        """Under jit this happens once, at the first step or ahead of the loop."""
        if not self._measures or self.finder.chosen or self._fetcher.inside_loader or self._expects_optimizer:
            return
        self._jax_has_differentiated = True
        record = self.ledger.latest_pass(live_only=True)
        if record is not None and self.steps.beat is Beat.OPTIMIZER:
            self._trains_without_optimizer(record)

    def _trains_without_optimizer(self, record: Pass) -> None:
        if self.settings.mode == "infer":
            self.refuse("unsupported", _TRAINS_IN_INFER)
        else:
            self._step_by_batches(record)

    def model_ran_without_gradients(self) -> None:
        """What confirms a loader in the infer mode."""
        if self.silent or self._fetcher.inside_loader or self.finder.chosen:
            return
        record = self.ledger.latest_pass(live_only=True)
        if record is not None and self.steps.beat is not Beat.PROGRAM:
            self._step_by_batches(record)

    def explicit_step(self, samples: float) -> None:
        if not 0 <= samples < math.inf:
            raise ValueError(f"trawl.step needs the number of samples in the step, not {samples}")
        if self.silent or process.is_loader_worker():
            return
        self.leave_if_over()
        steps = self.steps
        record = self.ledger.latest_pass(live_only=self.finder.chosen is None)
        taking_over, steps.beat = steps.beat is not Beat.PROGRAM, Beat.PROGRAM
        if taking_over:
            self.ledger.stop_watching()
            self.withdraw_refusal("samples")
            self._settle()
            if self.meter.steps:
                # The optimizer has just ended this step, and counted it in the loader's unit.
                steps.announce_provenance(Beat.PROGRAM.value)
                if record is None:
                    steps.recount(samples)
                    return
            elif record is None and self.finder.chosen is None:
                self.feed.go_without_loader(None)
        if record is not None and self.settings.mode == "noop":
            self._drain([record])
        tally = self.ledger.take_pass(record) or Tally(samples, None, "")
        tally.samples, tally.method, tally.problem = samples, Beat.PROGRAM.value, ""
        if not self.silent:
            steps.end(tally)

    def _forked(self) -> None:
        # A child forked before any training may be a rank. Later ones are workers and helpers.
        if self.meter.steps > 0 or self.finder.chosen is not None:
            self.silent = True
            self.ledger.stop_watching()
        self.has_optimizer = False
        self.events.forget_parent()
