"""Keeps a trial from starting a run in an experiment tracker, or pushing a model.

Trackers that write files, as TensorBoard does, are left to the runner's protection. Setting a tracker's variable
in the sweep's `env` leaves that tracker alone.
"""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

from trawl.patching import when_imported, wrap, wrap_when_imported

# By the names that Hugging Face's `report_to` uses.
_VARIABLES = {
    "wandb": "WANDB_MODE",
    "mlflow": "MLFLOW_TRACKING_URI",
    "comet_ml": "COMET_START_ONLINE",
    "neptune": "NEPTUNE_MODE",
    "clearml": "CLEARML_OFFLINE_MODE",
}
_LIGHTNING_LOGGERS = {
    "WandbLogger": "wandb",
    "MLFlowLogger": "mlflow",
    "CometLogger": "comet_ml",
    "NeptuneLogger": "neptune",
}
_FILE_LOGGERS = ("CSVLogger", "TensorBoardLogger", "DummyLogger")


def _force(module: str, function: str, position: int | None, keyword: str, value: Any) -> None:
    """An argument in the program's code would otherwise override the environment."""

    def around(original: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
        if position is not None and position < len(arguments):
            return original(*arguments[:position], value, *arguments[position + 1 :], **keywords)
        return original(*arguments, **{**keywords, keyword: value})

    wrap_when_imported(module, function, around)


def turn_off(scratch: str, kept_variables: list[str]) -> None:
    kept = {tracker for tracker, variable in _VARIABLES.items() if variable in kept_variables}

    def set_variables(**values: str | None) -> None:
        for name, value in values.items():
            if name in kept_variables:
                continue
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value

    if "wandb" not in kept:
        set_variables(WANDB_MODE="disabled")
        _force("wandb", "init", None, "mode", "disabled")
    if "mlflow" not in kept:
        store = "file://" + os.path.join(scratch, "mlruns")
        set_variables(MLFLOW_TRACKING_URI=store, MLFLOW_ALLOW_FILE_STORE="true")
        set_variables(MLFLOW_RUN_ID=None, MLFLOW_EXPERIMENT_ID=None, MLFLOW_REGISTRY_URI=None)
        _force("mlflow.tracking._tracking_service.utils", "set_tracking_uri", 0, "uri", store)
        _force("mlflow.tracking._model_registry.utils", "set_registry_uri", 0, "uri", store)
        _force("mlflow.tracking.client", "MlflowClient.__init__", 1, "tracking_uri", store)
    if "comet_ml" not in kept:
        set_variables(COMET_START_ONLINE="0", COMET_OFFLINE_DIRECTORY=os.path.join(scratch, "comet"))
        _force("comet_ml", "start", None, "online", False)
        for kind in ("Experiment", "ExistingExperiment"):
            _force("comet_ml", f"{kind}.__init__", None, "disabled", True)
    if "neptune" not in kept:
        set_variables(NEPTUNE_MODE="debug")
        _force("neptune", "Run.__init__", None, "mode", "debug")
        _force("neptune_scale", "Run.__init__", None, "mode", "disabled")
    if "clearml" not in kept:
        set_variables(CLEARML_OFFLINE_MODE="1")
    _force("aim", "Run.__init__", None, "repo", os.path.join(scratch, "aim"))

    for package in ("lightning.pytorch", "pytorch_lightning"):
        when_imported(package, lambda lightning: _replace_lightning_loggers(lightning, kept))
    when_imported("transformers.trainer", lambda module: _quieten_trainer(module, kept))


def _replace_lightning_loggers(lightning: Any, kept: set[str]) -> None:
    def is_harmless(logger: object) -> bool:
        name = type(logger).__name__
        # A disabled W&B run accepts everything, and programs often look for its logger by type.
        return name in _FILE_LOGGERS or name == "WandbLogger" or _LIGHTNING_LOGGERS.get(name) in kept

    def after_creation(
        create: Callable[..., None], trainer: Any, /, *arguments: Any, **keywords: Any
    ) -> None:
        create(trainer, *arguments, **keywords)
        # Not removed, since callbacks such as LearningRateMonitor refuse to run without a logger.
        dummy = lightning.loggers.logger.DummyLogger
        trainer.loggers = [logger if is_harmless(logger) else dummy() for logger in trainer.loggers]

    wrap(lightning, "Trainer.__init__", after_creation)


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
