"""Sends each pass over a known kind of loader through the trial."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from trawl.loaders import duplicates
from trawl.loaders.loops import remember_creation
from trawl.patching import wrap_when_imported
from trawl.trial import Trial

# Accelerate's loaders and WebLoader iterate a DataLoader inside, so they need no entry.
_LOADERS = (
    ("torch.utils.data.dataloader", "DataLoader"),
    ("torchdata.stateful_dataloader.stateful_dataloader", "StatefulDataLoader"),
    ("torchdata.nodes.loader", "Loader"),
)


def watch(trial: Trial) -> None:
    def on_creation(
        initialise: Callable[..., None], loader: Any, /, *arguments: Any, **keywords: Any
    ) -> None:
        initialise(loader, *arguments, **keywords)
        remember_creation(loader)

    def on_iteration(start: Callable[[Any], Any], loader: Any) -> Any:
        return trial.loaders.open_loop(loader, start)

    if "num_workers" in trial.settings.overrides or trial.settings.varies_workers:
        wrap_when_imported("torch.utils.data", "get_worker_info", duplicates.on_worker_info)
    for module, name in _LOADERS:
        wrap_when_imported(module, f"{name}.__init__", on_creation)
        wrap_when_imported(module, f"{name}.__iter__", on_iteration)
