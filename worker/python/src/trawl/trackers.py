"""Keeps a trial from starting a run in an experiment tracker, or pushing a model.

Trackers that write files, as TensorBoard does, are left to the runner's protection. Setting a tracker's variable
in the sweep's `env` leaves that tracker alone.
"""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

from trawl import frameworks
from trawl.patching import wrap_when_imported

# By the tracker's package.
_VARIABLES = {
    "wandb": "WANDB_MODE",
    "mlflow": "MLFLOW_TRACKING_URI",
    "comet_ml": "COMET_START_ONLINE",
    "neptune": "NEPTUNE_MODE",
    "clearml": "CLEARML_OFFLINE_MODE",
}


PACKAGES = (*_VARIABLES, "neptune_scale", "aim")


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

    for framework in frameworks.known():
        framework.turn_off_trackers(kept)
