"""Hugging Face's Trainer."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from trawl.frameworks.base import Framework, override_loader_from
from trawl.patching import when_imported, wrap
from trawl.trial import Trial


class Transformers(Framework):
    def attach(self, trial: Trial) -> None:
        override_loader_from(trial, "transformers.trainer", "Trainer.get_train_dataloader")

    def turn_off_trackers(self, kept: set[str]) -> None:
        when_imported("transformers.trainer", lambda module: _quieten_trainer(module, kept))


def _quieten_trainer(module: Any, kept: set[str]) -> None:
    def only_harmless(find_callbacks: Callable[..., Any], report_to: Any) -> Any:
        names = [report_to] if isinstance(report_to, str) else report_to or []
        return find_callbacks([name for name in names if name in kept or name == "tensorboard"])

    def without_hub(create: Callable[..., None], trainer: Any, /, *arguments: Any, **keywords: Any) -> None:
        options = arguments[1] if len(arguments) > 1 else keywords.get("args")
        if getattr(options, "push_to_hub", False):
            vars(options)["push_to_hub"] = False
        create(trainer, *arguments, **keywords)

    wrap(module, "get_reporting_integration_callbacks", only_harmless)
    wrap(module, "Trainer.__init__", without_hub)
    wrap(module, "Trainer.push_to_hub", lambda *_, **__: None)
