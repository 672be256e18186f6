"""The switches that were asked for, and their values."""

from __future__ import annotations

import json
from typing import Any

PRECISION, COMPILE, CHANNELS_LAST = "precision", "compile", "channels_last"
FUSED_OPTIMIZER, CUDNN_BENCHMARK = "fused_optimizer", "cudnn_benchmark"

# The first of each leaves the program alone.
VALUES: dict[str, tuple[Any, ...]] = {
    PRECISION: ("fp32", "tf32", "bf16", "fp16"),
    COMPILE: (False, True, "default", "reduce-overhead", "max-autotune"),
    CHANNELS_LAST: (False, True),
    FUSED_OPTIMIZER: (False, True),
    CUDNN_BENCHMARK: (False, True),
}


def bad_value(name: str, value: Any) -> str:
    if name not in VALUES:
        return f"'{name}' is not a switch; those are {', '.join(VALUES)}"
    if value is False or any(type(value) is type(known) and value == known for known in VALUES[name]):
        return ""
    choices = ", ".join(json.dumps(known).strip('"') for known in VALUES[name])
    return f"{name} must be one of {choices}, not {json.dumps(value)}"


def changes(switches: dict[str, Any]) -> dict[str, Any]:
    """Those that are valid and ask for something."""
    valid = {name: value for name, value in switches.items() if not bad_value(name, value)}
    return {name: value for name, value in valid.items() if value not in (False, VALUES[name][0])}


def label(name: str, value: Any) -> str:
    return name if value is True else f"{name}={value}"
