"""Counts a step's samples from what the loaders delivered and what the model trained on.

The loader says what a sample is, since a model may see each twice, or see a batch as one row of tokens or one graph.
The model says which batches were trained on, and shows when an item of the data set is itself a batch.
"""

from __future__ import annotations

import math

from trawl.model.calls import Call
from trawl.samples.counts import BY_THE_MODEL, LoadedBatch, StepCount, count_of, total_of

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
        self.prefetched = 0.0
        # The last step's, for a step whose batches were fetched ahead.
        self.recent: list[LoadedBatch] = []
        self.is_read_by_a_thread = False
        # Whether the loaders alone would have given the last count.
        self.was_as_delivered = False
        self._contradictions = 0
        self._is_first_step = True

    def count(
        self, delivered: list[LoadedBatch], calls: list[Call], backward_passes: int, may_use_prefetched: bool
    ) -> StepCount | None:
        """`calls` are those that brought trained samples. None if no loader's samples were trained."""
        trained = self._used_for_training(delivered, calls)
        self._is_first_step = False
        if not trained and not (self.prefetched and may_use_prefetched):
            return None
        shows_sizes = all([_count_again(loaded, calls) for loaded in trained])
        trusted = [each for each in trained if each.is_trusted or each.loop.is_trusted]
        checked = [each for each in trained if not (each.is_trusted or each.loop.is_trusted)]
        rows = _rows_trained(calls, checked + self.recent) if checked or not trained else None
        if rows is not None:
            checked = _reaching_the_model(_with_evaluated(checked, delivered, sum(rows)), rows)
            samples = self._limit_to(sum(rows), checked)
        elif trained:
            samples = total_of(checked)
        else:
            samples = min(self.prefetched, total_of(self.recent[-max(1, backward_passes) :]))
            self.prefetched -= samples
        used = trusted + checked or self.recent
        count, samples = count_of(used), samples + total_of(trusted)
        count.problem = count.problem or self._lasting_contradiction(checked, calls)
        self.was_as_delivered = (
            bool(trained) and shows_sizes and count.samples == samples and not self._contradictions
        )
        count.samples, self.recent = samples, used[-_MOST_RECENT:]
        if rows is not None and count.batch_size:
            count.batch_size = min(count.batch_size, sum(rows))
            count.batches = max(1, round(samples / (used[0].samples or 1)))
        return count if samples or trained else None

    def _used_for_training(self, batches: list[LoadedBatch], calls: list[Call]) -> list[LoadedBatch]:
        """Leaves out the batches that were only evaluated, and those of surveys and peeks."""
        trained, of_ended_loops = [], []
        for loaded in batches:
            loop = loaded.loop
            is_followed = loaded.is_trusted or (
                any(call.is_trained for call in loaded.calls) if calls else loaded.precedes_backward
            )
            if not is_followed and (loaded.met_model or not loaded.with_gradients):
                continue
            if loop.trains or loop.is_live():
                trained.append(loaded)
            elif self._is_first_step:
                continue
            # A loop may call next(iter(loader)) for each batch.
            elif is_followed or (calls and loop.batches == 1 and not loop.exhausted):
                trained.append(loaded)
            else:
                of_ended_loops.append(loaded)
        return trained or of_ended_loops

    def _limit_to(self, rows: int, batches: list[LoadedBatch]) -> float:
        """No more than reached the model, and no more than was delivered."""
        fresh = total_of(batches)
        batch = max(loaded.samples or 0 for loaded in batches + self.recent)
        is_ahead = not batches or self.is_read_by_a_thread or self.prefetched <= _LOOKAHEAD * batch
        if not is_ahead and self.prefetched > _DEEPEST_QUEUE * batch:
            self.prefetched = 0.0
        samples = min(rows, fresh + self.prefetched if is_ahead else fresh)
        self.prefetched += fresh - samples
        if fresh - samples > _LOOKAHEAD * batch and not batches[-1].loop.trains:
            batches[-1].loop.was_resumed = not self.is_read_by_a_thread
        return samples

    def _lasting_contradiction(self, batches: list[LoadedBatch], calls: list[Call]) -> str:
        found = _contradiction(batches, calls, self.prefetched)
        self._contradictions = self._contradictions + 1 if found else 0
        return found if self._contradictions >= _CONTRADICTIONS_TO_FAIL else ""


def _with_evaluated(kept: list[LoadedBatch], delivered: list[LoadedBatch], rows: int) -> list[LoadedBatch]:
    """Gradient caching runs each batch without gradients first, and a teacher may label it first."""
    live = [each for each in delivered if not each.is_trusted and each.loop.is_live()]
    return live if len(live) > len(kept) and total_of(live) == rows else kept


def _count_again(loaded: LoadedBatch, calls: list[Call]) -> bool:
    """Where the model shows that an item is a batch. False if only the model shows the batch's size."""
    loop, sizer = loaded.loop, loaded.loop.sizer
    if sizer.is_given:
        return True
    if loaded.size is None:
        shown = [call for call in loaded.calls if call.is_trained and len(call.shape) > 1]
        if shown:
            loaded.size = loaded.samples = shown[0].rows
            sizer.method = BY_THE_MODEL
        return False
    if not sizer.inner_axes and not loop.trains and not sizer.knows_items:
        sizer.inner_axes = _inner_batch_axes(loaded, calls)
    if sizer.inner_axes and loaded.shapes:
        size = sizer.unfold(loaded.shapes[0])
        loaded.size = loaded.samples = loop.batch_size_seen = size
        if loaded.shapes[0][0] != size:
            loaded.shapes = [(size, *shape[2:]) for shape in loaded.shapes]
    return True


def _inner_batch_axes(loaded: LoadedBatch, calls: list[Call]) -> int:
    """How many leading axes count the samples, if the data set's items are batches. Otherwise 0."""
    shapes, size = loaded.shapes, loaded.size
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


def _rows(call: Call, batches: list[LoadedBatch]) -> int | None:
    """The call's rows if each is a sample, else None."""
    rows, rest = call.shape[0], math.prod(call.shape[1:])
    sizes = {int(loaded.size) for loaded in batches if loaded.size}
    if rows in sizes:
        return rows
    for loaded in batches:
        for shape in loaded.shapes:
            if len(shape) > 1 and shape[0] == loaded.size and math.prod(shape[1:]) == rest:
                return rows
    if call.shape[1] in sizes:
        return call.shape[1]
    return rows if rows == sum(sizes) or any(rows % size == 0 for size in sizes) else None


def _rows_trained(calls: list[Call], batches: list[LoadedBatch]) -> list[int] | None:
    """The samples in each call. None if the model's input does not show them."""
    if any(call.may_take_weights for call in calls):
        return None
    rows = [_rows(call, batches) for call in calls if len(call.shape) > 1]
    known = [count for count in rows if count is not None]
    return known if known and len(known) == len(rows) else None


def _reaching_the_model(batches: list[LoadedBatch], rows: list[int]) -> list[LoadedBatch]:
    """Of loaders that run side by side, one may serve only a teacher, or nothing."""
    if len({loaded.loop for loaded in batches}) < 2 or max(rows) >= total_of(batches):
        return batches
    sizes = {loaded.size for loaded in batches}
    reached = {count for count in rows if count in sizes}
    if not all(count in sizes for count in rows):
        reached |= {int(size) for size in sizes if size and any(count % size == 0 for count in rows)}
    return [loaded for loaded in batches if loaded.size in reached] or batches


def _contradiction(batches: list[LoadedBatch], calls: list[Call], prefetched: float) -> str:
    """Says how the two differ, if no usual way of passing batches to a model explains it."""
    inputs = [call for call in calls if len(call.shape) > 1]
    if not inputs or len({loaded.loop for loaded in batches}) != 1:
        return ""
    size, shapes = int(batches[0].size or 0), [shape for each in batches for shape in each.shapes]
    if size > 1 and not (shapes and all(shape[0] == size for shape in batches[0].shapes)):
        return ""  # Graphs, packed tokens and text have no axis for the samples.
    total, rows = total_of(batches), sum(call.shape[0] for call in inputs)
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
        if lead <= total + prefetched and _rows(call, batches) is not None:
            return ""
    return (
        f"the loader ({batches[0].loop.describe()}) delivered {total:g} for a step, "
        f"but the model trained on an input of shape {list(inputs[0].shape)}"
    )
