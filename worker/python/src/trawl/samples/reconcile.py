"""Counts a step's samples from what the loaders delivered and what the model trained on.

The loader says what a sample is, since a model may see each twice, or see a batch as one row of tokens or one graph.
The model says which batches were trained on, and shows when an item of the data set is itself a batch.
"""

from __future__ import annotations

from trawl.loaders.loops import Delivery
from trawl.model.calls import Call
from trawl.samples import matching
from trawl.samples.counts import BY_THE_MODEL, Tally, tally_of, total_of

# In batches. A wrapper fetches one or two ahead of the model, and a queue a dozen. More than that were skipped.
_LOOKAHEAD = 2
_DEEPEST_QUEUE = 16
_CONTRADICTIONS_TO_FAIL = 3
_MOST_RECENT = 1000


class Reconciler:
    def __init__(self) -> None:
        # Samples that were delivered and have not reached the model yet.
        self.spare = 0.0
        # The last step's, for a step whose batches were fetched ahead.
        self.recent: list[Delivery] = []
        self.is_fed_by_a_thread = False
        # Whether the loaders alone would have given the last count.
        self.was_as_delivered = False
        self._contradictions = 0
        self._is_first_step = True

    def count(
        self, delivered: list[Delivery], calls: list[Call], backward_passes: int, may_use_spare: bool
    ) -> Tally | None:
        """`calls` are those that brought trained samples. None if no loader's samples were trained."""
        fed = self._without_bystanders(delivered, calls)
        self._is_first_step = False
        if not fed and not (self.spare and may_use_spare):
            return None
        shows_sizes = all([_count_again(delivery, calls) for delivery in fed])
        trusted = [each for each in fed if each.is_trusted or each.record.is_trusted]
        checked = [each for each in fed if not (each.is_trusted or each.record.is_trusted)]
        rows = matching.rows_trained(calls, checked + self.recent) if checked or not fed else None
        if rows is not None:
            checked = matching.reaching_the_model(_with_evaluated(checked, delivered, sum(rows)), rows)
            samples = self._limit_to(sum(rows), checked)
        elif fed:
            samples = total_of(checked)
        else:
            samples = min(self.spare, total_of(self.recent[-max(1, backward_passes) :]))
            self.spare -= samples
        used = trusted + checked or self.recent
        tally, samples = tally_of(used), samples + total_of(trusted)
        tally.problem = tally.problem or self._lasting_contradiction(checked, calls)
        self.was_as_delivered = (
            bool(fed) and shows_sizes and tally.samples == samples and not self._contradictions
        )
        tally.samples, self.recent = samples, used[-_MOST_RECENT:]
        if rows is not None and tally.batch_size:
            tally.batch_size = min(tally.batch_size, sum(rows))
            tally.batches = max(1, round(samples / (used[0].samples or 1)))
        return tally if samples or fed else None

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

    def _limit_to(self, rows: int, deliveries: list[Delivery]) -> float:
        """No more than reached the model, and no more than was delivered."""
        fresh = total_of(deliveries)
        batch = max(delivery.samples or 0 for delivery in deliveries + self.recent)
        is_ahead = not deliveries or self.is_fed_by_a_thread or self.spare <= _LOOKAHEAD * batch
        if not is_ahead and self.spare > _DEEPEST_QUEUE * batch:
            self.spare = 0.0
        samples = min(rows, fresh + self.spare if is_ahead else fresh)
        self.spare += fresh - samples
        if fresh - samples > _LOOKAHEAD * batch and not deliveries[-1].record.trains:
            deliveries[-1].record.was_resumed = not self.is_fed_by_a_thread
        return samples

    def _lasting_contradiction(self, deliveries: list[Delivery], calls: list[Call]) -> str:
        found = matching.contradiction(deliveries, calls, self.spare)
        self._contradictions = self._contradictions + 1 if found else 0
        return found if self._contradictions >= _CONTRADICTIONS_TO_FAIL else ""


def _with_evaluated(kept: list[Delivery], delivered: list[Delivery], rows: int) -> list[Delivery]:
    """Gradient caching runs each batch without gradients first, and a teacher may label it first."""
    live = [each for each in delivered if not each.is_trusted and each.record.is_live()]
    return live if len(live) > len(kept) and total_of(live) == rows else kept


def _count_again(delivery: Delivery, calls: list[Call]) -> bool:
    """Where the model shows that an item is a batch. False if only the model shows the batch's size."""
    record, counter = delivery.record, delivery.record.counter
    if counter.is_given:
        return True
    if delivery.size is None:
        shown = [call for call in delivery.calls if call.is_trained and len(call.shape) > 1]
        if shown:
            delivery.size = delivery.samples = shown[0].rows
            counter.method = BY_THE_MODEL
        return False
    if not counter.inner_axes and not record.trains and not counter.knows_items:
        counter.inner_axes = matching.inner_batch_axes(delivery, calls)
    if counter.inner_axes and delivery.shapes:
        size = counter.unfold(delivery.shapes[0])
        delivery.size = delivery.samples = record.batch_size_seen = size
        if delivery.shapes[0][0] != size:
            delivery.shapes = [(size, *shape[2:]) for shape in delivery.shapes]
    return True
