"""torchdata, whose loaders do not go through DataLoader's own methods."""

from __future__ import annotations

from trawl.frameworks.base import Framework, watch_loader_class
from trawl.trial import Trial


class TorchData(Framework):
    sampler_package = "torchdata"

    def attach(self, trial: Trial) -> None:
        watch_loader_class(trial, "torchdata.stateful_dataloader.stateful_dataloader", "StatefulDataLoader")
        watch_loader_class(trial, "torchdata.nodes.loader", "Loader")
