"""Finds the tensors in a batch, or in a model's arguments, however they are nested."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping, MutableMapping
from typing import Any, List, Tuple

Shape = Tuple[int, ...]
# Each with the key that it was found under, or "".
Arrays = List[Tuple[str, Any]]

_DEEPEST = 4
_MOST_ARRAYS = 16
_PLAIN = (str, bytes, int, float, type(None))


def arrays_in(value: Any) -> Arrays:
    """The first few tensors and NumPy arrays, in order."""
    found: Arrays = []
    _collect("", value, _DEEPEST, found)
    return found


def _collect(name: str, value: Any, depth: int, found: Arrays) -> None:
    if isinstance(value, (list, tuple)):
        parts: Any = [(name, part) for part in value[:_MOST_ARRAYS]]
    elif isinstance(value, _PLAIN):
        return
    elif hasattr(type(value), "dtype") and hasattr(type(value), "ndim"):
        # A nested tensor has no shape.
        if not getattr(value, "is_nested", False):
            found.append((name, value))
        return
    elif isinstance(value, Mapping):
        parts = value.items()
    else:
        # Data classes, distributions and graphs. A model's or an optimizer's tensors are no data.
        parts = () if hasattr(type(value), "state_dict") else getattr(value, "__dict__", {}).items()
    for key, part in parts if depth else ():
        if len(found) >= _MOST_ARRAYS:
            return
        _collect(key if isinstance(key, str) else "", part, depth - 1, found)


def shapes_of(arrays: Arrays) -> list[Shape]:
    return [tuple(array.shape) for _, array in arrays if array.ndim]


def map_tensors(value: Any, change: Callable[[Any], Any], kind: type) -> Any:
    """With `change` applied to each instance of `kind`. A container in which nothing changes is not copied."""
    if isinstance(value, kind):
        return change(value)
    if isinstance(value, (list, tuple)):
        parts = [map_tensors(part, change, kind) for part in value]
        if all(new is old for new, old in zip(parts, value)):
            return value
        return type(value)(*parts) if hasattr(value, "_fields") else type(value)(parts)
    is_mapping = isinstance(value, MutableMapping)
    if not is_mapping and (isinstance(value, type) or not hasattr(value, "__dataclass_fields__")):
        return value
    result = value
    for key, old in list((value if is_mapping else getattr(value, "__dict__", {})).items()):
        new = map_tensors(old, change, kind)
        if new is not old:
            result = copy.copy(value) if result is value else result
            (result if is_mapping else vars(result))[key] = new
    return result
