"""Hugging Face's Trainer."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from trawl.frameworks.base import Framework, override_loader_from
from trawl.loaders.micro_batches import Accumulation
from trawl.patching import when_imported, wrap, wrap_when_imported
from trawl.trial import Trial


class Transformers(Framework):
    def attach(self, trial: Trial) -> None:
        def on_training(train: Callable[..., Any], trainer: Any, /, *arguments: Any, **keywords: Any) -> Any:
            trial.micro_batches.training_began(_accumulation_of(trainer))
            return train(trainer, *arguments, **keywords)

        wrap_when_imported("transformers.trainer", "Trainer.train", on_training)
        override_loader_from(trial, "transformers.trainer", "Trainer.get_train_dataloader")

    def turn_off_trackers(self, kept: set[str]) -> None:
        when_imported("transformers.trainer", lambda module: _quieten_trainer(module, kept))


def _accumulation_of(trainer: Any) -> Accumulation:
    obstacle = ""
    if getattr(trainer, "is_deepspeed_enabled", False):
        obstacle = "DeepSpeed keeps its own count of the accumulation"
    elif getattr(getattr(trainer, "accelerator", None), "gradient_accumulation_steps", 1) != 1:
        obstacle = "this version of the Trainer has already given the accumulation to Accelerate"
    elif getattr(trainer.args, "auto_find_batch_size", False):
        obstacle = "auto_find_batch_size chooses the batch size"
    return Accumulation(trainer.args, "gradient_accumulation_steps", obstacle)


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
