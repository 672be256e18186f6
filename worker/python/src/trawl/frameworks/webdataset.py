"""WebDataset. A WebLoader is a pipeline whose first stage is a DataLoader."""

from __future__ import annotations

from typing import Any

from trawl.frameworks.base import Framework


class WebDataset(Framework):
    def data_loader_in(self, loader: Any) -> Any:
        pipeline = getattr(loader, "__dict__", {}).get("pipeline")
        return pipeline[0] if isinstance(pipeline, list) and pipeline else None
