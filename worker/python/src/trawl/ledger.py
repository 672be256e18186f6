"""Collects the batches and the model's calls between optimizer steps, and counts the samples that were trained."""

from __future__ import annotations

from collections import deque
from typing import Any

from trawl import model_calls, reconciling, tokens
from trawl.model_calls import Call
from trawl.model_watch import ModelWatch
from trawl.passes import Delivery, Pass
from trawl.reconciling import total_of
from trawl.shapes import arrays_in, shapes_of

# After so many steps alike, the model is left alone until the program does something else.
_STEPS_TO_TRUST = 8
# A program may fetch so many batches ahead of its model. More were skipped.
_LOOKAHEAD = 2
_MOST_DELIVERIES = 100_000
_BY_THE_MODEL = "the model's input"


class Tally:
    """What one step trained on."""

    __slots__ = ("batch_size", "batches", "method", "passes", "problem", "samples")

    def __init__(self, samples: float, batch_size: float | None, method: str) -> None:
        self.samples = samples
        # Of one batch, as it was seen, whatever the unit of `samples`.
        self.batch_size = batch_size
        self.method = method
        self.batches = 1
        # The one that was fetched last comes last.
        self.passes: list[Pass] = []
        # Why the count cannot be relied on.
        self.problem = ""


def _tally_of(deliveries: list[Delivery]) -> Tally:
    last = deliveries[-1]
    tally = Tally(last.samples or 0, last.size, last.record.counter.method)
    tally.passes = [last.record]
    if len(deliveries) > 1:
        tally.samples, tally.batches = total_of(deliveries), len(deliveries)
        tally.passes = list(dict.fromkeys(delivery.record for delivery in reversed(deliveries)))[::-1]
        tally.batch_size = next(delivery.size for delivery in deliveries if delivery.record is last.record)
    return tally


class Ledger:
    def __init__(self, watches_model: bool) -> None:
        self.watch = ModelWatch(self._on_call)
        self.tokens = tokens.TokenTotals()
        self.is_watching = self._may_watch = watches_model
        self._deliveries: deque[Delivery] = deque(maxlen=_MOST_DELIVERIES)
        self._latest: Delivery | None = None
        # The last step's, for a step whose batches were fetched ahead.
        self._recent: list[Delivery] = []
        # Samples that were delivered and have not reached the model yet.
        self._spare = 0.0
        self._is_fed_by_a_thread = False
        self._may_rest = True
        self._usual_batches = self._steps_alike = self._contradictions = 0
        self._last_without_loader: Tally | None = None
        self._is_first_step = True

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
            if not is_usual or len(self._deliveries) >= self._usual_batches:
                self._wake(delivery.record)
        self._deliveries.append(delivery)
        if is_training_thread:
            self._latest = delivery
        else:
            self._is_fed_by_a_thread, self._may_rest = True, False
        if self.is_watching:
            arrays = arrays_in(batch)
            delivery.shapes = shapes_of(arrays)
            self.watch.loader_masks = tokens.masks_in(arrays) if is_training_thread else []

    def _wake(self, record: Pass) -> None:
        self.is_watching, self._steps_alike = True, 0
        for unseen in self._deliveries:
            # Only this once is a batch's fate inferred: a loader beside it means that it trains as usual.
            self._may_rest = False
            unseen.is_trusted |= unseen.record is not record
            unseen.met_model = True

    def pass_ended(self) -> None:
        """What the model does next is not owed to that pass's last batch."""
        self._latest = None

    def backward_began(self) -> None:
        if self.is_watching:
            self.watch.backward_began()
        if self._latest is not None:
            self._latest.precedes_backward = True
        if not self.is_watching:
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
        self.watch.take()
        return self._checked(_tally_of(deliveries), deliveries) if deliveries else None

    def take_step(self, may_use_spare: bool) -> Tally | None:
        """Ends an optimizer's step. None if it trained on nothing new, or on nothing that can be counted."""
        if not self.is_watching and len(self._deliveries) == 1 and self._deliveries[0].record.trains:
            self._latest = None
            return _tally_of([self._deliveries.popleft()])
        if self._latest is not None:
            self._latest.precedes_backward = True
        deliveries = [delivery for delivery in self._take_deliveries() if delivery.record.may_train]
        has_dozed = self.watch.has_dozed
        all_calls, backward_passes = self.watch.take()
        calls = model_calls.bringing_samples(all_calls)
        fed = self._without_bystanders(deliveries, calls)
        self._is_first_step = False
        if fed or (self._recent and self._spare and may_use_spare):
            tally = self._reconcile(fed, deliveries, calls, backward_passes)
        elif self._recent or not may_use_spare:
            tally = None
        else:
            # A frozen or checkpointed model gets no gradient, and still shows the batch.
            tally = self._count_without_loader(calls or all_calls[-1:], has_dozed)
        if tally is not None or may_use_spare:
            self._count_tokens(calls, tally, has_dozed)
        self.resume_watching()
        return tally

    def _take_deliveries(self) -> list[Delivery]:
        # One by one, since another thread may be adding more.
        self._latest = None
        return [self._deliveries.popleft() for _ in range(len(self._deliveries))]

    def _without_bystanders(self, deliveries: list[Delivery], calls: list[Call]) -> list[Delivery]:
        """Leaves out the batches that were only evaluated, and those of surveys and peeks."""
        fed, of_ended_passes = [], []
        for delivery in deliveries:
            record = delivery.record
            is_followed = delivery.is_trusted or (
                any(call.is_trained for call in delivery.calls) if calls else delivery.precedes_backward
            )
            if not is_followed and (delivery.met_model or not delivery.with_gradients):
                continue
            if record.trains or record.is_live():
                fed.append(delivery)
            elif self._is_first_step:
                continue
            # A loop may call next(iter(loader)) for each batch.
            elif is_followed or (calls and record.batches == 1 and not record.exhausted):
                fed.append(delivery)
            else:
                of_ended_passes.append(delivery)
        return fed or of_ended_passes

    def _reconcile(
        self, fed: list[Delivery], delivered: list[Delivery], calls: list[Call], backward_passes: int
    ) -> Tally | None:
        self._unfold(fed, calls)
        trusted = [each for each in fed if each.is_trusted or each.record.is_trusted]
        checked = [each for each in fed if not (each.is_trusted or each.record.is_trusted)]
        rows = reconciling.rows_trained(calls, checked + self._recent) if checked or not fed else None
        if rows is not None:
            # Gradient caching runs each batch without gradients first, and a teacher may label it first.
            live = [each for each in delivered if not each.is_trusted and each.record.is_live()]
            if len(live) > len(checked) and total_of(live) == sum(rows):
                checked = live
            checked = reconciling.reaching_the_model(checked, rows)
            samples = self._limit_to(sum(rows), checked)
        elif not fed:
            samples = min(self._spare, total_of(self._recent[-max(1, backward_passes) :]))
            self._spare -= samples
        else:
            samples = total_of(checked)
        used = trusted + checked or self._recent
        tally = self._checked(_tally_of(used), used)
        is_as_delivered = tally.samples == samples + total_of(trusted) and len(used) == len(delivered)
        tally.samples = samples + total_of(trusted)
        if rows is not None and tally.batch_size:
            tally.batch_size = min(tally.batch_size, sum(rows))
            tally.batches = max(1, round(tally.samples / (used[0].samples or 1)))
        tally.problem = tally.problem or self._lasting_contradiction(checked, calls)
        self._recent = used[-_MOST_DELIVERIES // 100 :]
        self._consider_resting(tally, is_as_delivered and not any(call.tokens for call in calls))
        return tally if tally.samples or fed else None

    def _unfold(self, deliveries: list[Delivery], calls: list[Call]) -> None:
        """Counts again where the model shows that an item is a batch, or is the only one to show a size."""
        for delivery in deliveries:
            counter = delivery.record.counter
            if counter.is_given:
                continue
            if delivery.size is None:
                shown = [call for call in delivery.calls if call.is_trained and len(call.shape) > 1]
                if shown:
                    delivery.size = delivery.samples = shown[0].rows
                    counter.method, self._may_rest = _BY_THE_MODEL, False
                continue
            if not counter.inner_axes and not delivery.record.trains and not counter.knows_items:
                counter.inner_axes = reconciling.inner_batch_axes(delivery, calls)
            if counter.inner_axes and delivery.shapes:
                delivery.size = delivery.samples = counter.unfold(delivery.shapes[0])
                delivery.record.batch_size_seen = delivery.size
                if delivery.shapes[0][0] != delivery.size:
                    delivery.shapes = [(delivery.size, *shape[2:]) for shape in delivery.shapes]

    def _limit_to(self, rows: int, deliveries: list[Delivery]) -> float:
        """No more than reached the model, and no more than was delivered."""
        fresh = total_of(deliveries)
        batch = max(delivery.samples or 0 for delivery in deliveries + self._recent)
        is_ahead = not deliveries or self._is_fed_by_a_thread or self._spare <= _LOOKAHEAD * batch
        samples = min(rows, fresh + self._spare if is_ahead else fresh)
        self._spare += fresh - samples
        if fresh - samples > _LOOKAHEAD * batch and not deliveries[-1].record.trains:
            deliveries[-1].record.was_resumed = not self._is_fed_by_a_thread
        return samples

    def _lasting_contradiction(self, deliveries: list[Delivery], calls: list[Call]) -> str:
        found = reconciling.contradiction(deliveries, calls, self._spare)
        self._contradictions = self._contradictions + 1 if found else 0
        return found if self._contradictions > _LOOKAHEAD else ""

    @staticmethod
    def _checked(tally: Tally, deliveries: list[Delivery]) -> Tally:
        for delivery in deliveries:
            if delivery.samples is None:
                tally.problem = f"a batch of {delivery.record.describe()} does not show how many it holds"
        return tally

    def _consider_resting(self, tally: Tally, is_plain: bool) -> None:
        is_alike = is_plain and tally.batches == self._usual_batches and not self._contradictions
        self._steps_alike, self._usual_batches = self._steps_alike + 1 if is_alike else 0, tally.batches
        if self._steps_alike >= _STEPS_TO_TRUST and self._may_rest and not self._spare:
            self.is_watching = False
            self.watch.stop()

    def _count_without_loader(self, calls: list[Call], has_dozed: bool) -> Tally | None:
        last = self._last_without_loader
        self.watch.loader_masks = None
        if has_dozed or not calls:
            return last if has_dozed else None
        tally = Tally(model_calls.count_rows(calls), calls[0].rows, _BY_THE_MODEL)
        self._steps_alike = self._steps_alike + 1 if last and last.samples == tally.samples else 0
        self.watch.may_doze = self._steps_alike >= _STEPS_TO_TRUST
        self._last_without_loader = tally
        return tally

    def _count_tokens(self, calls: list[Call], tally: Tally | None, has_dozed: bool) -> None:
        # Only the first model's: a later one may take positions, or the targets.
        model = next((call.model for call in calls if call.tokens), None)
        if model is not None and not has_dozed:
            counts = [call.tokens for call in calls if call.tokens and call.model is model]
            self.tokens.add(counts, tally.samples if tally else 0)
