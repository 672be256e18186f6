"""The `start` events, which say what is being measured and with what."""

from __future__ import annotations

from typing import Any

from trawl import gpu_identity, knobs, provenance
from trawl.events import EventWriter
from trawl.passes import Pass
from trawl.settings import Settings


class Announcer:
    def __init__(self, settings: Settings, events: EventWriter) -> None:
        self._settings = settings
        self._events = events
        self._epoch_samples: float | None = None

    def start(self, record: Pass | None) -> None:
        fields: dict[str, Any] = {}
        if record is not None:
            fields["params"] = params = knobs.settings_in_use(record.loader)
            queued = params.get("num_workers", 0) * params.get("prefetch_factor", 0)
            fields["prefetch"] = queued if record.replayed is None else 0
        if uuid := gpu_identity.uuid_in_use():
            fields["gpu_uuid"] = uuid
        self._announce(**fields)

    def epoch(self, samples: float | None) -> None:
        if samples and samples != self._epoch_samples:
            self._epoch_samples = samples
            self._announce(epoch_samples=samples)

    def provenance(self, record: Pass | None, **measurement: str) -> None:
        facts = {"loader": record.describe() if record else None, "unit": self._settings.unit, **measurement}
        self._announce(provenance={**provenance.describe_environment(), **facts})

    def _announce(self, **fields: Any) -> None:
        self._events.add("start", mode=self._settings.mode, **fields)
