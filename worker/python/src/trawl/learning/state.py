"""All that training changes, kept so that it can be put back."""

from __future__ import annotations

import copy
import random
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from trawl.cuda import cuda_in_use
from trawl.shapes import map_tensors

# What layers call their chance of dropping something.
_DROP_CHANCES = ("dropout", "attention_dropout", "dropout_p", "drop_prob", "layerdrop")


class Generators:
    def __init__(self, torch: Any, devices: set[Any]) -> None:
        self._torch = torch
        self._numpy = sys.modules.get("numpy.random")
        self._gpus = [device for device in devices if device.type == "cuda"] if cuda_in_use() else []
        self._python_state = random.getstate()
        self._numpy_state = self._numpy.get_state() if self._numpy else None
        self._torch_states = self._read()

    def _read(self) -> list[Any]:
        return [self._torch.get_rng_state(), *map(self._torch.cuda.get_rng_state, self._gpus)]

    def have_been_drawn_from(self) -> bool:
        return not all(map(self._torch.equal, self._read(), self._torch_states))

    def seed(self, seed: int) -> None:
        random.seed(seed)
        if self._numpy:
            self._numpy.seed(seed)
        self._torch.default_generator.manual_seed(seed)
        for gpu in self._gpus:
            self._torch.cuda.default_generators[gpu.index].manual_seed(seed)

    def restore(self) -> None:
        random.setstate(self._python_state)
        if self._numpy:
            self._numpy.set_state(self._numpy_state)
        self._torch.set_rng_state(self._torch_states[0])
        for gpu, state in zip(self._gpus, self._torch_states[1:]):
            self._torch.cuda.set_rng_state(state, gpu)


class Snapshot:
    """Its copies are in the host's memory, since the GPU's may be full."""

    def __init__(self, torch: Any, models: list[Any], weights: list[Any], optimizers: list[Any]) -> None:
        self._torch = torch
        self._weights = [(weight, self._keep(weight), weight.grad) for weight in weights]
        parts = {id(part): part for model in models for part in model.modules()}.values()
        # By name, since a layer may replace its buffer.
        self._buffers = [
            (part, name, buffer, self._keep(buffer))
            for part in parts
            for name, buffer in part._buffers.items()
            if buffer is not None
        ]
        self._optimizers = [
            (
                optimizer,
                {
                    key: map_tensors(copy.copy(state), _Kept, torch.Tensor)
                    for key, state in optimizer.state.items()
                },
                [dict(group) for group in optimizer.param_groups],
            )
            for optimizer in optimizers
        ]

    @staticmethod
    def _keep(tensor: Any) -> Any:
        return tensor.detach().to("cpu", copy=True)

    def restore_model(self) -> None:
        # Through .data, so that a graph which the program still holds stays valid.
        for weight, kept, _ in self._weights:
            weight.data.copy_(kept)
            weight.grad = None
        for part, name, buffer, kept in self._buffers:
            part._buffers[name] = buffer
            if buffer.shape != kept.shape:
                buffer.data = kept.to(buffer.device, copy=True)
            elif not buffer.is_inference() and not self._torch.equal(buffer, kept.to(buffer.device)):
                buffer.data.copy_(kept)

    def restore_optimizers(self) -> None:
        for optimizer, states, groups in self._optimizers:
            optimizer.state.clear()
            for key, state in states.items():
                optimizer.state[key] = map_tensors(copy.copy(state), _Kept.copy, _Kept)
            for group, kept in zip(optimizer.param_groups, groups):
                group.update(kept)

    def restore_gradients(self) -> None:
        for weight, _, gradient in self._weights:
            weight.grad = gradient


class _Kept:
    def __init__(self, tensor: Any) -> None:
        self._device, self._tensor = tensor.device, tensor.detach().to("cpu", copy=True)

    def copy(self) -> Any:
        return self._tensor.to(self._device, copy=True)


@contextmanager
def without_dropout(torch: Any, models: list[Any]) -> Iterator[None]:
    """One seed does not give the same masks in another layout or in compiled code."""
    with ExitStack() as undo:

        def change(holder: Any, name: str, value: Any) -> None:
            undo.callback(setattr, holder, name, getattr(holder, name))
            setattr(holder, name, value)

        for part in (part for model in models for part in model.modules()):
            if (
                isinstance(part, torch.nn.modules.dropout._DropoutNd)
                or type(part).__name__ == "StochasticDepth"
            ):
                change(part, "p", 0.0)
            for name in _DROP_CHANCES:
                if isinstance(vars(part).get(name), float):
                    change(part, name, 0.0)
        # Compiled code then draws its remaining random numbers as eager code does.
        if (config := sys.modules.get("torch._inductor.config")) is not None:
            change(config, "fallback_random", True)
        yield
