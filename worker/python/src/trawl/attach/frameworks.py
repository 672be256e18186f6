"""What Lightning and Hugging Face's Trainer need beyond the hooks on PyTorch."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

from trawl.patching import when_imported, wrap_when_imported
from trawl.trial import Trial

_TORCHRUN_VARIABLES = ("RANK", "LOCAL_RANK", "GROUP_RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE")


def watch(trial: Trial) -> None:
    # Both plan the epoch from the loader's length before they iterate it, so its batch size is set first.
    def override_result(make_loader: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
        loader = make_loader(*arguments, **keywords)
        if not trial.settings.loader:
            trial.loaders.apply_overrides(loader)
        return loader

    def search(run: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
        with trial.searching():
            return run(*arguments, **keywords)

    for package in ("lightning.pytorch", "pytorch_lightning"):
        for finder in ("batch_size_scaling", "lr_finder"):
            wrap_when_imported(f"{package}.tuner.{finder}", "_try_loop_run", search)
        wrap_when_imported(f"{package}.loops.fit_loop", "_process_dataloader", override_result)
    wrap_when_imported("transformers.trainer", "Trainer.get_train_dataloader", override_result)
    for package in ("lightning.fabric", "lightning_fabric"):
        when_imported(f"{package}.plugins.environments.slurm", _mend_slurm_detection)
    if all(os.environ.get(name, "").isdecimal() for name in _TORCHRUN_VARIABLES):
        _fit_lightning_to_ranks(int(os.environ["WORLD_SIZE"]), int(os.environ["LOCAL_WORLD_SIZE"]))


def _fit_lightning_to_ranks(ranks: int, on_node: int) -> None:
    """The ranks have been started already, and the program's own `devices` and `num_nodes` would not fit."""
    if not on_node or ranks % on_node:
        return

    def set_size(connect: Callable[..., None], /, *arguments: Any, **keywords: Any) -> None:
        connect(*arguments, **{**keywords, "devices": on_node, "num_nodes": ranks // on_node})

    # Otherwise it goes by Slurm's variables, which under mpiexec count nodes.
    def trust_variables(module: Any) -> None:
        module.TorchElasticEnvironment.detect = staticmethod(lambda: True)

    for package in ("lightning.pytorch", "pytorch_lightning"):
        module = f"{package}.trainer.connectors.accelerator_connector"
        wrap_when_imported(module, "_AcceleratorConnector.__init__", set_size)
    for package in ("lightning.fabric", "lightning_fabric"):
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
