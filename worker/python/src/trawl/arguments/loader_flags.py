"""Notes, as each DataLoader is made, the flags that its settings came from."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from trawl.arguments.parsers import Parsers
from trawl.patching import wrap_when_imported

if TYPE_CHECKING:
    from trawl.arguments.parsers import Flag

_FLAGS = "_trawl_flags"
# Each loader setting, with the field of TrainingArguments that gives it.
_TRAINER_FIELDS = {
    "batch_size": "per_device_train_batch_size",
    "num_workers": "dataloader_num_workers",
    "prefetch_factor": "dataloader_prefetch_factor",
    "pin_memory": "dataloader_pin_memory",
    "persistent_workers": "dataloader_persistent_workers",
}
# A program may make a new loader in every step.
_MOST_TRACED = 20

_parsers = Parsers()
_by_data_set: dict[int, list[dict[str, Flag]]] = {}


def install() -> None:
    _parsers.install()
    wrap_when_imported("torch.utils.data.dataloader", "DataLoader.__init__", _on_creation)
    wrap_when_imported("transformers.trainer", "Trainer.get_train_dataloader", _on_trainers_loader)


def provenance(loader: Any) -> dict[str, Any]:
    """`loader` is the training's DataLoader, or None."""
    flags = getattr(loader, "__dict__", {}).get(_FLAGS)
    # A framework may have made its own copy of the program's loader.
    made_for_data = _by_data_set.get(id(getattr(loader, "dataset", None)), [])
    if flags is None and len(made_for_data) == 1:
        flags = made_for_data[0]
    module = getattr(getattr(sys.modules["__main__"], "__spec__", None), "name", "")
    program = module.replace(".__main__", "") or os.path.basename(sys.argv[0])
    return {"program": program, "setting_flags": flags or {}}


def _on_creation(initialise: Callable[..., None], loader: Any, /, *arguments: Any, **keywords: Any) -> None:
    initialise(loader, *arguments, **keywords)
    if not _parsers.has_any or sum(map(len, _by_data_set.values())) >= _MOST_TRACED:
        return
    # The program's source and objects may be anything, and must never fail on this account.
    with contextlib.suppress(Exception):
        flags = _trace(loader)
        if flags is not None:
            vars(loader)[_FLAGS] = flags
            _by_data_set.setdefault(id(loader.dataset), []).append(flags)


def _trace(loader: Any) -> dict[str, Flag] | None:
    """None for a loader that a framework made."""
    # Imported late, since most Python processes make no loader.
    from trawl.arguments.tracing import Trace, find_call

    values = {name: getattr(loader, name) for name in _TRAINER_FIELDS}
    values = {name: value for name, value in values.items() if isinstance(value, int)}
    if _parsers.instantiating is not None and _parsers.instantiating[0] is type(loader):
        key = _parsers.instantiating[1]
        flags = {name: _parsers.override_of(f"{key}.{name}", value) for name, value in values.items()}
    else:
        found = find_call(sys._getframe(3), lambda callee: callee is type(loader))
        if found is None or found[1].f_globals["__name__"].startswith(
            ("accelerate.", "lightning", "pytorch_lightning")
        ):
            return None
        flags = {name: Trace(_parsers, value).argument(*found, name) for name, value in values.items()}
    # An option's type=bool would read "false" as true.
    return {
        name: flag
        for name, flag in flags.items()
        if flag and (flag["is_override"] or not isinstance(values[name], bool))
    }


def _on_trainers_loader(make: Callable[..., Any], trainer: Any, /, *arguments: Any, **keywords: Any) -> Any:
    loader = make(trainer, *arguments, **keywords)
    with contextlib.suppress(Exception):
        options = trainer.args
        flags = {
            name: _parsers.flag_of(options, field, getattr(options, field))
            for name, field in _TRAINER_FIELDS.items()
        }
        # With DataParallel, the loader's batch is that of all GPUs.
        if options.train_batch_size != options.per_device_train_batch_size:
            del flags["batch_size"]
        for holder in (loader, getattr(loader, "base_dataloader", loader)):
            vars(holder)[_FLAGS] = {name: flag for name, flag in flags.items() if flag}
    return loader
