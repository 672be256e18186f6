"""What Lightning and Hugging Face's Trainer need beyond the hooks on PyTorch."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

from trawl.patching import when_imported, wrap_when_imported
from trawl.trial import Trial


def watch(trial: Trial) -> None:
    # Both plan the epoch from the loader's length before they iterate it, so its batch size is set first.
    def tune_result(make_loader: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
        loader = make_loader(*arguments, **keywords)
        if not trial.settings.loader:
            trial.feed.tune(loader)
        return loader

    for package in ("lightning.pytorch", "pytorch_lightning"):
        wrap_when_imported(f"{package}.loops.fit_loop", "_process_dataloader", tune_result)
    wrap_when_imported("transformers.trainer", "Trainer.get_train_dataloader", tune_result)
    for package in ("lightning.fabric", "lightning_fabric"):
        when_imported(f"{package}.plugins.environments.slurm", _mend_slurm_detection)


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
