"""For whatever acts on the training without being part of the measurement, as a profiler does."""

from __future__ import annotations

from typing import Any


class Callback:
    """Override what is needed, and add the callback to the trial in `boot.join_trial`."""

    def optimizer_found(self, optimizer: Any) -> None:
        """It has just been made or unpickled, and has not stepped since."""

    def model_found(self, model: Any) -> None:
        """A module with weights is about to run, outside any other, for the first time that the reporter sees."""

    def training_found(self) -> None:
        """The first step has been counted, and is not yet reported. What did not take effect is refused here."""

    def withholds_step(self) -> bool:
        """Asked at each step until one has been reported. A step that is withheld is in no event."""
        return False

    def provenance(self) -> dict[str, Any]:
        return {}

    def params(self) -> dict[str, Any]:
        """Values that are really in use, for the start event."""
        return {}

    def unsupported(self) -> dict[str, str]:
        """Why each setting that is known not to work on this program does not."""
        return {}

    def step_ended(self, number: int) -> None:
        """A step has been reported. They count from 1, and the time spent here after the first is in no step."""

    def fell_silent(self) -> None:
        """It was about to report a step, but is a loader's worker, or found that another process reports."""

    def trial_ended(self) -> None:
        """Every step has been written. This may be called more than once."""
