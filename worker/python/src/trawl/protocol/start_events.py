"""The `start` events, which say what is being measured and with what."""

from __future__ import annotations

from typing import Any

from trawl.cuda import uuid_in_use
from trawl.loaders import overrides
from trawl.loaders.loops import LoaderLoop
from trawl.protocol import provenance
from trawl.protocol.events import EventWriter
from trawl.samples.counts import StepCount
from trawl.settings import Settings


class StartEvents:
    def __init__(self, settings: Settings, events: EventWriter) -> None:
        self._settings = settings
        self._events = events
        self.forget()

    def forget(self) -> None:
        """What was said so far described a batch-size search."""
        self._epoch_samples: float | None = None
        self._params: dict[str, Any] = {}
        self._step_samples = 0.0

    def start(self, loop: LoaderLoop | None, batch_size: float | None) -> None:
        fields: dict[str, Any] = {}
        if loop is not None:
            self._params = params = overrides.settings_in_use(loop.loader)
            queued = params.get("num_workers", 0) * params.get("prefetch_factor", 0)
            fields["prefetch"] = 0 if self._settings.mode == "synthetic" else queued
        if batch_size:
            self._params["batch_size"] = int(batch_size)
        if uuid := uuid_in_use():
            fields["gpu_uuid"] = uuid
        self._add(params=self._params, **fields)

    def batch_size(self, size: float | None) -> None:
        """The first batch may have been the short one at an epoch's end."""
        if size and size > self._params.get("batch_size", 0):
            self._params["batch_size"] = int(size)
            self._add(params=self._params)

    def epoch(self, samples: float | None) -> None:
        if samples and samples != self._epoch_samples:
            self._epoch_samples = samples
            self._add(epoch_samples=samples)

    def provenance(self, loop: LoaderLoop | None, **measurement: Any) -> None:
        facts = {"loader": loop.describe() if loop else None, "unit": self._settings.unit, **measurement}
        self._add(provenance={**provenance.describe_environment(), **facts})

    def observed(self, count: StepCount) -> None:
        """All that is said of a program whose printed rate is the measurement."""
        if not self._step_samples and count.batch_size:
            self._events.add("start", params={"batch_size": int(count.batch_size)})
        if count.samples != self._step_samples:
            self._step_samples = count.samples
            self._events.add("metric", name="samples_per_step", value=count.samples)
        self._events.flush()

    def _add(self, **fields: Any) -> None:
        if not self._settings.observe:
            self._events.add("start", mode=self._settings.mode, **fields)
