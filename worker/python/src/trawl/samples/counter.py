"""Collects the batches and the model's calls between steps, and has them counted."""

from __future__ import annotations

from collections import deque
from time import perf_counter
from typing import Any

from trawl.loaders.loops import Pass
from trawl.model import calls as model_calls
from trawl.model import tokens
from trawl.model.calls import Call
from trawl.model.watch import ModelWatch
from trawl.samples.counts import BY_THE_MODEL, Delivery, Tally, tally_of
from trawl.samples.reconcile import Reconciler
from trawl.shapes import arrays_in, shapes_of

# Bounds the memory of a program that loads for hours without a step.
_MOST_DELIVERIES = 100_000
_STEPS_TO_TRUST = 8
# Between looks, which keeps their cost near half a percent: where only the model gives a figure, and where it
# merely confirms the loader's. Each call of a model adds to the cost of a look.
_SECONDS_IF_NEEDED = 0.1
_SECONDS_TO_CONFIRM = 1.0
_SECONDS_FOR_A_CALL = 0.005


class Routine:
    """Pauses the watch on the model once several steps in a row have been alike.

    Watching costs some tenths of a millisecond in each step.
    """

    def __init__(self) -> None:
        self.batches = 0
        self.backward_passes = 0
        self.look_at = 0.0
        self._pattern: object = None
        self._steps_alike = 0
        self._can_be_trusted = True

    def distrust(self) -> None:
        """A step was miscounted for want of watching, which must not happen again."""
        self._can_be_trusted = False

    def has_been_trusted(self) -> bool:
        return self._steps_alike >= _STEPS_TO_TRUST

    def follows(self, batches: int, backward_passes: int, samples: float | None = None) -> bool:
        """Takes a step that was watched, and says whether it was like the one before."""
        pattern = (batches, backward_passes, samples)
        is_alike = pattern == self._pattern
        self._steps_alike = self._steps_alike + 1 if is_alike else 0
        self._pattern, self.batches, self.backward_passes = pattern, batches, backward_passes
        return is_alike

    def interrupt(self) -> None:
        self._steps_alike = 0

    def allows_a_pause(self, model_is_needed: bool, calls: int) -> bool:
        pause = _SECONDS_IF_NEEDED if model_is_needed else _SECONDS_TO_CONFIRM
        self.look_at = perf_counter() + pause + calls * _SECONDS_FOR_A_CALL
        return self._can_be_trusted and self.has_been_trusted()


class Ledger:
    def __init__(self, watches_model: bool) -> None:
        self.watch = ModelWatch(self._on_call)
        self.tokens = tokens.TokenTotals()
        self.is_watching = self._may_watch = watches_model
        self._deliveries: deque[Delivery] = deque(maxlen=_MOST_DELIVERIES)
        self._latest: Delivery | None = None
        self._reconciler = Reconciler()
        self._routine = Routine()
        self._last_without_loader: Tally | None = None
        # With no loader: the watch was paused when this step began.
        self._is_unwatched_step = False

    def resume_watching(self) -> None:
        if self.is_watching:
            self.watch.start()

    def stop_watching(self) -> None:
        """For good."""
        self.is_watching = self._may_watch = False
        self.watch.stop()

    def deliver(self, delivery: Delivery, batch: Any, is_training_thread: bool) -> None:
        if not self.is_watching and self._may_watch:
            is_usual = delivery.record.trains and delivery.with_gradients
            if not is_usual or len(self._deliveries) >= self._routine.batches:
                self._wake(delivery.record)
            elif self._reconciler.spare and delivery.size != self._reconciler.recent[-1].size:
                self.is_watching = True  # It was fetched ahead, so it belongs to another step.
        self._deliveries.append(delivery)
        if is_training_thread:
            self._latest = delivery
        else:
            self._reconciler.is_fed_by_a_thread = True
            self._routine.distrust()
        if self.is_watching:
            arrays = arrays_in(batch)
            delivery.shapes = shapes_of(arrays)
            self.watch.loader_masks = tokens.masks_in(arrays) if is_training_thread else []

    def _wake(self, record: Pass) -> None:
        self.is_watching = True
        for unseen in self._deliveries:
            # Only this once is a batch's fate inferred: a loader beside it means that it trains as usual.
            self._routine.distrust()
            unseen.is_trusted |= unseen.record is not record
            unseen.met_model = True

    def pass_ended(self) -> None:
        """What the model does next is not owed to that pass's last batch, and may use one fetched ahead."""
        self._latest = None
        self.is_watching |= self._may_watch and self._reconciler.spare > 0

    def backward_began(self) -> None:
        if self.is_watching:
            self.watch.backward_began()
        if self._latest is not None:
            self._latest.precedes_backward = True
        if not self.is_watching:
            self.watch.backward_passes += 1
            for delivery in self._deliveries:
                delivery.is_trusted = True

    def _on_call(self, call: Call | None) -> None:
        if self._latest is not None:
            self._latest.met_model |= call is None or call.model.is_module
            if call is not None:
                self._latest.calls.append(call)

    def latest_pass(self, live_only: bool) -> Pass | None:
        """For a step that no optimizer ends: the pass that it would have used."""
        fetched = dict.fromkeys(delivery.record for delivery in reversed(list(self._deliveries)))
        eligible = [record for record in fetched if record.may_train and (record.is_live() or not live_only)]
        return max(eligible, key=lambda record: (record.trains, record.with_gradients), default=None)

    def holds_batch_of(self, record: Pass) -> bool:
        return any(delivery.record is record for delivery in reversed(list(self._deliveries)))

    def take_pass(self, record: Pass | None) -> Tally | None:
        """Ends such a step, with all that this pass and the other training passes gave."""
        deliveries = [each for each in self._take_deliveries() if each.record is record or each.record.trains]
        self.watch.clear()
        return tally_of(deliveries) if deliveries else None

    def take_step(self, may_use_spare: bool) -> Tally | None:
        """Ends an optimizer's step. None if it trained on nothing new, or on nothing that can be counted."""
        if self._latest is not None:
            self._latest.precedes_backward = True
        deliveries = self._take_deliveries()
        if not self.is_watching and deliveries and all([delivery.record.trains for delivery in deliveries]):
            tally: Tally | None = tally_of(deliveries)
            self.is_watching = self._may_watch and perf_counter() >= self._routine.look_at
        else:
            tally = self._count(
                [delivery for delivery in deliveries if delivery.record.may_train], may_use_spare
            )
        self.watch.clear()
        if self.is_watching:
            self.watch.start()
        return tally

    def _take_deliveries(self) -> list[Delivery]:
        # One by one, since another thread may be adding more.
        self._latest = None
        return [self._deliveries.popleft() for _ in range(len(self._deliveries))]

    def _count(self, deliveries: list[Delivery], may_use_spare: bool) -> Tally | None:
        reconciler, calls = self._reconciler, model_calls.bringing_samples(self.watch.calls)
        was_watched = not self._is_unwatched_step and not any(each.is_trusted for each in deliveries)
        tally = reconciler.count(deliveries, calls, self.watch.backward_passes, may_use_spare)
        if tally is not None:
            self._is_unwatched_step = False
            self._routine.follows(len(reconciler.recent), 0)
            if not reconciler.was_as_delivered:
                self._routine.interrupt()
            elif len(deliveries) == len(reconciler.recent):
                self._pause_if_allowed(model_is_needed=any(call.tokens for call in calls))
        elif may_use_spare and not reconciler.recent:
            tally = self._repeat_last_count() if self._is_unwatched_step else self._count_by_model(calls)
            self._is_unwatched_step = self._last_without_loader is not None and not self.is_watching
        if was_watched and (tally is not None or may_use_spare):
            self._count_tokens(calls, tally)
        return tally

    def _pause_if_allowed(self, model_is_needed: bool) -> None:
        if self._routine.allows_a_pause(model_is_needed, self.watch.calls_seen):
            self.is_watching = False
            self.watch.stop()

    def _count_by_model(self, calls: list[Call]) -> Tally | None:
        self.watch.loader_masks = None
        # A frozen or checkpointed model gets no gradient, and still shows the batch.
        calls = calls or self.watch.calls[-1:]
        if not calls:
            return None
        tally = self._last_without_loader = Tally(model_calls.count_rows(calls), calls[0].rows, BY_THE_MODEL)
        was_trusted = self._routine.has_been_trusted()
        if not self._routine.follows(0, self.watch.backward_passes, tally.samples) and was_trusted:
            self._routine.distrust()
        self._pause_if_allowed(model_is_needed=True)
        return tally

    def _repeat_last_count(self) -> Tally:
        last, routine = self._last_without_loader, self._routine
        assert last is not None
        if self.watch.backward_passes == routine.backward_passes:
            self.is_watching |= self._may_watch and perf_counter() >= routine.look_at
            return last
        routine.distrust()
        self.is_watching = self._may_watch
        share = self.watch.backward_passes / max(1, routine.backward_passes)
        return Tally(last.samples * share, last.batch_size, last.method)

    def _count_tokens(self, calls: list[Call], tally: Tally | None) -> None:
        # Only the first model's: a later one may take positions, or the targets.
        model = next((call.model for call in calls if call.tokens), None)
        if model is not None:
            counts = [call.tokens for call in calls if call.tokens and call.model is model]
            self.tokens.add(counts, tally.samples if tally else 0)
