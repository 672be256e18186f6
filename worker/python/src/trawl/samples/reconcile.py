"""Counts a step's samples from what the loaders delivered and what the model trained on.

The loader says what a sample is, since a model may see each twice, or see a batch as one row of tokens or one graph.
The model says which batches were trained on, and shows when an item of the data set is itself a batch.
"""

from __future__ import annotations

import math

from trawl.model.calls import Call
from trawl.samples.counts import BY_THE_MODEL, Delivery, Tally, tally_of, total_of

# In batches. A wrapper fetches one or two ahead of the model, and a queue a dozen. More than that were skipped.
_LOOKAHEAD = 2
_DEEPEST_QUEUE = 16
_CONTRADICTIONS_TO_FAIL = 3
_MOST_RECENT = 1000
# One sample may be stacked with a second view of itself.
_VIEWS = 2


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
        rows = _rows_trained(calls, checked + self.recent) if checked or not fed else None
        if rows is not None:
            checked = _reaching_the_model(_with_evaluated(checked, delivered, sum(rows)), rows)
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
        found = _contradiction(deliveries, calls, self.spare)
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
        counter.inner_axes = _inner_batch_axes(delivery, calls)
    if counter.inner_axes and delivery.shapes:
        size = counter.unfold(delivery.shapes[0])
        delivery.size = delivery.samples = record.batch_size_seen = size
        if delivery.shapes[0][0] != size:
            delivery.shapes = [(size, *shape[2:]) for shape in delivery.shapes]
    return True


def _inner_batch_axes(delivery: Delivery, calls: list[Call]) -> int:
    """How many leading axes count the samples, if the data set's items are batches. Otherwise 0."""
    shapes, size = delivery.shapes, delivery.size
    inputs = [call.shape for call in calls if len(call.shape) > 1 and not call.is_list]
    if not shapes or not inputs or size is None or any(shape[0] == size for shape in inputs):
        return 0
    first = shapes[0]
    if len(first) > 2 and first[0] == size and first[1] > _VIEWS - (size == 1):
        # A label for each item, as a video has, says that the item is the sample.
        is_stacked = all(shape[:2] == first[:2] or (size == 1 and len(shape) == 1) for shape in shapes)
        if is_stacked and any(shape[0] == size * first[1] and shape[1] != size for shape in inputs):
            return 2
        if is_stacked and any(shape == (size * first[1], *first[2:]) for shape in inputs):
            return 2
    if size == 1 and len(first) > 1 and all(shape[0] == first[0] for shape in shapes):
        # A sequence of one sample, with time first, has a 1 next.
        return int(first[1] != 1 and any(shape[0] == first[0] for shape in inputs))
    return 0


def _rows(call: Call, deliveries: list[Delivery]) -> int | None:
    """The call's rows if each is a sample, else None."""
    rows, rest = call.shape[0], math.prod(call.shape[1:])
    sizes = {int(delivery.size) for delivery in deliveries if delivery.size}
    if rows in sizes:
        return rows
    for delivery in deliveries:
        for shape in delivery.shapes:
            if len(shape) > 1 and shape[0] == delivery.size and math.prod(shape[1:]) == rest:
                return rows
    if call.shape[1] in sizes:
        return call.shape[1]
    return rows if rows == sum(sizes) or any(rows % size == 0 for size in sizes) else None


def _rows_trained(calls: list[Call], deliveries: list[Delivery]) -> list[int] | None:
    """The samples in each call. None if the model's input does not show them."""
    if any(call.may_take_weights for call in calls):
        return None
    rows = [_rows(call, deliveries) for call in calls if len(call.shape) > 1]
    known = [count for count in rows if count is not None]
    return known if known and len(known) == len(rows) else None


def _reaching_the_model(deliveries: list[Delivery], rows: list[int]) -> list[Delivery]:
    """Of loaders that run side by side, one may feed only a teacher, or nothing."""
    if len({delivery.record for delivery in deliveries}) < 2 or max(rows) >= total_of(deliveries):
        return deliveries
    sizes = {delivery.size for delivery in deliveries}
    reached = {count for count in rows if count in sizes}
    if not all(count in sizes for count in rows):
        reached |= {int(size) for size in sizes if size and any(count % size == 0 for count in rows)}
    return [delivery for delivery in deliveries if delivery.size in reached] or deliveries


def _contradiction(deliveries: list[Delivery], calls: list[Call], spare: float) -> str:
    """Says how the two differ, if no usual way of feeding a model explains it."""
    inputs = [call for call in calls if len(call.shape) > 1]
    if not inputs or len({delivery.record for delivery in deliveries}) != 1:
        return ""
    size, shapes = int(deliveries[0].size or 0), [shape for each in deliveries for shape in each.shapes]
    if size > 1 and not (shapes and all(shape[0] == size for shape in deliveries[0].shapes)):
        return ""  # Graphs, packed tokens and text have no axis for the samples.
    total, rows = total_of(deliveries), sum(call.shape[0] for call in inputs)
    if not size or (size > 1 and rows % size == 0):
        return ""
    for call in inputs:
        lead = call.shape[0]
        if call.is_integer or call.is_list or call.may_take_weights:
            return ""
        if size in call.leading_sizes or any(lead in shape for shape in shapes):
            return ""
        if lead <= _VIEWS * total if size == 1 else lead % size == 0:
            return ""
        # Positions picked from within the samples, as by a mask.
        if size > 1 and any(len(shape) > len(call.shape) and shape[-1] == call.shape[-1] for shape in shapes):
            return ""
        if lead <= total + spare and _rows(call, deliveries) is not None:
            return ""
    return (
        f"the loader ({deliveries[0].record.describe()}) delivered {total:g} for a step, "
        f"but the model trained on an input of shape {list(inputs[0].shape)}"
    )
