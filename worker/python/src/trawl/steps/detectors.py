"""The ways of finding where a step ends.

One detector is in use at a time. The trial tells it what the program does, and it ends a step, does nothing, or
lets another detector take over.

    OptimizerSteps    optimizer.step(), after a loader's batch. A trial starts with this one.
    BatchSteps        The request for the next batch, where no optimizer can be seen to step.
    NoLoaderSteps     An update of the weights, once several have come with no batch.
    DispatchedSteps   optimizer.step(), on a rank whose batches another rank reads.
    ExplicitSteps     trawl.step(), from its first call on.
    RefusedSteps      Nowhere: the mode is not one that the reporter can run.
"""

from __future__ import annotations

from trawl import ranks
from trawl.cuda import is_capturing_a_graph
from trawl.loaders.loops import LoaderLoop
from trawl.loaders.manager import LoaderManager
from trawl.reporter import Reporter
from trawl.samples.counts import StepCount
from trawl.settings import CANNOT_RUN_ALLREDUCE
from trawl.steps import noop
from trawl.steps.recorder import StepRecorder
from trawl.steps.search import MADE_UP_BATCHES

# Of one loop, before a program with no optimizer is taken to train on it.
_BATCHES_TO_TRAIN_BY_HAND = 3
# Programs take a few steps on made-up data before they train, and a batch-size search takes three at each size.
_STEPS_OF_ONE_SIZE = 4
_STEPS_OF_ANY_SIZE = 24
# itertools.cycle reads a loader once. A deep prefetch queue looks the same, but not for this long.
_STEPS_TO_RULE_OUT_A_QUEUE = 64
_STEPS_TO_REPLACE_AN_OPTIMIZER = 64
_TRAINS_IN_INFER = "infer needs a program that only evaluates, and this one trains"


class Detectors:
    """One of each, since a detector gathers its evidence while another is in use."""

    def __init__(self, reporter: Reporter, loaders: LoaderManager, recorder: StepRecorder) -> None:
        self.reporter = reporter
        self.loaders = loaders
        self.recorder = recorder
        self.by_optimizer = OptimizerSteps(self)
        self.by_batch = BatchSteps(self)
        self.no_loader = NoLoaderSteps(self)
        self.dispatched = DispatchedSteps(self)
        self.explicit = ExplicitSteps(self)
        self.current: StepDetector = (
            self.by_optimizer if reporter.settings.can_run_mode else RefusedSteps(self)
        )

    def start_mode(self) -> None:
        """The program has had its turn to report a step by itself, so the mode may change what it does."""
        self.reporter.commit()
        if not self.reporter.silent:
            self.loaders.start_replays()
        if self.by_batch.to_drain and not self.reporter.silent:
            self.by_batch.drain(self.by_batch.to_drain)


class StepDetector:
    """A detector overrides the responses in which it differs, and adds the methods by which it takes over."""

    # For the provenance.
    ends_at = ""
    ends_at_batches = False
    # Whether the option `samples_per_step` gives its counts.
    takes_samples_per_step = True
    # Whether a loader's length says how many of its samples an epoch has.
    predicts_epochs = True

    def __init__(self, detectors: Detectors) -> None:
        self._all = detectors
        self._reporter = detectors.reporter
        self._loaders = detectors.loaders
        self._recorder = detectors.recorder
        self._counter = detectors.loaders.step_counter
        self._selector = detectors.loaders.selector
        self._mode = detectors.reporter.settings.mode

    def activate(self) -> None:
        self._all.current = self

    @property
    def can_tell_a_search(self) -> bool:
        """Whether its steps can show that those before them were a batch-size search."""
        return False

    # What the program did, with the usual response.

    def loader_named(self) -> None:
        """The program called trawl.measure."""
        self._reporter.commit()

    def batch_requested(self, loop: LoaderLoop) -> None:
        """Comes for a loop that is known to train only if `ends_at_batches` is set."""

    def optimizer_stepped(self, optimizer: object, is_leading: bool) -> None:
        if self._mode == "infer":
            self._reporter.refuse("unsupported", _TRAINS_IN_INFER)
        elif is_capturing_a_graph():
            self._all.by_batch.take_over_from_graph()
        elif not self._all.by_batch.optimizer_is_in_graph:
            count = self._counter.take_step(may_use_prefetched=is_leading)
            if count is not None and count.loops:
                self._all.by_optimizer.end_step(optimizer, count)
            elif is_leading:
                self._updated_without_batch(count)

    def backward_ended(self) -> None:
        """With no optimizer and no training loop so far. The program may be updating its weights by hand."""
        if self._selector.described:
            loop = self._counter.latest_loop(live_only=True)
            if loop is not None and loop.batches >= _BATCHES_TO_TRAIN_BY_HAND:
                self._trained_without_optimizer(loop)
        elif self._mode != "infer" and (seen := self._counter.take_step(may_use_prefetched=True)):
            if self._reporter.needs_commit:
                self._all.start_mode()
            self._updated_without_batch(seen)

    def gradient_computed(self) -> None:
        """In a framework that has no optimizer to watch, and with no training loop so far."""

    def model_evaluated(self) -> None:
        """A model ran without gradients in the infer mode, with no loop chosen so far."""
        loop = self._counter.latest_loop(live_only=True)
        if loop is not None:
            self._all.by_batch.take_over(loop)

    def step_called(self, samples: float) -> None:
        """The program called trawl.step."""
        self._all.explicit.take_over(samples)

    def _updated_without_batch(self, seen: StepCount | None) -> None:
        """`seen` is what the model's input showed."""
        if not self._all.no_loader.take_update(seen) and not self._all.dispatched.take_update(seen):
            self._recorder.begin_first_step()

    def _trained_without_optimizer(self, loop: LoaderLoop) -> None:
        if self._mode == "infer":
            self._reporter.refuse("unsupported", _TRAINS_IN_INFER)
        else:
            self._all.by_batch.take_over(loop)


class OptimizerSteps(StepDetector):
    ends_at = "an optimizer step"
    can_tell_a_search = True

    def __init__(self, detectors: Detectors) -> None:
        super().__init__(detectors)
        self._leading: int | None = None
        self._steps_of_others = 0

    def loader_named(self) -> None:
        super().loader_named()
        if self._recorder.optimizer_stepped is None:
            self._all.by_batch.activate()

    def gradient_computed(self) -> None:
        loop = self._counter.latest_loop(live_only=True)
        if loop is not None:
            self._trained_without_optimizer(loop)

    def is_leading(self, optimizer: object) -> bool:
        """Of several optimizers, as in a GAN, only one ends steps. Must be asked once at each step."""
        if id(optimizer) != self._leading and self._leading is not None:
            self._steps_of_others += 1
            # A search may make an optimizer for each size, and the training another.
            patience = _STEPS_TO_REPLACE_AN_OPTIMIZER if self._recorder.last else 2 * _STEPS_OF_ONE_SIZE
            if self._steps_of_others < patience:
                return False
        self._leading, self._steps_of_others = id(optimizer), 0
        return True

    def end_step(self, optimizer: object, count: StepCount) -> None:
        """This optimizer has stepped on a loader's batch."""
        if self._all.current is not self:
            self.activate()
        self._leading, self._steps_of_others = id(optimizer), 0
        self._all.no_loader.updates = 0
        if self._mode != "noop":
            self._recorder.end(count, self)
        elif not self._loaders.is_known_as_search(count.loops[-1].signature):
            self._all.by_batch.drain_later(count.loops)


class BatchSteps(StepDetector):
    """For trawl.measure, weights updated by hand or in a CUDA graph, JAX, and the modes infer and noop."""

    ends_at = "a request for the next batch"
    ends_at_batches = True

    def __init__(self, detectors: Detectors) -> None:
        super().__init__(detectors)
        self.optimizer_is_in_graph = False
        # A program that compiles its gradient may compute it only once, ahead of the loop.
        self.has_seen_gradient = False
        self.to_drain: list[LoaderLoop] = []

    def batch_requested(self, loop: LoaderLoop) -> None:
        if self._loaders.is_like_training(loop) and self._counter.holds_batch_of(loop):
            count = self._counter.take_loop(loop)
            if count is not None:
                self._reporter.meter.clock.keep_pace()
                self._recorder.end(count, self)

    def backward_ended(self) -> None:
        pass

    def consider(self, loop: LoaderLoop) -> None:
        """Takes over if this loop is known to train before any step has shown it."""
        if self._loaders.is_known_to_train(loop):
            self.drain([loop])
        elif self.has_seen_gradient and loop.batches >= _BATCHES_TO_TRAIN_BY_HAND:
            self.take_over(loop)

    def take_over(self, loop: LoaderLoop) -> None:
        """This loop trains, and no optimizer will say when."""
        if not loop.may_train or self._reporter.yields_to_program():
            return
        self.activate()
        self._counter.stop_watching()
        if self._mode == "noop":
            self.drain_later([loop])
        else:
            self._recorder.begin_first_step(loop.began)
            self._loaders.join_training([loop], loop.batch_size_seen)

    def take_over_from_graph(self) -> None:
        """The graph's replays will step the optimizer unseen."""
        self.activate()
        self.optimizer_is_in_graph, self._recorder.optimizer_stepped = True, None
        self._counter.stop_watching()

    def drain_later(self, loops: list[LoaderLoop]) -> None:
        """Once the program has had its turn to report."""
        self.to_drain, self._reporter.needs_commit = loops, True

    def drain(self, loops: list[LoaderLoop]) -> None:
        """Returns only if the program turns out to report by itself."""
        self.activate()
        self._reporter.commit()
        self._loaders.join_training([loop for loop in loops if not loop.trains], loops[-1].batch_size_seen)
        if not self._reporter.silent:
            self._recorder.begin_first_step(None if loops[-1].batches else loops[-1].began)
            for count in noop.read_forever(loops, self._reporter, self._loaders):
                self._recorder.end(count, self)


class NoLoaderSteps(StepDetector):
    ends_at = "an update of the weights, with no loader"

    def __init__(self, detectors: Detectors) -> None:
        super().__init__(detectors)
        # Since an optimizer last stepped on a loader's batch.
        self.updates = 0
        self._updates_of_this_size = 0
        self._size: float | None = None

    @property
    def can_tell_a_search(self) -> bool:
        # Ranks must agree, and with no loader their sizes may differ.
        return ranks.count_joined() == 1

    def take_update(self, seen: StepCount | None) -> bool:
        """False while a loader may still be to come."""
        loop, size = self._selector.training_loop, None if seen is None else seen.batch_size
        if loop is not None:
            self._repeat_last_step(loop.exhausted)
            return True
        if self._all.current is not self:
            if not self._rules_out_a_loader(size):
                return False
            self._reporter.commit()
            self.activate()
            self._loaders.go_without_loader(size)
        self._end_step(seen, size)
        return True

    def _repeat_last_step(self, is_exhausted: bool) -> None:
        """The program trains on batches that it kept from its loader."""
        last = self._recorder.last
        self.updates += is_exhausted
        if last is not None and self.updates >= _STEPS_TO_RULE_OUT_A_QUEUE:
            is_first = self.updates == _STEPS_TO_RULE_OUT_A_QUEUE
            self._size = last.samples if is_first else self._size
            self.activate()
            samples = (self._size or 0) * (self.updates if is_first else 1)
            self._recorder.end(StepCount(samples, last.batch_size, last.method), self)

    def _rules_out_a_loader(self, size: float | None) -> bool:
        self._updates_of_this_size = self._updates_of_this_size + 1 if size == self._size else 1
        self._size = size
        self.updates += 1
        if self._updates_of_this_size < _STEPS_OF_ONE_SIZE and self.updates < _STEPS_OF_ANY_SIZE:
            return False
        # A loader is still to come.
        if self._loaders.has_explicit_loader or self._loaders.is_known_as_search(MADE_UP_BATCHES):
            return False
        return not self._reporter.yields_to_program()

    def _end_step(self, seen: StepCount | None, size: float | None) -> None:
        given = self._reporter.settings.samples_per_step
        if given:
            self._recorder.end(StepCount(given, size, "samples_per_step"), self)
        elif seen is not None:
            self._recorder.end(seen, self)
        elif self._recorder.last is None:
            self._reporter.refuse(
                "samples",
                "cannot count the samples: the program has no DataLoader, and passes no tensor to a "
                "torch.nn.Module. Set workload.reporter.samples_per_step, or call trawl.step(n)",
            )


class DispatchedSteps(StepDetector):
    """The rank that reads the batches counts them all, so these steps have no samples."""

    ends_at = "an optimizer step, on batches that another rank read"
    takes_samples_per_step = False

    def take_update(self, seen: StepCount | None) -> bool:
        """False unless this rank's batches come from another."""
        if not self._loaders.comes_from_another_rank() or self._reporter.yields_to_program():
            return False
        if self._mode == "noop":
            message = "noop needs each rank to read its own batches, and this one is fed"
            self._reporter.refuse("unsupported", message)
        self.activate()
        self._updated_without_batch(seen)
        return True

    def _updated_without_batch(self, seen: StepCount | None) -> None:
        size = None if seen is None else seen.batch_size
        self._recorder.end(StepCount(0, size, "by the rank that read them"), self)


class ExplicitSteps(StepDetector):
    ends_at = "trawl.step"
    takes_samples_per_step = False
    # It counts in a unit of its own, so its epoch is known only once one has passed.
    predicts_epochs = False

    def optimizer_stepped(self, optimizer: object, is_leading: bool) -> None:
        pass

    def backward_ended(self) -> None:
        pass

    def model_evaluated(self) -> None:
        pass

    def step_called(self, samples: float) -> None:
        self._end_step(self._latest_loop(), samples)

    def take_over(self, samples: float) -> None:
        loop = self._latest_loop()
        self.activate()
        self._counter.stop_watching()
        self._reporter.withdraw_refusal("samples")
        self._all.start_mode()
        if self._reporter.meter.steps:
            # The optimizer has just ended this step, and counted it in the loader's unit.
            self._recorder.report_provenance(self.ends_at, self)
            if loop is None:
                self._recorder.recount(samples)
                return
        elif loop is None and self._selector.training_loop is None:
            self._loaders.go_without_loader(None)
        self._end_step(loop, samples)

    def _latest_loop(self) -> LoaderLoop | None:
        return self._counter.latest_loop(live_only=self._selector.training_loop is None)

    def _end_step(self, loop: LoaderLoop | None, samples: float) -> None:
        if loop is not None and self._mode == "noop":
            self._all.by_batch.drain([loop])
        count = self._counter.take_loop(loop) or StepCount(samples, None, "")
        count.samples, count.method, count.problem = samples, self.ends_at, ""
        if not self._reporter.silent:
            self._recorder.end(count, self)


class RefusedSteps(StepDetector):
    """Leaves alone a program that reports by itself, and ends one that takes steps without reporting them."""

    def loader_named(self) -> None:
        """The program may name its loader for the sake of other modes."""

    def batch_requested(self, loop: LoaderLoop) -> None:
        self._refuse()

    def optimizer_stepped(self, optimizer: object, is_leading: bool) -> None:
        self._refuse()

    def step_called(self, samples: float) -> None:
        self._refuse()
        self._reporter.commit()

    def _refuse(self) -> None:
        self._reporter.refuse("unsupported", CANNOT_RUN_ALLREDUCE)
