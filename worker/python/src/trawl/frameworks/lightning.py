"""PyTorch Lightning and Fabric, under both of their package names."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

from trawl.frameworks.base import Framework, override_loader_from
from trawl.loaders.micro_batches import Accumulation
from trawl.patching import when_imported, wrap, wrap_when_imported
from trawl.trial import Trial

_PACKAGES = ("lightning.pytorch", "pytorch_lightning")
_FABRIC_PACKAGES = ("lightning.fabric", "lightning_fabric")
_TORCHRUN_VARIABLES = ("RANK", "LOCAL_RANK", "GROUP_RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE")
_TRACKER_LOGGERS = {
    "WandbLogger": "wandb",
    "MLFlowLogger": "mlflow",
    "CometLogger": "comet_ml",
    "NeptuneLogger": "neptune",
}
_FILE_LOGGERS = ("CSVLogger", "TensorBoardLogger", "DummyLogger")


class Lightning(Framework):
    def attach(self, trial: Trial) -> None:
        def search(run: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
            with trial.searching():
                return run(*arguments, **keywords)

        def set_up_data(set_up: Callable[..., Any], loop: Any, /, *arguments: Any, **keywords: Any) -> Any:
            # It is called again at each epoch.
            if getattr(loop, "_combined_loader", None) is None:
                trial.micro_batches.training_began(_accumulation_of(loop.trainer))
            return set_up(loop, *arguments, **keywords)

        for package in _PACKAGES:
            wrap_when_imported(f"{package}.loops.fit_loop", "_FitLoop.setup_data", set_up_data)
            for tuner in ("batch_size_scaling", "lr_finder"):
                wrap_when_imported(f"{package}.tuner.{tuner}", "_try_loop_run", search)
            override_loader_from(trial, f"{package}.loops.fit_loop", "_process_dataloader")

    def fit_to_job(self) -> None:
        for package in _FABRIC_PACKAGES:
            when_imported(f"{package}.plugins.environments.slurm", _mend_slurm_detection)
        if all(os.environ.get(name, "").isdecimal() for name in _TORCHRUN_VARIABLES):
            _fit_to_ranks(int(os.environ["WORLD_SIZE"]), int(os.environ["LOCAL_WORLD_SIZE"]))

    def turn_off_trackers(self, kept: set[str]) -> None:
        for package in _PACKAGES:
            when_imported(package, lambda lightning: _replace_loggers(lightning, kept))


def _accumulation_of(trainer: Any) -> Accumulation:
    obstacle = ""
    if not trainer.lightning_module.automatic_optimization:
        obstacle = "the module steps its optimizers by itself"
    elif any(type(callback).__name__ == "GradientAccumulationScheduler" for callback in trainer.callbacks):
        obstacle = "a GradientAccumulationScheduler sets the accumulation"
    elif "DeepSpeed" in type(trainer.strategy).__name__:
        obstacle = "DeepSpeed keeps its own count of the accumulation"
    # As whole numbers these count batches, and as fractions they are shares of the epoch.
    limits = ("val_check_interval", "limit_train_batches")
    in_batches = tuple(name for name in limits if isinstance(getattr(trainer, name, None), int))
    return Accumulation(trainer, "accumulate_grad_batches", obstacle, in_batches)


def _fit_to_ranks(ranks: int, on_node: int) -> None:
    """The ranks have been started already, and the program's own `devices` and `num_nodes` would not fit."""
    if not on_node or ranks % on_node:
        return

    def set_size(connect: Callable[..., None], /, *arguments: Any, **keywords: Any) -> None:
        connect(*arguments, **{**keywords, "devices": on_node, "num_nodes": ranks // on_node})

    # Otherwise it goes by Slurm's variables, which under mpiexec count nodes.
    def trust_variables(module: Any) -> None:
        module.TorchElasticEnvironment.detect = staticmethod(lambda: True)

    for package in _PACKAGES:
        module = f"{package}.trainer.connectors.accelerator_connector"
        wrap_when_imported(module, "_AcceleratorConnector.__init__", set_size)
    for package in _FABRIC_PACKAGES:
        wrap_when_imported(f"{package}.connector", "_Connector.__init__", set_size)
        when_imported(f"{package}.plugins.environments.torchelastic", trust_variables)


def _mend_slurm_detection(slurm: Any) -> None:
    """Lightning takes the job's task count for the trial's, and refuses one not asked for per node."""
    if "SLURM_NTASKS" not in os.environ:
        return
    if "SLURM_STEP_ID" not in os.environ:
        # srun did not start this process, so no other task exists; nor may Lightning requeue the whole job.
        slurm.SLURMEnvironment.detect = staticmethod(lambda: False)
        return
    tasks, nodes = int(os.environ["SLURM_NTASKS"]), int(os.environ.get("SLURM_NNODES", "1"))
    if tasks > 1 and tasks % nodes == 0:
        os.environ.setdefault("SLURM_NTASKS_PER_NODE", str(tasks // nodes))


def _replace_loggers(lightning: Any, kept: set[str]) -> None:
    def is_harmless(logger: object) -> bool:
        name = type(logger).__name__
        # A disabled W&B run accepts everything, and programs often look for its logger by type.
        return name in _FILE_LOGGERS or name == "WandbLogger" or _TRACKER_LOGGERS.get(name) in kept

    def after_creation(
        create: Callable[..., None], trainer: Any, /, *arguments: Any, **keywords: Any
    ) -> None:
        create(trainer, *arguments, **keywords)
        # Not removed, since callbacks such as LearningRateMonitor refuse to run without a logger.
        dummy = lightning.loggers.logger.DummyLogger
        trainer.loggers = [logger if is_harmless(logger) else dummy() for logger in trainer.loggers]

    wrap(lightning, "Trainer.__init__", after_creation)
