"""Hooks into PyTorch and the frameworks above it, which tell the trial what the program does."""

from __future__ import annotations

from trawl.attach import frameworks, jax, loaders, models, training
from trawl.patching import when_imported
from trawl.trial import Trial


def watch_optimizers(trial: Trial) -> None:
    when_imported("torch", lambda torch: training.watch_optimizers(torch, trial))


def watch_loaders(trial: Trial) -> None:
    loaders.watch(trial)
    frameworks.watch(trial)
    jax.watch(trial)
    when_imported("torch", lambda torch: models.watch(torch, trial))
    when_imported("torch", lambda torch: training.watch_for_other_evidence(torch, trial))
