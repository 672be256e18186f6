"""The program's loaders: their knobs, and what the mode does to their batches."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from trawl import process, ranks
from trawl.loaders import overrides as knobs
from trawl.loaders.batch_size import SampleCounter, batch_size_of
from trawl.loaders.duplicates import RepeatCheck
from trawl.loaders.loops import Pass, PassIterator
from trawl.loaders.reader import Fetcher
from trawl.loaders.selection import Finder, Notes
from trawl.loaders.synthetic import CachedBatch
from trawl.reporter import Participant
from trawl.samples.counter import Ledger

_NO_LOADER = "the program has no DataLoader"


def _source_of(record: Pass) -> object:
    """The same for the loaders of a program that makes a new one for each epoch."""
    return record.origin, record.data_length, batch_size_of(record.loader)


class Feed:
    def __init__(self, participant: Participant, fetch: Callable[[PassIterator], Any]) -> None:
        """The iterators that the program is given call `fetch` for each batch."""
        self._participant = participant
        self._settings = settings = participant.settings
        self._fetch = fetch
        self.finder = Finder(settings.loader)
        self.ledger = Ledger(watches_model=settings.attach and settings.mode != "infer")
        self.fetcher = Fetcher(participant, self.ledger)
        self.has_explicit_loader = False
        self._notes = Notes(settings.notes)
        self._tuner = knobs.Tuner(settings.knobs)
        self._open_passes: list[Pass] = []
        self._first_to_train: list[Pass] = []
        self._to_replay: list[Pass] = []
        self._replays: dict[object, CachedBatch] = {}

    def tune(self, loader: Any) -> None:
        """Sets the knobs, once. Frameworks call this early, since they take the length before they iterate."""
        if not self._participant.silent:
            self._tuner.tune(loader)

    def undo_knobs(self) -> None:
        self._tuner.keep_only([])

    def open_pass(
        self,
        loader: Any,
        start: Callable[[Any], Iterator[Any]],
        explicit: bool = False,
        samples: float | Callable[[Any], float] | None = None,
    ) -> Iterator[Any]:
        """Stands in for `start(loader)`, which makes the loader's iterator."""
        participant, finder = self._participant, self.finder
        if participant.silent or self.fetcher.inside_loader or process.is_loader_worker():
            return start(loader)
        if (self.has_explicit_loader and not explicit) or (
            not finder.chosen and participant.yields_to_program()
        ):
            return start(loader)
        participant.leave_if_over()
        participant.say_waiting_for("step")
        record = Pass(loader, start, explicit)
        finder.opened(record)
        plausible = explicit or record.with_gradients or self._settings.mode == "infer"
        if finder.chosen is None:
            self._open_passes = [known for known in self._open_passes if known.is_live()] + [record]
            if record.may_train and (plausible or finder.name):
                self.tune(loader)
        elif finder.continues(record) or (plausible and finder.name and record.may_train):
            self.tune(loader)
        if self._settings.samples_per_step:
            tuning = self._tuner.tuning_of(loader)
            samples = self._settings.samples_per_step * (tuning.batch_ratio if tuning else 1)
        record.counter = SampleCounter(loader, samples)
        record.is_trusted |= record.counter.is_given
        replay = self._replays.get(_source_of(record))
        if replay is not None and finder.continues(record):
            record.replayed, record.replay_length = replay, record.length()
            return record.make_iterator(iter(()), self._fetch)
        record.keeps_first_batch = self._settings.mode == "synthetic" and (plausible or not finder.chosen)
        return record.make_iterator(self._start(record), self._fetch)

    def reopen(self, previous: Pass) -> PassIterator:
        """The next epoch of a loader that is read without the program."""
        record = Pass(previous.loader, iter, explicit=True)
        record.origin, record.counter = previous.origin, previous.counter
        return record.make_iterator(self._start(record), self._fetch)

    def _start(self, record: Pass) -> Iterator[Any]:
        loader = knobs.holder_of_knobs(record.loader)
        is_tuned = "num_workers" in self._settings.knobs and self._tuner.tuning_of(loader) is not None
        if (is_tuned or self._settings.varies_workers) and record.is_stream():
            if getattr(loader, "num_workers", 0) > 1:
                record.repeats = RepeatCheck(loader)
        return self.fetcher.start(record)

    def repeats_the_chosen(self, record: Pass) -> bool:
        if record.trains or record.explicit:
            return True
        if (
            self.finder.chosen is None
        ):  # The optimizer went into a CUDA graph before it had confirmed a loader.
            return record.with_gradients and record.may_train
        return self.finder.continues(record) and record.with_gradients == self.finder.chosen.with_gradients

    def is_known_to_train(self, record: Pass) -> bool:
        """Only noop needs to know before a step."""
        if self._settings.mode != "noop" or record.batches or not record.may_train:
            return False
        if record.explicit or (self.finder.name and record.with_gradients):
            return True
        # A rank that missed the note would go on to a backward pass, and wait there for those that read it.
        return ranks.count_joined() == 1 and self._notes.confirms(record.signature)

    def leave_note(self) -> None:
        """Not where noop must see a step to know what to read, or how to count it."""
        if len(self._first_to_train) == 1 and self._settings.mode != "infer":
            (record,) = self._first_to_train
            if not record.counter.inner_axes and not record.opened_late:
                self._notes.confirm(record.signature)

    def note_probes(self, signatures: list[str]) -> None:
        for signature in signatures:
            self._notes.mark_as_probe(signature)

    def is_known_as_probe(self, signature: str) -> bool:
        return self._notes.calls_a_probe(signature)

    def comes_from_another_rank(self) -> bool:
        live = (record for record in self._open_passes if record.with_gradients and record.is_live())
        return any(record.is_dispatched and not record.batches for record in live)

    def join_training(self, records: list[Pass], batch_size: float | None) -> None:
        """These passes are now known to train."""
        previous = self.finder.chosen
        if previous is None:
            self._first_to_train = records
            live = [known for known in self._open_passes if known.is_live()]
            self._tuner.keep_only([record.loader for record in records + live])
            self._open_passes = []
        for record in records:
            if record.trains:
                continue
            self.finder.choose(record)
            if previous is not None and self._tuner.tuning_of(record.loader) is None:
                self._tune_late(record)
            self._check_knobs(record, batch_size)
            if self._settings.mode == "synthetic" and record.replayed is None:
                self._to_replay.append(record)
        if not self._participant.events.is_held:
            self.start_replays()
        # A program that makes a loader for each epoch expects the old one to be freed.
        if previous is not None and not previous.is_live():
            if all(record.loader is not previous.loader for record in records):
                self._tuner.retire(previous.loader)

    def go_without_loader(self, batch_size: float | None) -> None:
        """Ends the trial if it asks for anything that needs one."""
        settings, refuse = self._settings, self._participant.refuse
        if self.finder.name and settings.attach:
            refuse("loader", self.finder.describe_missing_loader())
        if settings.mode in ("noop", "synthetic"):
            refuse(
                "unsupported",
                f"{settings.mode} needs a loader, and this program trains without one that trawl knows. "
                "If it has one, wrap it in trawl.measure()",
            )
        if fault := knobs.bad_value(settings.knobs):
            refuse("knob", fault)
        if unmet := knobs.effective(settings.knobs, batch_size):
            refuse("unsupported", knobs.refusal(unmet, _NO_LOADER))

    def unsupported(self) -> dict[str, str]:
        """Why each mode or knob that is known not to work on this program does not."""
        record = self.finder.chosen
        if record is None:
            if self.comes_from_another_rank():
                return {}
            return dict.fromkeys(("noop", "synthetic", *knobs.LOADER_KNOBS, "batch_size"), _NO_LOADER)
        reasons = knobs.obstacles(record.loader)
        if record.counter.inner_axes:
            reasons.setdefault("batch_size", knobs.MAKES_BATCHES)
        if record.is_dispatched and ranks.count_joined() > 1:
            reasons["noop"] = "one rank reads the batches for all"
        return reasons

    def _tune_late(self, record: Pass) -> None:
        """A further training loader looked like validation when it was opened, so its pass begins again."""
        self.tune(record.loader)
        iterator, tuning = record.live_iterator(), self._tuner.tuning_of(record.loader)
        if iterator is not None and tuning is not None and tuning.has_changed():
            record.counter = record.counter.anew(record.loader, tuning.batch_ratio)
            iterator.trawl_batches = iter(())
            iterator.trawl_batches = self._start(record)

    def _check_knobs(self, record: Pass, batch_size: float | None) -> None:
        refuse, tuning = self._participant.refuse, self._tuner.tuning_of(record.loader)
        unmet = knobs.effective(self._settings.knobs, batch_size)
        if fault := knobs.bad_value(self._settings.knobs):
            refuse("knob", fault)
        elif not unmet:
            return
        elif tuning is None:
            refuse(
                "unsupported",
                f"cannot set {' and '.join(unmet)}: the training loader ({record.describe()}) "
                "was not recognised before it started. Name it in workload.reporter.loader",
            )
        elif tuning.failure:
            refuse("unsupported", tuning.failure)
        elif sizing := knobs.sizing(unmet):
            reason = knobs.MAKES_BATCHES if record.counter.inner_axes else tuning.size_obstacle
            if reason:
                refuse("unsupported", knobs.refusal(sizing, reason))

    def start_replays(self) -> None:
        """Not before it is known that the program leaves the mode to the reporter."""
        while self._to_replay:
            self._start_replay(self._to_replay.pop())

    def _start_replay(self, record: Pass) -> None:
        if not isinstance(record.first_batch, CachedBatch):
            message = f"synthetic needs a batch that can be copied: {record.first_batch}"
            self._participant.refuse("unsupported", message)
            return
        self._replays[_source_of(record)] = record.replayed = record.first_batch
        record.replay_length = record.length()
        iterator = record.live_iterator()
        if iterator is not None:
            # Ends the workers, which would take CPU time from the model.
            iterator.trawl_batches = iter(())
