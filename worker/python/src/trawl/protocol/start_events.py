"""The `start` events, which say what is being measured and with what."""

from __future__ import annotations

import contextlib
import os
import sys
import warnings
from typing import Any

from trawl import frameworks
from trawl.arguments import loader_flags
from trawl.cuda import uuid_in_use
from trawl.loaders import overrides
from trawl.loaders.loops import LoaderLoop
from trawl.protocol.events import EventWriter
from trawl.samples.counts import StepCount
from trawl.settings import Settings

_MOST_PACKAGES = 300
_LONGEST_VERSION = 64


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

    def start(self, loop: LoaderLoop | None, batch_size: float | None, others: dict[str, Any]) -> None:
        fields: dict[str, Any] = {}
        if loop is not None:
            self._params = params = overrides.settings_in_use(loop.loader)
            queued = params.get("num_workers", 0) * params.get("prefetch_factor", 0)
            fields["prefetch"] = 0 if self._settings.mode == "synthetic" else queued
        if batch_size:
            self._params["batch_size"] = int(batch_size)
        self._params.update(others)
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
        facts.update(loader_flags.provenance(overrides.holder_of_settings(loop.loader) if loop else None))
        self._add(provenance={**_describe_environment(), **facts})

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


def _describe_environment() -> dict[str, Any]:
    """Only names and versions are read, so no secret can get in."""
    facts: dict[str, Any] = {
        "python": sys.version.split()[0],
        "executable": sys.executable,
        "environment": os.path.basename(sys.prefix),
        "packages": _imported_packages(),
    }
    for framework in frameworks.known():
        framework.add_provenance(facts)
    return facts


def _imported_packages() -> dict[str, str]:
    standard_library = os.path.dirname(os.__file__)
    versions = {}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Some packages deprecate __version__.
        for name, module in sorted(sys.modules.copy().items()):
            if "." in name or name.startswith("_"):
                continue
            # A lazy module may raise anything when it is asked.
            with contextlib.suppress(Exception):
                file, version = module.__file__ or "", module.__version__
                is_standard = file.startswith(standard_library) and "-packages" not in file
                if isinstance(version, str) and not is_standard:
                    versions[name] = str(version)[:_LONGEST_VERSION]
    return dict(list(versions.items())[:_MOST_PACKAGES])
