"""The program's loaders: their settings, and what the mode does to their batches."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from trawl import process, ranks
from trawl.loaders import overrides
from trawl.loaders.batch_size import BatchSizer, batch_size_of
from trawl.loaders.duplicates import DuplicateCheck
from trawl.loaders.loops import LoaderLoop, LoopIterator
from trawl.loaders.reader import BatchReader
from trawl.loaders.selection import LoopSelector, Notes
from trawl.loaders.synthetic import CachedBatch
from trawl.reporter import Reporter
from trawl.samples.counter import StepCounter

_NO_LOADER = "the program has no DataLoader"


def _source_of(loop: LoaderLoop) -> object:
    """The same for the loaders of a program that makes a new one for each epoch."""
    return loop.origin, loop.data_length, batch_size_of(loop.loader)


class LoaderManager:
    def __init__(self, reporter: Reporter, next_batch: Callable[[LoopIterator], Any]) -> None:
        """The iterators that the program is given call `next_batch` for each batch."""
        self._reporter = reporter
        self._settings = settings = reporter.settings
        self._next_batch = next_batch
        self.selector = LoopSelector(settings.loader)
        self.step_counter = StepCounter(watches_model=settings.attach and settings.mode != "infer")
        self.reader = BatchReader(reporter, self.step_counter)
        self.has_explicit_loader = False
        self._notes = Notes(settings.notes)
        self._overrider = overrides.Overrider(settings.overrides)
        self._open_loops: list[LoaderLoop] = []
        self._first_to_train: list[LoaderLoop] = []
        self._to_replay: list[LoaderLoop] = []
        self._replays: dict[object, CachedBatch] = {}

    def apply_overrides(self, loader: Any) -> str:
        """Once for each loader. Frameworks call this early, to take the length before they iterate.

        Returns why it failed, if it did.
        """
        if not self._reporter.silent:
            self._overrider.apply(loader)
        override = self._overrider.applied_to(loader)
        return override.failure if override else ""

    def withdraw_overrides(self, loop: LoaderLoop, names: tuple[str, ...]) -> None:
        """The loop begins again without them."""
        self.undo_overrides()
        for name in names:
            self._settings.overrides.pop(name, None)
        self.apply_overrides(loop.loader)
        loop.duplicates, loop.has_duplicates = None, False
        if (iterator := loop.live_iterator()) is not None:
            iterator.trawl_batches = iter(())
            iterator.trawl_batches = self._start(loop)

    def undo_overrides(self) -> None:
        self._overrider.keep_only([])

    def open_loop(
        self,
        loader: Any,
        start: Callable[[Any], Iterator[Any]],
        explicit: bool = False,
        samples: float | Callable[[Any], float] | None = None,
    ) -> Iterator[Any]:
        """Stands in for `start(loader)`, which makes the loader's iterator."""
        reporter, selector = self._reporter, self.selector
        if reporter.silent or self.reader.inside_loader or process.is_loader_worker():
            return start(loader)
        if (self.has_explicit_loader and not explicit) or (
            not selector.training_loop and reporter.yields_to_program()
        ):
            return start(loader)
        reporter.exit_if_over()
        reporter.say_waiting_for("step")
        loop = LoaderLoop(loader, start, explicit)
        selector.opened(loop)
        plausible = explicit or loop.with_gradients or self._settings.mode == "infer"
        if selector.training_loop is None:
            self._open_loops = [known for known in self._open_loops if known.is_live()] + [loop]
            if loop.may_train and (plausible or selector.name):
                self.apply_overrides(loader)
        elif selector.continues(loop) or (plausible and selector.name and loop.may_train):
            self.apply_overrides(loader)
        if self._settings.samples_per_step:
            override = self._overrider.applied_to(loader)
            samples = self._settings.samples_per_step * (override.batch_ratio if override else 1)
        loop.sizer = BatchSizer(loader, samples)
        loop.is_trusted |= loop.sizer.is_given
        replay = self._replays.get(_source_of(loop))
        if replay is not None and selector.continues(loop):
            loop.replayed, loop.replay_length = replay, loop.length()
            return loop.make_iterator(iter(()), self._next_batch)
        loop.keeps_first_batch = self._settings.mode == "synthetic" and (
            plausible or not selector.training_loop
        )
        return loop.make_iterator(self._start(loop), self._next_batch)

    def reopen(self, previous: LoaderLoop) -> LoopIterator:
        """The next epoch of a loader that is read without the program."""
        loop = LoaderLoop(previous.loader, iter, explicit=True)
        loop.origin, loop.sizer = previous.origin, previous.sizer
        return loop.make_iterator(self._start(loop), self._next_batch)

    def _start(self, loop: LoaderLoop) -> Iterator[Any]:
        loader = overrides.holder_of_settings(loop.loader)
        is_overridden = (
            "num_workers" in self._settings.overrides and self._overrider.applied_to(loader) is not None
        )
        if (is_overridden or self._settings.varies_workers) and loop.is_stream():
            if getattr(loader, "num_workers", 0) > 1:
                loop.duplicates = DuplicateCheck(loader)
        return self.reader.start(loop)

    def is_like_training(self, loop: LoaderLoop) -> bool:
        if loop.trains or loop.explicit:
            return True
        training = self.selector.training_loop
        if training is None:  # The optimizer went into a CUDA graph before it had confirmed a loader.
            return loop.with_gradients and loop.may_train
        return self.selector.continues(loop) and loop.with_gradients == training.with_gradients

    def is_known_to_train(self, loop: LoaderLoop) -> bool:
        """Only noop needs to know before a step."""
        if self._settings.mode != "noop" or loop.batches or not loop.may_train:
            return False
        if loop.explicit or (self.selector.name and loop.with_gradients):
            return True
        # A rank that missed the note would go on to a backward pass, and wait there for those that read it.
        return ranks.count_joined() == 1 and self._notes.confirms(loop.signature)

    def write_note(self) -> None:
        """Not where noop must see a step to know what to read, or how to count it."""
        if len(self._first_to_train) == 1 and self._settings.mode != "infer":
            (loop,) = self._first_to_train
            if not loop.sizer.inner_axes and not loop.opened_late:
                self._notes.confirm(loop.signature)

    def note_search(self, signatures: list[str]) -> None:
        for signature in signatures:
            self._notes.mark_as_search(signature)

    def is_known_as_search(self, signature: str) -> bool:
        return self._notes.calls_a_search(signature)

    def comes_from_another_rank(self) -> bool:
        live = (loop for loop in self._open_loops if loop.with_gradients and loop.is_live())
        return any(loop.is_dispatched and not loop.batches for loop in live)

    def join_training(self, loops: list[LoaderLoop], batch_size: float | None) -> None:
        """These loops are now known to train."""
        previous = self.selector.training_loop
        if previous is None:
            self._first_to_train = loops
            live = [known for known in self._open_loops if known.is_live()]
            self._overrider.keep_only([loop.loader for loop in loops + live])
            self._open_loops = []
        for loop in loops:
            if loop.trains:
                continue
            self.selector.choose(loop)
            if previous is not None and self._overrider.applied_to(loop.loader) is None:
                self._override_late(loop)
            self._check_overrides(loop, batch_size)
            if self._settings.mode == "synthetic" and loop.replayed is None:
                self._to_replay.append(loop)
        if not self._reporter.events.is_held:
            self.start_replays()
        # A program that makes a loader for each epoch expects the old one to be freed.
        if previous is not None and not previous.is_live():
            if all(loop.loader is not previous.loader for loop in loops):
                self._overrider.retire(previous.loader)

    def go_without_loader(self, batch_size: float | None) -> None:
        """Ends the trial if it asks for anything that needs one."""
        settings, refuse = self._settings, self._reporter.refuse
        if self.selector.name and settings.attach:
            refuse("loader", self.selector.describe_missing_loader())
        if settings.mode in ("noop", "synthetic"):
            refuse(
                "unsupported",
                f"{settings.mode} needs a loader, and this program trains without one that trawl knows. "
                "If it has one, wrap it in trawl.measure()",
            )
        if fault := overrides.bad_value(settings.overrides):
            refuse("knob", fault)
        if unmet := overrides.effective(settings.overrides, batch_size):
            refuse("unsupported", overrides.refusal(unmet, _NO_LOADER))

    def unsupported(self) -> dict[str, str]:
        """Why each mode or override that is known not to work on this program does not."""
        loop = self.selector.training_loop
        if loop is None:
            if self.comes_from_another_rank():
                return {}
            return dict.fromkeys(("noop", "synthetic", *overrides.LOADER_SETTINGS, "batch_size"), _NO_LOADER)
        reasons = overrides.obstacles(loop.loader)
        if loop.sizer.inner_axes:
            reasons.setdefault("batch_size", overrides.MAKES_BATCHES)
        if loop.is_dispatched and ranks.count_joined() > 1:
            reasons["noop"] = "one rank reads the batches for all"
        return reasons

    def _override_late(self, loop: LoaderLoop) -> None:
        """A further training loader looked like validation when it was opened, so its loop begins again."""
        self.apply_overrides(loop.loader)
        iterator, override = loop.live_iterator(), self._overrider.applied_to(loop.loader)
        if iterator is not None and override is not None and override.has_changed():
            loop.sizer = loop.sizer.resized(loop.loader, override.batch_ratio)
            iterator.trawl_batches = iter(())
            iterator.trawl_batches = self._start(loop)

    def _check_overrides(self, loop: LoaderLoop, batch_size: float | None) -> None:
        refuse, override = self._reporter.refuse, self._overrider.applied_to(loop.loader)
        unmet = overrides.effective(self._settings.overrides, batch_size)
        if fault := overrides.bad_value(self._settings.overrides):
            refuse("knob", fault)
        elif not unmet:
            return
        elif override is None:
            refuse(
                "unsupported",
                f"cannot set {' and '.join(unmet)}: the training loader ({loop.describe()}) "
                "was not recognised before it started. Name it in workload.reporter.loader",
            )
        elif override.failure:
            refuse("unsupported", override.failure)
        elif sizing := overrides.sizing(unmet):
            reason = overrides.MAKES_BATCHES if loop.sizer.inner_axes else override.size_obstacle
            if reason:
                refuse("unsupported", overrides.refusal(sizing, reason))

    def start_replays(self) -> None:
        """Not before it is known that the program leaves the mode to the reporter."""
        while self._to_replay:
            self._start_replay(self._to_replay.pop())

    def _start_replay(self, loop: LoaderLoop) -> None:
        if not isinstance(loop.first_batch, CachedBatch):
            message = f"synthetic needs a batch that can be copied: {loop.first_batch}"
            self._reporter.refuse("unsupported", message)
            return
        self._replays[_source_of(loop)] = loop.replayed = loop.first_batch
        loop.replay_length = loop.length()
        iterator = loop.live_iterator()
        if iterator is not None:
            # Ends the workers, which would take CPU time from the model.
            iterator.trawl_batches = iter(())
