"""Matches the shapes of the model's inputs with those of the loader's batches."""

from __future__ import annotations

import math

from trawl.loaders.loops import Delivery
from trawl.model.calls import Call
from trawl.samples.counts import total_of

# One sample may be stacked with a second view of itself.
_VIEWS = 2


def inner_batch_axes(delivery: Delivery, calls: list[Call]) -> int:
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


def rows_trained(calls: list[Call], deliveries: list[Delivery]) -> list[int] | None:
    """The samples in each call. None if the model's input does not show them."""
    if any(call.may_take_weights for call in calls):
        return None
    rows = [_rows(call, deliveries) for call in calls if len(call.shape) > 1]
    known = [count for count in rows if count is not None]
    return known if known and len(known) == len(rows) else None


def reaching_the_model(deliveries: list[Delivery], rows: list[int]) -> list[Delivery]:
    """Of loaders that run side by side, one may feed only a teacher, or nothing."""
    if len({delivery.record for delivery in deliveries}) < 2 or max(rows) >= total_of(deliveries):
        return deliveries
    sizes = {delivery.size for delivery in deliveries}
    reached = {count for count in rows if count in sizes}
    if not all(count in sizes for count in rows):
        reached |= {int(size) for size in sizes if size and any(count % size == 0 for count in rows)}
    return [delivery for delivery in deliveries if delivery.size in reached] or deliveries


def contradiction(deliveries: list[Delivery], calls: list[Call], spare: float) -> str:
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
