"""What a framework's file may define, and the patches that several of them use."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from trawl.loaders.loops import remember_creation
from trawl.patching import wrap_when_imported
from trawl.timing.clocks import HostClock
from trawl.trial import Trial


class Framework:
    """Each overrides what it needs. None may import its library: that is left to the program."""

    # The package whose batch samplers are known to obey their `batch_size`.
    sampler_package: str | None = None

    # Patches, which are made when the reporter starts.

    def install(self, trial: Trial) -> None:
        """Adds the hooks that the explicit forms need too, so it is called whatever the options."""

    def attach(self, trial: Trial) -> None:
        """Adds the hooks that find the loaders and the steps."""

    def fit_to_job(self) -> None:
        """Makes the program accept the ranks and the scheduler's variables that the trial has."""

    def turn_off_trackers(self, kept: set[str]) -> None:
        """`kept` has the packages of the trackers that the sweep leaves on."""

    # Loaders

    def data_loader_in(self, loader: Any) -> Any:
        """What may be the DataLoader that does this loader's work. The caller checks its type."""
        return None

    def batch_size_holders(self, data_loader: Any) -> list[Any]:
        """Objects other than samplers that keep a copy of its `batch_size`."""
        return []

    def skipped_batches(self, loader: Any) -> int:
        """Those at the start of the epoch that this loader leaves out, because the program resumed."""
        return 0

    def is_dispatching(self) -> bool:
        """Whether the loader that is being opened will be read on one rank for all."""
        return False

    # Ranks

    def rank_and_count(self) -> tuple[int, int] | None:
        """This process's rank and the number of ranks, while the library is initialised."""
        return None

    def close_process_group(self) -> None:
        """Does what the lines after the training loop would have."""

    # Devices

    def device_clock(self) -> HostClock | None:
        """If the program computes on a device that runs behind the host."""
        return None

    def add_provenance(self, facts: dict[str, Any]) -> None:
        """`facts` already has those of the frameworks before this one."""


def watch_loader_class(trial: Trial, module: str, name: str) -> None:
    """Sends each loop over such a loader through the trial. One that wraps a DataLoader does not need this."""

    def on_creation(
        initialise: Callable[..., None], loader: Any, /, *arguments: Any, **keywords: Any
    ) -> None:
        initialise(loader, *arguments, **keywords)
        remember_creation(loader)

    def on_iteration(start: Callable[[Any], Any], loader: Any) -> Any:
        return trial.loaders.open_loop(loader, start)

    wrap_when_imported(module, f"{name}.__init__", on_creation)
    wrap_when_imported(module, f"{name}.__iter__", on_iteration)


def override_loader_from(trial: Trial, module: str, function: str) -> None:
    """For a framework that plans the epoch from the training loader's length before it iterates it."""

    def override(make_loader: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
        loader = make_loader(*arguments, **keywords)
        trial.micro_batches.loader_made(loader)
        if not trial.settings.loader:
            trial.loaders.apply_overrides(loader)
        return loader

    wrap_when_imported(module, function, override)
