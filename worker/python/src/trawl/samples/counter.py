"""Collects the batches and the model's calls between steps, and has them counted."""

from __future__ import annotations

from collections import deque
from time import perf_counter
from typing import Any

from trawl.loaders.loops import LoaderLoop
from trawl.model import tokens
from trawl.model.calls import Call, bringing_samples, count_rows
from trawl.model.watch import ModelWatch
from trawl.samples.counts import BY_THE_MODEL, LoadedBatch, StepCount, count_of
from trawl.samples.reconcile import Reconciler
from trawl.shapes import arrays_in, shapes_of

# Bounds the memory of a program that loads for hours without a step.
_MOST_BATCHES = 100_000
_STEPS_TO_TRUST = 8
# Between looks, which keeps their cost near half a percent: where only the model gives a figure, and where it
# merely confirms the loader's. Each call of a model adds to the cost of a look.
_SECONDS_IF_NEEDED = 0.1
_SECONDS_TO_CONFIRM = 1.0
_SECONDS_FOR_A_CALL = 0.005


class WatchSchedule:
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


class StepCounter:
    def __init__(self, watches_model: bool) -> None:
        self.watch = ModelWatch(self._on_call)
        self.tokens = tokens.TokenTotals()
        self.is_watching = self._may_watch = watches_model
        self._batches: deque[LoadedBatch] = deque(maxlen=_MOST_BATCHES)
        self._latest: LoadedBatch | None = None
        self._reconciler = Reconciler()
        self._schedule = WatchSchedule()
        self._last_without_loader: StepCount | None = None
        # With no loader: the watch was paused when this step began.
        self._is_unwatched_step = False

    @property
    def loop_in_hand(self) -> LoaderLoop | None:
        """The loop whose batch the program is working on."""
        latest = self._latest
        return None if latest is None else latest.loop

    def resume_watching(self) -> None:
        if self.is_watching:
            self.watch.start()

    def stop_watching(self) -> None:
        """For good."""
        self.is_watching = self._may_watch = False
        self.watch.stop()

    def add_batch(self, loaded: LoadedBatch, batch: Any, is_training_thread: bool) -> None:
        if not self.is_watching and self._may_watch:
            is_usual = loaded.loop.trains and loaded.with_gradients
            if not is_usual or len(self._batches) >= self._schedule.batches:
                self._wake(loaded.loop)
            elif self._reconciler.prefetched and loaded.size != self._reconciler.recent[-1].size:
                self.is_watching = True  # It was fetched ahead, so it belongs to another step.
        self._batches.append(loaded)
        if is_training_thread:
            self._latest = loaded
        else:
            self._reconciler.is_read_by_a_thread = True
            self._schedule.distrust()
        if self.is_watching:
            arrays = arrays_in(batch)
            loaded.shapes = shapes_of(arrays)
            self.watch.loader_masks = tokens.masks_in(arrays) if is_training_thread else []

    def _wake(self, loop: LoaderLoop) -> None:
        self.is_watching = True
        for unseen in self._batches:
            # Only this once is a batch's fate inferred: a loader beside it means that it trains as usual.
            self._schedule.distrust()
            unseen.is_trusted |= unseen.loop is not loop
            unseen.met_model = True

    def loop_ended(self) -> None:
        """What the model does next is not owed to that loop's last batch, and may use one fetched ahead."""
        self._latest = None
        self.is_watching |= self._may_watch and self._reconciler.prefetched > 0

    def backward_began(self) -> None:
        if self.is_watching:
            self.watch.backward_began()
        if self._latest is not None:
            self._latest.precedes_backward = True
        if not self.is_watching:
            self.watch.backward_passes += 1
            for loaded in self._batches:
                loaded.is_trusted = True

    def _on_call(self, call: Call | None) -> None:
        if self._latest is not None:
            self._latest.met_model |= call is None or call.model.is_module
            if call is not None:
                self._latest.calls.append(call)

    def latest_loop(self, live_only: bool) -> LoaderLoop | None:
        """For a step that no optimizer ends: the loop that it would have used."""
        fetched = dict.fromkeys(loaded.loop for loaded in reversed(list(self._batches)))
        eligible = [loop for loop in fetched if loop.may_train and (loop.is_live() or not live_only)]
        return max(eligible, key=lambda loop: (loop.trains, loop.with_gradients), default=None)

    def holds_batch_of(self, loop: LoaderLoop) -> bool:
        return any(loaded.loop is loop for loaded in reversed(list(self._batches)))

    def take_loop(self, loop: LoaderLoop | None) -> StepCount | None:
        """Ends such a step, with all that this loop and the other training loops gave."""
        batches = [each for each in self._take_batches() if each.loop is loop or each.loop.trains]
        self.watch.clear()
        return count_of(batches) if batches else None

    def take_step(self, may_use_prefetched: bool) -> StepCount | None:
        """Ends an optimizer's step. None if it trained on nothing new, or on nothing that can be counted."""
        if self._latest is not None:
            self._latest.precedes_backward = True
        batches = self._take_batches()
        if not self.is_watching and batches and all([loaded.loop.trains for loaded in batches]):
            count: StepCount | None = count_of(batches)
            self.is_watching = self._may_watch and perf_counter() >= self._schedule.look_at
        else:
            count = self._count([loaded for loaded in batches if loaded.loop.may_train], may_use_prefetched)
        self.watch.clear()
        if self.is_watching:
            self.watch.start()
        return count

    def _take_batches(self) -> list[LoadedBatch]:
        # One by one, since another thread may be adding more.
        self._latest = None
        return [self._batches.popleft() for _ in range(len(self._batches))]

    def _count(self, batches: list[LoadedBatch], may_use_prefetched: bool) -> StepCount | None:
        reconciler, calls = self._reconciler, bringing_samples(self.watch.calls)
        was_watched = not self._is_unwatched_step and not any(each.is_trusted for each in batches)
        count = reconciler.count(batches, calls, self.watch.backward_passes, may_use_prefetched)
        if count is not None:
            self._is_unwatched_step = False
            self._schedule.follows(len(reconciler.recent), 0)
            if not reconciler.was_as_delivered:
                self._schedule.interrupt()
            elif len(batches) == len(reconciler.recent):
                self._pause_if_allowed(model_is_needed=any(call.tokens for call in calls))
        elif may_use_prefetched and not reconciler.recent:
            count = self._repeat_last_count() if self._is_unwatched_step else self._count_by_model(calls)
            self._is_unwatched_step = self._last_without_loader is not None and not self.is_watching
        if was_watched and (count is not None or may_use_prefetched):
            self._count_tokens(calls, count)
        return count

    def _pause_if_allowed(self, model_is_needed: bool) -> None:
        if self._schedule.allows_a_pause(model_is_needed, self.watch.calls_seen):
            self.is_watching = False
            self.watch.stop()

    def _count_by_model(self, calls: list[Call]) -> StepCount | None:
        self.watch.loader_masks = None
        # A frozen or checkpointed model gets no gradient, and still shows the batch.
        calls = calls or self.watch.calls[-1:]
        if not calls:
            return None
        count = self._last_without_loader = StepCount(count_rows(calls), calls[0].rows, BY_THE_MODEL)
        was_trusted = self._schedule.has_been_trusted()
        if not self._schedule.follows(0, self.watch.backward_passes, count.samples) and was_trusted:
            self._schedule.distrust()
        self._pause_if_allowed(model_is_needed=True)
        return count

    def _repeat_last_count(self) -> StepCount:
        last, schedule = self._last_without_loader, self._schedule
        assert last is not None
        if self.watch.backward_passes == schedule.backward_passes:
            self.is_watching |= self._may_watch and perf_counter() >= schedule.look_at
            return last
        schedule.distrust()
        self.is_watching = self._may_watch
        share = self.watch.backward_passes / max(1, schedule.backward_passes)
        return StepCount(last.samples * share, last.batch_size, last.method)

    def _count_tokens(self, calls: list[Call], count: StepCount | None) -> None:
        # Only the first model's: a later one may take positions, or the targets.
        model = next((call.model for call in calls if call.tokens), None)
        if model is not None:
            counts = [call.tokens for call in calls if call.tokens and call.model is model]
            self.tokens.add(counts, count.samples if count else 0)
