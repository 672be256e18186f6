"""The trial's environment variables, read and checked."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Mapping
from typing import Any

from trawl.tables import MODES

CANNOT_RUN_ALLREDUCE = (
    "allreduce measures the network alone, and the reporter cannot make a Python program do that. "
    "Use the built-in worker for this stage, or a program that reads TRAWL_MODE and writes its own events"
)


class BadSettings(Exception):
    pass


def is_positive(value: object) -> bool:
    return isinstance(value, (int, float)) and not isinstance(value, bool) and 0 < value < float("inf")


def is_whole(value: object, least: int) -> bool:
    if isinstance(value, bool) or not isinstance(value, (int, float)):
        return False
    return value >= least and float(value).is_integer()


class _Fields:
    """The JSON object in one variable."""

    def __init__(self, environment: Mapping[str, str], variable: str) -> None:
        self._variable = variable
        try:
            self._values = json.loads(environment.get(variable) or "{}")
        except ValueError as error:
            raise BadSettings(f"{variable} must be a JSON object: {error}") from None
        if not isinstance(self._values, dict):
            raise BadSettings(f"{variable} must be a JSON object, not {environment[variable]}")

    def get(self, key: str, default: Any, expected: str, is_valid: Callable[[Any], bool]) -> Any:
        value = self._values.get(key)
        if value is None:
            return default
        if not is_valid(value):
            raise BadSettings(f"'{key}' in {self._variable} must be {expected}, not {json.dumps(value)}")
        return value

    def flag(self, key: str, default: bool) -> bool:
        return bool(self.get(key, default, "true or false", lambda value: isinstance(value, bool)))

    def text(self, key: str, default: str = "") -> str:
        return str(self.get(key, default, "text", lambda value: isinstance(value, str)))

    def texts(self, key: str) -> list[str]:
        def is_valid(value: object) -> bool:
            return isinstance(value, list) and all(isinstance(item, str) for item in value)

        return list(self.get(key, [], "a list of texts", is_valid))

    def count(self, key: str, default: int, least: int) -> int:
        return int(self.get(key, default, f"a whole number from {least}", lambda n: is_whole(n, least)))


class ProfileRequest:
    def __init__(self, fields: _Fields) -> None:
        tools = ("torch", "cprofile")
        self.tool: str = fields.get("tool", "torch", "torch or cprofile", lambda tool: tool in tools)
        self.wait = fields.count("wait", 5, least=0)
        self.warmup = fields.count("warmup", 2, least=0)
        self.active = fields.count("active", 5, least=1)
        self.repeat = max(1, fields.count("repeat", 1, least=0))


def is_unmeasured(environment: Mapping[str, str]) -> bool:
    """Whether this is a real run that only takes the knobs and the switches."""
    return not _Fields(environment, "TRAWL_REPORTER").flag("measure", True)


class Settings:
    def __init__(self, environment: Mapping[str, str]) -> None:
        self.measure = not is_unmeasured(environment)
        if not self.measure:
            environment = {"TRAWL_EVENTS": os.devnull, "TRAWL_REPORTER": environment["TRAWL_REPORTER"]}
        self.mode = environment.get("TRAWL_MODE") or "train"
        if self.mode not in MODES:
            raise BadSettings(f"TRAWL_MODE must be one of {', '.join(MODES)}, not '{self.mode}'")
        self.events = environment["TRAWL_EVENTS"]
        self.stop = environment.get("TRAWL_STOP", "")
        self.trial_dir = environment.get("TRAWL_TRIAL_DIR", "")
        # Seen by all ranks. Without it they are on one node, and share the stop file's folder.
        self.shared_dir = environment.get("TRAWL_SHARED_DIR") or os.path.dirname(self.stop)

        fields = _Fields(environment, "TRAWL_REPORTER")
        self.attach = fields.flag("attach", True)
        self.protect = fields.flag("protect", True) and self.measure
        # The program's printed rate is the measurement, and the reporter only says what a step holds.
        self.observe = fields.flag("observe", False)
        # The trial's workers are trawl's choice although no override sets them, as with a placeholder.
        self.varies_workers = fields.flag("varies_workers", False)
        self.phases = fields.flag("phases", False)
        self.kept_env = fields.texts("kept_env")
        self.loader = fields.text("loader")
        self.unit = fields.text("unit", "samples")
        self.notes = fields.text("notes")
        self.scratch = fields.text("scratch") or self.trial_dir
        self.samples_per_step: float | None = fields.get("samples_per_step", None, "above 0", is_positive)
        self.overrides: dict[str, Any] = fields.get("knobs", {}, "an object", lambda v: isinstance(v, dict))
        self.micro_batch_scale: Any = self.overrides.pop("micro_batch_scale", 1)
        if self.protect and not self.scratch and "TRAWL_REPORTER" in environment:
            raise BadSettings("turning trackers off needs 'scratch' in TRAWL_REPORTER, or TRAWL_TRIAL_DIR")

        asked = environment.get("TRAWL_PROFILE")
        self.profile = ProfileRequest(_Fields(environment, "TRAWL_PROFILE")) if asked else None
        if self.observe:
            self.mode, self.overrides, self.profile, self.phases = "train", {}, None, False
            self.micro_batch_scale = 1
        # Otherwise the program must run the mode, and report it, by itself.
        self.can_run_mode = self.mode != "allreduce"
