"""Remembers what argparse, Hydra and HfArgumentParser made of the command line."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from trawl.patching import wrap_when_imported

if TYPE_CHECKING:
    # As the provenance has it: names, is_override and given.
    Flag = dict[str, Any]


class Parsers:
    def __init__(self) -> None:
        # By the id of a namespace or a dataclass, which is held so that its id is not used again.
        self._parsed: dict[int, tuple[Any, dict[str, tuple[Any, Flag]]]] = {}
        self._latest: dict[str, tuple[Any, Flag]] = {}
        self._hydra_config: Any = None
        self._hydra_values: Any = None
        # What Hydra's instantiate made, by id: the object, the key of its configuration, and its arguments.
        self._instances: dict[int, tuple[Any, str, dict[str, Any]]] = {}
        # The key of what it is making now.
        self.instantiating: tuple[Any, str] | None = None

    @property
    def has_any(self) -> bool:
        return bool(self._parsed) or self._hydra_config is not None

    def install(self) -> None:
        wrap_when_imported("argparse", "ArgumentParser.parse_known_args", self._parse)
        wrap_when_imported("argparse", "Namespace.__setattr__", self._assign)
        wrap_when_imported(
            "transformers.hf_argparser",
            "HfArgumentParser.parse_args_into_dataclasses",
            self._fill_dataclasses,
        )
        # Under the name that it is called by, since a warm start has imported Hydra already.
        wrap_when_imported("hydra._internal.hydra", "run_job", self._run_hydra_job)
        wrap_when_imported("hydra._internal.instantiate._instantiate2", "_call_target", self._instantiate)

    def flag_of(self, holder: Any, name: str, value: Any) -> Flag | None:
        """The flag that gave `holder` its field `name`, if that still has the `value` that was parsed."""
        if id(holder) in self._parsed:
            parsed, flag = self._parsed[id(holder)][1].get(name, (None, None))
            return flag if parsed == value else None
        if self._hydra_config is not None and type(holder) is type(self._hydra_config):
            if holder._get_root() is self._hydra_config:
                return self.override_of(holder._get_full_key(name), value)
        return None

    def flag_of_argument(self, instance: Any, name: str, value: Any) -> Flag | None:
        """The override that gave an object of Hydra's making its argument `name`."""
        _, key, arguments = self._instances.get(id(instance), (None, "", {}))
        return self.override_of(f"{key}.{name}".lstrip("."), value) if arguments.get(name) == value else None

    def override_of(self, key: str, value: Any) -> Flag | None:
        found = self._hydra_values
        for part in key.split("."):
            found = found.get(part) if isinstance(found, dict) else None
        if isinstance(found, str) and found.startswith("${") and found[2:-1] != key:
            return self.override_of(found[2:-1], value)
        if found != value:
            return None
        given = any(word.lstrip("+").startswith(f"{key}=") for word in sys.argv[1:])
        return {"names": [key], "is_override": True, "given": given}

    def _parse(self, parse: Callable[..., Any], parser: Any, /, *arguments: Any, **keywords: Any) -> Any:
        result = parse(parser, *arguments, **keywords)
        words = arguments[0] if arguments else keywords.get("args")
        self._latest = {}
        if words is None or (isinstance(words, list) and words == sys.argv[1:]):
            with contextlib.suppress(Exception):
                self._latest = _flags_of(parser, result[0])
                self._parsed[id(result[0])] = (result[0], dict(self._latest))
        return result

    def _assign(self, assign: Callable[..., None], namespace: Any, name: str, value: Any) -> None:
        """A value that the program replaces no longer follows its flag."""
        if id(namespace) in self._parsed:
            self._parsed[id(namespace)][1].pop(name, None)
        assign(namespace, name, value)

    def _fill_dataclasses(self, parse: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
        outputs = parse(*arguments, **keywords)
        for output in outputs:
            self._parsed.setdefault(id(output), (output, self._latest))
        return outputs

    def _run_hydra_job(self, run: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
        task = keywords.get("task_function")

        def noting_task(config: Any) -> Any:
            with contextlib.suppress(Exception):
                self._hydra_values = sys.modules["omegaconf"].OmegaConf.to_container(config, resolve=False)
                self._hydra_config = config
            return task(config)  # type: ignore[misc]

        return run(*arguments, **({**keywords, "task_function": noting_task} if task else keywords))

    def _instantiate(self, call: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
        if self._hydra_config is None or len(arguments) != 5:
            return call(*arguments, **keywords)
        target, _, _, given, key = arguments
        self.instantiating = (target, key)
        try:
            made = call(*arguments, **keywords)
        finally:
            self.instantiating = None
        # Only what can make a loader is held.
        if any("loader" in name.lower() for name in dir(type(made))):
            self._instances[id(made)] = (made, key, {k: v for k, v in given.items() if isinstance(v, int)})
        return made


def _flags_of(parser: Any, namespace: Any) -> dict[str, tuple[Any, Flag]]:
    """For the options that take one value, by the field that each fills."""
    typed = [word.partition("=")[0] for word in sys.argv[1:]]
    # After a subcommand, or where the rest of the line is collected, a new option would not be read.
    is_open = "--" not in typed and not any(action.nargs in ("A...", "...") for action in parser._actions)
    flags = {}
    for action in parser._actions:
        if (
            type(action).__name__ != "_StoreAction"
            or not action.option_strings
            or action.nargs not in (None, "?")
        ):
            continue
        names = sorted(action.option_strings, key=lambda name: not name.startswith("--"))
        shortened = (word for word in typed if len(word) > 2 and word not in parser._option_string_actions)
        names += [word for word in shortened if parser.allow_abbrev and names[0].startswith(word)]
        given = any(word in names or word.rstrip("0123456789") in names for word in typed)
        if given or is_open:
            flag = {"names": names, "is_override": False, "given": given}
            flags[action.dest] = (getattr(namespace, action.dest, None), flag)
    return flags
