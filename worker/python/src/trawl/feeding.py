"""The program's loaders: which one feeds the training, its knobs, and what the mode does to its batches."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from trawl import knobs, process, ranks
from trawl.counting import SampleCounter
from trawl.fetching import Fetcher
from trawl.finder import Finder
from trawl.notes import Notes
from trawl.participant import Participant
from trawl.passes import Pass, PassIterator
from trawl.replay import CachedBatch


class Feed:
    def __init__(self, participant: Participant, fetch: Callable[[PassIterator], Any]) -> None:
        """The iterators that the program is given call `fetch` for each batch."""
        self._participant = participant
        self._settings = settings = participant.settings
        self._fetch = fetch
        self.finder = Finder(settings.loader)
        self.fetcher = Fetcher(participant.meter, self.finder, keeps_first_batch=settings.mode == "synthetic")
        self.has_explicit_loader = False
        self._notes = Notes(settings.notes)
        self._tuner = knobs.Tuner(settings.knobs)
        self._open_passes: list[Pass] = []
        self._replay: CachedBatch | None = None

    def tune(self, loader: Any) -> None:
        """Sets the knobs, once. Frameworks call this early, since they take the length before they iterate."""
        if not self._participant.silent:
            self._tuner.tune(loader)

    def open_pass(
        self,
        loader: Any,
        start: Callable[[Any], Iterator[Any]],
        explicit: bool = False,
        samples: float | Callable[[Any], float] | None = None,
    ) -> Iterator[Any]:
        """Stands in for `start(loader)`, which makes the loader's iterator."""
        if self._participant.silent or self.fetcher.inside_loader or process.is_loader_worker():
            return start(loader)
        if self.has_explicit_loader and not explicit:
            return start(loader)
        self._participant.leave_if_over()
        record, finder = Pass(loader, explicit), self.finder
        finder.opened(record)
        plausible = explicit or record.with_gradients or self._settings.mode == "infer"
        if finder.chosen is None:
            self._open_passes = [known for known in self._open_passes if known.live_iterator()] + [record]
            if finder.may_train(record) and (plausible or finder.name):
                self.tune(loader)
        elif finder.continues(record) and (plausible or not finder.chosen.with_gradients):
            if self._replay is not None:
                record.replayed, record.replay_length = self._replay, record.length()
                return record.make_iterator(iter(()), self._fetch)
            self.tune(loader)
        elif plausible and finder.name and finder.may_train(record):
            self.tune(loader)
        if self._settings.samples_per_step:
            tuning = self._tuner.tuning_of(loader)
            samples = self._settings.samples_per_step * (tuning.batch_ratio if tuning else 1)
        record.counter = SampleCounter(loader, samples)
        return record.make_iterator(self.fetcher.start(record, start), self._fetch)

    def reopen(self, previous: Pass) -> PassIterator:
        """The next epoch of a loader that is read without the program."""
        record = Pass(previous.loader, explicit=True)
        record.origin, record.counter = previous.origin, previous.counter
        return record.make_iterator(self.fetcher.start(record, iter), self._fetch)

    def repeats_the_chosen(self, record: Pass) -> bool:
        chosen = self.finder.chosen
        if chosen is None:  # The optimizer went into a CUDA graph before it had confirmed a loader.
            return record.with_gradients and self.finder.may_train(record)
        return self.finder.continues(record) and record.with_gradients == chosen.with_gradients

    def is_known_to_train(self, record: Pass) -> bool:
        """Only noop needs to know before a step."""
        if self._settings.mode != "noop" or record.batches or not self.finder.may_train(record):
            return False
        if record.explicit or (self.finder.name and record.with_gradients):
            return True
        # A rank that missed the note would go on to a backward pass, and wait there for those that read it.
        return ranks.count_joined() == 1 and self._notes.confirms(record.signature)

    def comes_from_another_rank(self) -> bool:
        live = (record for record in self._open_passes if record.with_gradients and record.live_iterator())
        return any(record.is_read_by_another_rank() for record in live)

    def choose(self, record: Pass) -> None:
        """The first pass is known to train."""
        self._make_chosen(record)
        self._tuner.keep_only(
            [record.loader, *(known.loader for known in self._open_passes if known.live_iterator())]
        )
        self._open_passes = []
        if record.batches and self._settings.mode != "infer":
            self._notes.confirm(record.signature)
        if self._settings.mode == "synthetic":
            self._start_replay(record)

    def pass_on(self, previous: Pass, record: Pass) -> None:
        """A later pass has taken over the training."""
        self._make_chosen(record)
        # A program that makes a loader for each epoch expects the old one to be freed.
        if record.loader is not previous.loader and previous.live_iterator() is None:
            self._tuner.forget(previous.loader)

    def go_without_loader(self) -> None:
        """Fails the trial if it asks for anything that needs one."""
        settings, fail = self._settings, self._participant.fail
        if self.finder.name and settings.attach:
            fail("loader", self.finder.describe_missing_loader())
        if settings.mode in ("noop", "synthetic"):
            fail(
                "unsupported",
                f"{settings.mode} needs a loader, and this program trains without one that trawl knows. "
                "If it has one, wrap it in trawl.measure()",
            )
        if knobs.effective(settings.knobs):
            fail("knob", knobs.refusal(settings.knobs, "no DataLoader was found feeding the steps"))

    def _make_chosen(self, record: Pass) -> None:
        self.finder.chosen, record.trains = record, True
        tuning, asked = self._tuner.tuning_of(record.loader), self._settings.knobs
        if tuning is not None and tuning.failure:
            self._participant.fail("knob", tuning.failure)
        if tuning is None and knobs.effective(asked):
            self._participant.fail(
                "knob",
                f"cannot set {' and '.join(asked)}: the training loader ({record.describe()}) "
                "was not recognised before it started. Name it in workload.reporter.loader",
            )

    def _start_replay(self, record: Pass) -> None:
        if not isinstance(record.first_batch, CachedBatch):
            self._participant.fail(
                "unsupported", f"synthetic needs a batch that can be copied: {record.first_batch}"
            )
        self._replay = record.replayed = record.first_batch
        record.replay_length = record.length()
        iterator = record.live_iterator()
        if iterator is not None:
            # Ends the workers, which would take CPU time from the model.
            iterator.trawl_batches = iter(())
