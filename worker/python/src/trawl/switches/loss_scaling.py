"""Loss scaling for fp16 that the program cannot see: outside a backward pass, gradients have their true size.

So clipping, accumulation and logging need no change. The scale is a power of two, and scaling is exact.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable
from typing import Any

from trawl import process
from trawl.switches.survey import Survey, weights_of

# As in torch.amp.GradScaler.
FIRST_SCALE = 2.0**16
_STEPS_TO_GROW = 2000
_PASSES_TO_INSPECT = 4


def _leaves(loss: Any) -> list[Any]:
    """The tensors whose `.grad` a backward pass will change."""
    waiting, seen, leaves = [loss.grad_fn], set(), []
    while waiting:
        node = waiting.pop()
        if node is not None and node not in seen:
            seen.add(node)
            waiting += [following for following, _ in node.next_functions]
            leaves += [node.variable] if hasattr(node, "variable") else []
    return leaves


def _gradients(weights: list[Any]) -> list[list[Any]]:
    """Grouped as PyTorch's operations on many tensors need."""
    groups: dict[Any, list[Any]] = {}
    for weight in weights:
        if (gradient := weight.grad) is not None:
            gradient = gradient._values() if gradient.is_sparse else gradient
            groups.setdefault((gradient.device, gradient.dtype), []).append(gradient)
    return list(groups.values())


class LossScaler:
    def __init__(self, survey: Survey) -> None:
        self.scale = FIRST_SCALE
        self._survey = survey
        self._good_steps = self._passes = 0
        self._has_other_leaves = False
        # For each optimizer and device, whether a gradient has overflowed since its last step.
        self._overflows: weakref.WeakKeyDictionary[Any, dict[Any, Any]] = weakref.WeakKeyDictionary()

    def backward(
        self, backward: Callable[..., None], losses: Any, /, *arguments: Any, **keywords: Any
    ) -> None:
        torch = process.loaded_torch()
        losses = [losses] if isinstance(losses, torch.Tensor) else list(losses)
        groups: list[tuple[Any, list[Any]]] = []
        known: set[int] = set()
        for optimizer in self._survey.optimizers:
            weights = [weight for weight in weights_of(optimizer) if id(weight) not in known]
            known.update(map(id, weights))
            groups.append((optimizer, weights))
        self._passes += 1
        if self._passes <= _PASSES_TO_INSPECT or self._has_other_leaves:
            # An input or a weight that no optimizer holds must get its true gradient too.
            others = {id(leaf): leaf for loss in losses for leaf in _leaves(loss) if id(leaf) not in known}
            self._has_other_leaves |= bool(others)
            groups.append((self, list(others.values())))
        with torch.no_grad():
            for _, weights in groups:
                for gradients in _gradients(weights):
                    torch._foreach_mul_(gradients, self.scale)
        with torch.enable_grad():
            scaled = [loss * self.scale for loss in losses]
        backward(scaled, *arguments, **keywords)
        with torch.no_grad():
            for owner, weights in groups:
                for gradients in _gradients(weights):
                    self._unscale(gradients, self._overflows.setdefault(owner, {}))

    def _unscale(self, gradients: list[Any], overflows: dict[Any, Any]) -> None:
        torch, device = process.loaded_torch(), gradients[0].device
        if device not in overflows:
            overflows[device] = torch.zeros((), dtype=torch.float32, device=device)
        inverse = torch.full((), 1 / self.scale, dtype=torch.float32, device=device)
        torch._amp_foreach_non_finite_check_and_unscale_(gradients, overflows[device], inverse)

    def before_update(self, optimizer: Any) -> None:
        """An optimizer leaves alone the weights that have no gradient, which skips a step that overflowed."""
        if any(flag.item() for flag in self._overflows.pop(optimizer, {}).values()):
            self.scale, self._good_steps = self.scale / 2, 0
            for weight in weights_of(optimizer):
                weight.grad = None
            return
        self._good_steps += 1
        if self._good_steps == _STEPS_TO_GROW:
            self.scale, self._good_steps = self.scale * 2, 0
