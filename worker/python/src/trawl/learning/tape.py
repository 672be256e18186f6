"""Records how the program gets from a batch to its loss, so that this can be run again with other settings.

A model's call is one entry, and so is each operation outside the models whose result has a gradient. Whatever has
no gradient, such as the batch and its labels, is kept as a copy.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from trawl.shapes import map_tensors


class Entry:
    def __init__(self, number: int, function: Any, inputs: Any, autocast: dict[str, Any]) -> None:
        self.number = number
        self.function = function
        # The arguments and the keywords, with a Source in place of each tensor.
        self.inputs = inputs
        self.autocast = autocast


class Source:
    """Where a tensor comes from: an entry's output, or else `tensor`. With neither, it cannot be known."""

    def __init__(self, entry: Entry | None = None, index: int = 0, tensor: Any = None) -> None:
        self.entry, self.index, self.tensor = entry, index, tensor


def _each(value: Any, kind: type) -> list[Any]:
    found: list[Any] = []

    def collect(part: Any) -> Any:
        found.append(part)
        return part

    map_tensors(value, collect, kind)
    return found


class Loss:
    """The entries that lead to one backward pass, in order."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.is_complete = True
        entries, waiting = {}, [source]
        while waiting:
            each = waiting.pop()
            self.is_complete &= each.entry is not None or each.tensor is not None
            if each.entry is not None and each.entry.number not in entries:
                entries[each.entry.number] = each.entry
                waiting += _each(each.entry.inputs, Source)
        self.entries = [entries[number] for number in sorted(entries)]


class Tape:
    def __init__(self, torch: Any) -> None:
        self._torch = torch
        self._sources = torch.utils.weak.WeakIdKeyDictionary()
        self._entries = 0

    def record(
        self, function: Any, arguments: tuple[Any, ...], keywords: dict[str, Any], is_model: bool
    ) -> Any:
        """Calls the function."""
        torch = self._torch
        given = _each((arguments, keywords), torch.Tensor) if torch.is_grad_enabled() else None
        if given is None or not (is_model or any(tensor.requires_grad for tensor in given)):
            return function(*arguments, **keywords)
        inputs = map_tensors((arguments, keywords), self._source_of, torch.Tensor)
        self._entries += 1
        entry = Entry(self._entries, function, inputs, self._autocast())
        result = function(*arguments, **keywords)
        for index, tensor in enumerate(self._outputs(function, arguments, result)):
            if tensor.grad_fn is not None:
                self._sources[tensor] = Source(entry, index)
        return result

    def pass_through(self, tensor: Any, result: Any) -> None:
        """The replay takes `result` to be `tensor`."""
        if isinstance(tensor, self._torch.Tensor) and tensor in self._sources:
            self._sources[result] = self._sources[tensor]

    def loss(self, tensor: Any) -> Loss:
        return Loss(self._sources.get(tensor) or Source())

    def replay(self, loss: Loss, keeps_autocast: bool, call: Callable[..., Any]) -> Any:
        """`call` is given each entry's function, arguments and keywords."""
        outputs: dict[int, list[Any]] = {}
        copies: dict[int, Any] = {}

        def value_of(source: Source) -> Any:
            if source.entry is not None:
                return outputs[source.entry.number][source.index]
            if isinstance(source.tensor, self._torch.nn.Parameter):
                return source.tensor
            if id(source) not in copies:
                copies[id(source)] = _copy(source.tensor)
            return copies[id(source)]

        for entry in loss.entries:
            arguments, keywords = map_tensors(entry.inputs, value_of, Source)
            with ExitStack() as stack:
                for device, kind in entry.autocast.items() if keeps_autocast else ():
                    stack.enter_context(self._torch.autocast(device, dtype=kind))
                result = call(entry.function, arguments, keywords)
            outputs[entry.number] = self._outputs(entry.function, arguments, result)
        return value_of(loss.source)

    def _source_of(self, tensor: Any) -> Source:
        if isinstance(tensor, self._torch.nn.Parameter):
            return Source(tensor=tensor)
        if not tensor.requires_grad:
            return Source(tensor=_copy(tensor))
        if tensor not in self._sources:
            # A gradient penalty differentiates by an input, which must then be one tensor throughout.
            self._sources[tensor] = Source(tensor=_copy(tensor) if tensor.is_leaf else None)
        source: Source = self._sources[tensor]
        return source

    def _outputs(self, function: Any, arguments: tuple[Any, ...], result: Any) -> list[Any]:
        is_assignment = getattr(function, "__name__", "") == "__setitem__"
        return _each(arguments[0] if is_assignment else result, self._torch.Tensor)

    def _autocast(self) -> dict[str, Any]:
        torch = self._torch
        if hasattr(torch, "get_autocast_dtype"):
            on = (device for device in ("cpu", "cuda") if torch.is_autocast_enabled(device))
            return {device: torch.get_autocast_dtype(device) for device in on}
        found = {"cuda": torch.get_autocast_gpu_dtype()} if torch.is_autocast_enabled() else {}
        return {**found, "cpu": torch.get_autocast_cpu_dtype()} if torch.is_autocast_cpu_enabled() else found


def _copy(tensor: Any) -> Any:
    return tensor.detach().clone().requires_grad_(tensor.requires_grad)
