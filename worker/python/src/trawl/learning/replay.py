"""Runs the recorded steps again, with the switches or without, from the same weights."""

from __future__ import annotations

import math
import random
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

from trawl import frameworks
from trawl.learning.state import Generators, Snapshot
from trawl.learning.tape import Loss, Tape
from trawl.switches.loss_scaling import FIRST_SCALE
from trawl.switches.models import ModelCall
from trawl.switches.request import PRECISION
from trawl.switches.survey import weights_of
from trawl.switches.switchboard import Switchboard

_SMALLEST_SCALE = 2.0**-8
_SCALE_STEP = 4


class Update(NamedTuple):
    """The backward passes since the last update, and the optimizers that then stepped."""

    losses: list[Loss]
    # Each with the norm of the gradient that it was given, which shows any clipping.
    optimizers: list[tuple[Any, float]]


class ModelEntry(NamedTuple):
    """A tape's function that calls a model."""

    switches: Switchboard
    call: ModelCall

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        return self.switches.run_model(self.call, arguments, keywords)


def norm_of(tensors: list[Any]) -> float:
    dense = (tensor.to_dense() if tensor.is_sparse else tensor for tensor in tensors if tensor is not None)
    return math.sqrt(sum(float(tensor.norm()) ** 2 for tensor in dense))


class Replay:
    def __init__(self, torch: Any, tape: Tape, switches: Switchboard) -> None:
        survey = switches.survey
        self.weights = survey.weights
        self.models = survey.trained_models
        self._torch = torch
        self._tape = tape
        self._switches = switches
        self._scale = FIRST_SCALE
        self._snapshot = Snapshot(torch, survey.models, self.weights, survey.optimizers)
        self._devices = {weight.device for weight in self.weights}
        self._generators = Generators(torch, self._devices)

    def restore(self) -> None:
        self._reset(False)
        self._snapshot.restore_gradients()
        self._generators.restore()

    def gradients(
        self, update: Update, switched: bool, seed: int = 0, rounding: float = 0
    ) -> tuple[float, list[Any]]:
        """The loss, and each weight's gradient in the host's memory. `rounding` moves the weights by that share."""
        with self._run(switched, seed, rounding):
            loss, gradients = self._differentiate(update.losses[:1], self.weights)
        return loss, [each if each is None else each.to_dense().to("cpu", copy=True) for each in gradients]

    def is_random(self, update: Update) -> bool:
        with self._run(False, 0, 0):
            before = Generators(self._torch, self._devices)
            self._loss(update.losses[0])
            return before.have_been_drawn_from()

    def curve(
        self, steps: list[list[Update]], rounds: int, switched: bool, seed: int, rounding: float
    ) -> list[float]:
        """The mean loss of each round through the steps. A seed sets their order, the masks and the rounding."""
        means, order = [], random.Random(seed)
        with self._run(switched, seed, rounding):
            for _ in range(rounds):
                updates = [update for step in order.sample(steps, len(steps)) for update in step]
                means.append(sum(map(self._train, updates)) / len(updates))
        return means

    def _reset(self, switched: bool) -> None:
        self._switches.turn(False)
        self._switches.fit_optimizers()
        self._snapshot.restore_model()
        self._snapshot.restore_optimizers()
        self._switches.turn(switched)

    @contextmanager
    def _run(self, switched: bool, seed: int, rounding: float) -> Iterator[None]:
        self._reset(switched)
        self._generators.seed(seed)
        for weight in self.weights if rounding else ():
            weight.data.mul_(self._torch.empty_like(weight).uniform_(1 - rounding, 1 + rounding))
        self._generators.seed(seed)
        with self._torch.enable_grad(), ExitStack() as outside:
            # Lightning steps an optimizer within its own contexts.
            for device in {device.type for device in self._devices}:
                outside.enter_context(self._torch.autocast(device, enabled=False))
            yield

    def _loss(self, loss: Loss) -> Any:
        is_undone = self._switches.framework_sets_precision and not self._switches.is_on

        def call(function: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
            if is_undone and isinstance(function, ModelEntry):
                model = function.call.model()
                uncast = next(filter(None, (each.uncast_forward(model) for each in frameworks.known())), None)
                return function.call.call(arguments, keywords, uncast)
            return function(*arguments, **keywords)

        try:
            return self._tape.replay(loss, not is_undone, call)
        finally:
            # Half-precision copies of the weights are kept until the outermost autocast ends.
            self._torch.clear_autocast_cache()

    def _differentiate(self, losses: list[Loss], weights: list[Any]) -> tuple[float, list[Any]]:
        """In fp16 the scale falls until the gradients are finite, as a loss scaler's does over its first steps."""
        switches = self._switches
        is_half = switches.is_on and switches.wanted.get(PRECISION) == "fp16"
        is_scaled = is_half or (
            switches.survey.own_autocast == "float16" and not switches.framework_sets_precision
        )
        while True:
            scale = self._scale if is_scaled else 1
            total, sums = 0.0, [None] * len(weights)
            for loss in losses:
                value = self._loss(loss).sum()
                total += float(value.detach())
                parts = self._torch.autograd.grad(value * scale, weights, allow_unused=True)
                # The division also copies what a CUDA graph would overwrite.
                parts = [part if part is None else part / scale for part in parts]
                sums = [b if a is None else a if b is None else a + b for a, b in zip(sums, parts)]
            if (
                not is_scaled
                or not math.isfinite(total)
                or math.isfinite(norm_of(sums))
                or scale <= _SMALLEST_SCALE
            ):
                return total, sums
            self._scale /= _SCALE_STEP

    def _train(self, update: Update) -> float:
        held = (weight for optimizer, _ in update.optimizers for weight in weights_of(optimizer))
        weights = list({id(weight): weight for weight in held if weight.requires_grad}.values())
        loss, gradients = self._differentiate(update.losses, weights)
        for weight, gradient in zip(weights, gradients):
            is_dense = gradient is not None and not gradient.is_sparse
            weight.grad = self._torch.empty_like(weight).copy_(gradient) if is_dense else gradient
        for optimizer, limit in update.optimizers:
            own = [weight.grad for weight in weights_of(optimizer) if weight.grad is not None]
            if (norm := norm_of(own)) > limit > 0:
                for gradient in own:
                    gradient.mul_(limit / norm)
            # Past the wrapper by which a scheduler counts steps.
            type(optimizer).step(optimizer)
        return loss
