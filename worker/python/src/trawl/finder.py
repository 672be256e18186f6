"""Decides which passes feed the training.

Validation, a pass that computes the data's mean and a peek at one batch all look like training at first.
So a pass counts only once a step of the optimizer has followed one of its batches.
"""

from __future__ import annotations

from collections import Counter

from trawl.passes import Pass

_MOST_DESCRIBED = 4


class Finder:
    def __init__(self, name: str) -> None:
        self.name = name
        # The pass that trained last.
        self.chosen: Pass | None = None
        self.described: list[str] = []
        self.name_was_seen = False
        # The passes that gave batches since the last step, the latest last.
        self._fetched: dict[Pass, None] = {}
        self._signatures: Counter[str] = Counter()

    def opened(self, record: Pass) -> None:
        if self.chosen is not None:
            return
        # One line may iterate over validation data and then over training data of the same length.
        self._signatures[record.signature] += 1
        record.signature += f", pass {self._signatures[record.signature]}"
        self.name_was_seen |= record.is_named(self.name)
        if record.describe() not in self.described and len(self.described) < _MOST_DESCRIBED:
            self.described.append(record.describe())

    def describe_missing_loader(self) -> str:
        seen = ", ".join(self.described) or "none"
        problem = "no optimizer step followed a batch of" if self.name_was_seen else "no loader matches"
        return f"{problem} '{self.name}' (workload.reporter.loader). The loaders iterated were: {seen}"

    def fetched(self, record: Pass) -> None:
        self._fetched.pop(record, None)
        self._fetched[record] = None

    def may_train(self, record: Pass) -> bool:
        if record.explicit:
            return True
        if self.chosen is not None:
            return record.origin == self.chosen.origin
        return not self.name or record.is_named(self.name)

    def continues(self, record: Pass) -> bool:
        """Whether this is the chosen loader again, or its like."""
        chosen = self.chosen
        if chosen is None or not self.may_train(record):
            return False
        return record.explicit or record.loader is chosen.loader or record.data_length == chosen.data_length

    def candidate(self, live_only: bool) -> Pass | None:
        """The pass that a step now would have trained on."""
        eligible = [record for record in reversed(list(self._fetched)) if self.may_train(record)]
        if live_only:
            eligible = [record for record in eligible if record.live_iterator() is not None]
        # A second loader, as in zip(labelled, unlabelled), must not take over from the first.
        for record in eligible:
            if record.trains and record.live_iterator() is not None:
                return record
        return max(eligible, key=lambda record: record.with_gradients, default=None)

    def take_usual_step(self) -> float | None:
        """The samples since the last call if all came from the chosen pass, and else None with nothing taken."""
        record, fetched = self.chosen, self._fetched
        if record is None or len(fetched) != 1 or record not in fetched or record.uncountable:
            return None
        samples = record.unstepped_samples
        record.unstepped_batches, record.unstepped_samples = 0, 0.0
        fetched.clear()
        return samples

    def take_batches(self) -> tuple[int, float]:
        """The batches and samples that training has drawn since the last call."""
        batches, samples = 0, 0.0
        fetched, self._fetched = self._fetched, {}
        for record in list(fetched):
            if record.trains:
                batches += record.unstepped_batches
                samples += record.unstepped_samples
            record.unstepped_batches, record.unstepped_samples = 0, 0.0
        return batches, samples
