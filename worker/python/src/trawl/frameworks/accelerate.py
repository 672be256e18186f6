"""Hugging Face's Accelerate. Its loaders iterate a DataLoader inside, so they need no hooks."""

from __future__ import annotations

import sys
from types import FrameType
from typing import Any

from trawl.frameworks.base import Framework


class Accelerate(Framework):
    sampler_package = "accelerate"

    def data_loader_in(self, loader: Any) -> Any:
        return getattr(loader, "__dict__", {}).get("base_dataloader")

    def batch_size_holders(self, data_loader: Any) -> list[Any]:
        data = data_loader.dataset
        return [data] if type(data).__name__ == "IterableDatasetShard" else []

    def skipped_batches(self, loader: Any) -> int:
        return getattr(getattr(loader, "batch_sampler", None), "skip_batches", 0) or 0

    def uncast_forward(self, model: Any) -> Any:
        return vars(model).get("_original_forward")

    def is_dispatching(self) -> bool:
        """It opens a stream on every rank, reads it on rank 0 alone, and sends the batches on."""
        frame: FrameType | None = sys._getframe()
        while frame is not None:
            if frame.f_code.co_filename.endswith("/accelerate/data_loader.py"):
                return type(frame.f_locals.get("self")).__name__ == "DataLoaderDispatcher"
            frame = frame.f_back
        return False
