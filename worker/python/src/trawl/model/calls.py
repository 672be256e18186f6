"""What is known of a model, and of one call of it."""

from __future__ import annotations

import weakref
from typing import Any

from trawl import process
from trawl.model.tokens import Tokens
from trawl.shapes import Arrays, Shape


class Model:
    """A module that the program calls from outside any other, or a compiled function."""

    def __init__(self, module: Any = None) -> None:
        nn = process.loaded_torch().nn
        parts = [] if module is None else list(module.modules())
        self.is_module = module is not None
        # Losses, metrics and transforms are modules too.
        self.has_weights = module is None or next(module.parameters(), None) is not None
        embedding = next((part for part in parts if isinstance(part, nn.Embedding)), None)
        self.may_take_tokens = module is None or embedding is not None
        self.padding_id: int | None = getattr(embedding, "padding_idx", None)
        self.is_time_major = False
        layer = next((part for part in parts if isinstance(part, (nn.RNNBase, nn.MultiheadAttention))), None)
        self._sequence_layer: Any = layer and weakref.ref(layer)

    def learn_layout(self, module: Any, shape: Shape) -> Any:
        """Once, sees which axis a recurrent or attention layer takes for the batch. Returns a hook to remove."""
        if self._sequence_layer is None or len(shape) < 2:
            return None
        layer, self._sequence_layer = self._sequence_layer(), None

        def look(layer: Any, arguments: tuple[Any, ...]) -> None:
            inner = getattr(arguments[0], "shape", ()) if arguments else ()
            if len(inner) == 3:
                self.is_time_major = shape[1] == inner[0 if layer.batch_first else 1] != shape[0]

        if layer is module:
            self.is_time_major = len(shape) == 3 and not layer.batch_first
        elif layer is not None:
            return layer.register_forward_pre_hook(look)
        return None


class Call:
    """One with gradients on."""

    __slots__ = (
        "backward_pass",
        "is_derived",
        "is_generated",
        "is_integer",
        "is_list",
        "is_trained",
        "leading_sizes",
        "may_take_weights",
        "model",
        "shape",
        "tokens",
    )

    def __init__(self, model: Model, arguments: tuple[Any, ...], inputs: Arrays, main: Any) -> None:
        self.model = model
        self.shape: Shape = tuple(main.shape)
        self.is_integer = not main.is_floating_point() and not main.is_complex()
        # Detection models take a list of images. A pair of tensors is more often an input and its label.
        first = arguments[0] if arguments else None
        self.is_list = isinstance(first, list) and all(getattr(part, "ndim", 0) == 3 for part in first)
        if self.is_list and first:
            self.shape = (len(first), 0)
        self.leading_sizes = {size for _, array in inputs for size in array.shape[:2]}
        # Its input may be no data at all, as learnt prompts are not.
        self.may_take_weights = bool(main.requires_grad)
        # Its input was computed from weights, as a decoder's is, so it brings no new samples.
        self.is_derived = any(array.requires_grad and not array.is_leaf for _, array in inputs)
        # Its input is another model's output, as a GAN's fakes are.
        self.is_generated = False
        self.is_trained = False
        self.backward_pass = 0
        self.tokens: Tokens | None = None

    def on_gradient(self, gradients: Any) -> None:
        self.is_trained = True

    @property
    def rows(self) -> int:
        """By the input alone. A vector of floats is one sample's features."""
        if len(self.shape) > 1:
            return self.shape[self.model.is_time_major]
        return self.shape[0] if self.shape and self.is_integer else 1


def bringing_samples(calls: list[Call]) -> list[Call]:
    """The calls through which trained samples came in."""
    trained = [call for call in calls if call.is_trained]
    first_of_each_pass = {call.backward_pass: call for call in reversed(trained)}
    return [call for call in trained if not call.is_derived] or list(first_of_each_pass.values())[::-1]


def count_rows(calls: list[Call]) -> int:
    """With no loader to go by. Models that share a backward pass, as an actor and a critic do, share samples."""
    rows: dict[int, dict[Model, int]] = {}
    for call in [call for call in calls if not call.is_generated] or calls:
        by_model = rows.setdefault(call.backward_pass, {})
        by_model[call.model] = by_model.get(call.model, 0) + call.rows
    # The first model takes the batch. A later one may take positions, or a table of its own.
    return sum(next(iter(by_model.values())) for by_model in rows.values())
