"""Decides whether the switched program learns what the untouched one does."""

from __future__ import annotations

import math
from statistics import mean
from typing import Any, NamedTuple

from trawl.learning.replay import Replay, Update, norm_of

# The relative error of rounding to bf16, the coarsest type that a switch sets.
ROUNDING = 2.0**-8
# A difference may be this many times what rounding or a seed makes.
_MARGIN = 3
# Shares of the untouched value.
_LOSS_ALWAYS_ALLOWED = 0.02
_GRADIENT_ALWAYS_ALLOWED = 0.05
# In a small batch, one ReLU that rounding flips moves the gradients by several percent.
_COARSE_GRADIENT_ALWAYS_ALLOWED = 0.25
_GRADIENT_NEVER_ALLOWED = 0.7
# A matrix's gradient is spoilt above the first, unless rounding alone moves it by the second.
_MATRIX_SPOILT, _MATRIX_IS_NOISE = 0.8, 0.25
_ROUNDS = 2
_SEEDS, _SEEDS_IN_DOUBT = 3, 8


class Changed(Exception):
    """Says what differs, with the figure."""


class NotComparable(Exception):
    pass


def percent(share: float) -> str:
    if share < 1e-6:
        return "less than 0.0001%" if share else "0%"
    return f"{100 * share:.0f}%" if share >= 0.1 else f"{100 * share:.2g}%"


def _share(difference: float, whole: float) -> float:
    return difference / abs(whole) if whole else math.inf if difference else 0.0


class _Difference(NamedTuple):
    loss: float
    gradient: float
    by_weight: list[float]


def _difference(one: tuple[float, list[Any]], other: tuple[float, list[Any]]) -> _Difference:
    sizes = [norm_of([gradient]) for gradient in one[1]]
    gaps = [norm_of([a, b] if a is None or b is None else [a - b]) for a, b in zip(one[1], other[1])]
    return _Difference(
        _share(abs(one[0] - other[0]), one[0]),
        _share(math.hypot(*gaps), math.hypot(*sizes)),
        [gap / size if size else 0.0 for gap, size in zip(gaps, sizes)],
    )


def compare_gradients(replay: Replay, update: Update, rounds_coarsely: bool) -> tuple[float, float]:
    """On the same weights and batch. Returns the shares by which the loss and the gradients differ."""
    untouched = replay.gradients(update, switched=False)
    if not math.isfinite(untouched[0] + norm_of(untouched[1])):
        raise NotComparable("the untouched program's loss or gradients are not finite")
    switched = replay.gradients(update, switched=True)
    if not math.isfinite(switched[0]):
        raise Changed(f"the loss is {switched[0]} where the untouched program's is {untouched[0]:.4g}")
    if not math.isfinite(norm_of(switched[1])):
        raise Changed(
            f"the gradients overflow, where the untouched program's have a norm of {norm_of(untouched[1]):.4g}"
        )
    found = _difference(untouched, switched)
    del switched
    loss_limit = _LOSS_ALWAYS_ALLOWED
    limit = _COARSE_GRADIENT_ALWAYS_ALLOWED if rounds_coarsely else _GRADIENT_ALWAYS_ALLOWED
    noisy = [0.0] * len(found.by_weight)
    is_in_doubt = found.loss > loss_limit or found.gradient > limit or max(found.by_weight) > _MATRIX_SPOILT
    is_random = is_in_doubt and replay.is_random(update)
    for seed in range(1, _SEEDS + 1) if is_in_doubt else ():
        # How far the untouched program moves under such rounding, which deep networks amplify greatly.
        # Any randomness that is left may also have been drawn in another order.
        noise = _difference(untouched, replay.gradients(update, False, seed, ROUNDING))
        noisy = list(map(max, noisy, noise.by_weight))
        if rounds_coarsely or is_random:
            loss_limit = max(loss_limit, _MARGIN * noise.loss)
            limit = max(limit, min(_GRADIENT_NEVER_ALLOWED, _MARGIN * noise.gradient))
        if is_random:
            limit = max(limit, _MARGIN / 2 * noise.gradient)
    where = "on the same weights and batch"
    if found.gradient > limit:
        raise Changed(
            f"{where} the gradients differ by {percent(found.gradient)}, and {percent(limit)} is allowed"
        )
    if found.loss > loss_limit:
        raise Changed(
            f"{where} the loss differs by {percent(found.loss)}, and {percent(loss_limit)} is allowed"
        )
    # Adam makes much of a gradient that is too small to show in the sum.
    for weight, share, by_chance in zip(replay.weights, found.by_weight, noisy):
        if weight.ndim > 1 and share > _MATRIX_SPOILT and by_chance < _MATRIX_IS_NOISE:
            names = (
                name for model in replay.models for name, each in model.named_parameters() if each is weight
            )
            raise Changed(f"{where} the gradient of {next(names, 'one weight')} differs by {percent(share)}")
    return found.loss, found.gradient


def compare_curves(replay: Replay, steps: list[list[Update]]) -> str:
    """Returns the figures in words.

    A seed also rounds the weights, and a small difference always passes. Otherwise a program with no dropout whose
    batches are all alike would have no spread.
    """
    switched = replay.curve(steps, _ROUNDS, True, 0, 0)
    curves = [replay.curve(steps, _ROUNDS, False, 0, 0)]
    for seeds in (_SEEDS, _SEEDS_IN_DOUBT):
        curves += [replay.curve(steps, _ROUNDS, False, seed, ROUNDING) for seed in range(len(curves), seeds)]
        if not all(math.isfinite(loss) for curve in curves for loss in curve):
            raise NotComparable(
                "the untouched program's loss is not finite when its first steps are repeated"
            )
        size = mean(map(abs, curves[0]))
        spread = _share(max(max(losses) - min(losses) for losses in zip(*curves)), size)
        gap = _share(max(abs(one - other) for one, other in zip(switched, curves[0])), size)
        over = f"over {_ROUNDS * len(steps)} steps"
        if not math.isfinite(sum(switched)):
            raise Changed(
                f"{over} the loss becomes {sum(switched)}, and the untouched program's is {size:.4g}"
            )
        words = f"{over} the loss differs by {percent(gap)}, where {seeds} seeds differ by {percent(spread)}"
        if gap <= _MARGIN * spread + _LOSS_ALWAYS_ALLOWED:
            return words
    raise Changed(words)
