"""Optimizer steps that no loader's batch came before."""

from __future__ import annotations

from trawl.loaders.manager import LoaderManager
from trawl.reporter import Reporter
from trawl.samples.counts import StepCount
from trawl.steps.recorder import Beat, StepRecorder
from trawl.steps.search import MADE_UP_BATCHES

# Programs take a few steps on made-up data before they train, and a batch-size finder takes three at each size.
_STEPS_OF_ONE_SIZE = 4
_STEPS_OF_ANY_SIZE = 24
# itertools.cycle reads a loader once. A deep prefetch queue looks the same, but not for this long.
_STEPS_TO_RULE_OUT_A_QUEUE = 64
_STEPS_TO_REPLACE_AN_OPTIMIZER = 64


class NoLoader:
    def __init__(self, reporter: Reporter, loaders: LoaderManager, steps: StepRecorder) -> None:
        self._reporter = reporter
        self._loaders = loaders
        self._steps = steps
        # Of several optimizers, as in a GAN, only one ends steps.
        self._leading: int | None = None
        self._steps_of_others = 0
        self._unfed_steps = self._steps_of_this_size = 0
        self._size: float | None = None

    def is_leading(self, optimizer: object) -> bool:
        """Must be asked once at each step."""
        if id(optimizer) != self._leading and self._leading is not None:
            self._steps_of_others += 1
            # A finder may make an optimizer for each size, and the training another.
            patience = _STEPS_TO_REPLACE_AN_OPTIMIZER if self._steps.last else 2 * _STEPS_OF_ONE_SIZE
            if self._steps_of_others < patience:
                return False
        self._leading, self._steps_of_others = id(optimizer), 0
        return True

    def follow(self, optimizer: object) -> None:
        """This one has stepped on a loader's batch."""
        self._leading, self._unfed_steps, self._steps_of_others = id(optimizer), 0, 0

    def step(self, seen: StepCount | None) -> None:
        """`seen` is what the model's input showed."""
        steps, training_loop = self._steps, self._loaders.selector.training_loop
        size = None if seen is None else seen.batch_size
        if steps.beat is Beat.FED_OPTIMIZER:
            steps.end(StepCount(0, size, "by the rank that read them"))
        elif training_loop is not None:
            self._step_after_loader(training_loop.exhausted)
        elif steps.beat is Beat.LONE_OPTIMIZER or self._rules_out_a_loader(size):
            self._step_alone(seen, size)
        elif self._loaders.comes_from_another_rank() and not self._reporter.yields_to_program():
            if self._reporter.settings.mode == "noop":
                message = "noop needs each rank to read its own batches, and this one is fed"
                self._reporter.refuse("unsupported", message)
            steps.beat = Beat.FED_OPTIMIZER
            self.step(seen)
        else:
            steps.begin_first_step()

    def _step_after_loader(self, is_exhausted: bool) -> None:
        last = self._steps.last
        self._unfed_steps += is_exhausted
        if last is not None and self._unfed_steps >= _STEPS_TO_RULE_OUT_A_QUEUE:
            is_first = self._unfed_steps == _STEPS_TO_RULE_OUT_A_QUEUE
            self._size = last.samples if is_first else self._size
            self._steps.beat = Beat.LONE_OPTIMIZER
            samples = (self._size or 0) * (self._unfed_steps if is_first else 1)
            self._steps.end(StepCount(samples, last.batch_size, last.method))

    def _rules_out_a_loader(self, size: float | None) -> bool:
        self._steps_of_this_size = self._steps_of_this_size + 1 if size == self._size else 1
        self._size = size
        self._unfed_steps += 1
        if self._steps_of_this_size < _STEPS_OF_ONE_SIZE and self._unfed_steps < _STEPS_OF_ANY_SIZE:
            return False
        # A loader is still to come.
        if self._loaders.has_explicit_loader or self._loaders.is_known_as_search(MADE_UP_BATCHES):
            return False
        if self._reporter.yields_to_program():
            return False
        self._reporter.commit()
        self._steps.beat = Beat.LONE_OPTIMIZER
        self._loaders.go_without_loader(size)
        return True

    def _step_alone(self, seen: StepCount | None, size: float | None) -> None:
        given = self._reporter.settings.samples_per_step
        if given:
            self._steps.end(StepCount(given, size, "samples_per_step"))
        elif seen is not None:
            self._steps.end(seen)
        elif self._steps.last is None:
            self._reporter.refuse(
                "samples",
                "cannot count the samples: the program has no DataLoader, and passes no tensor to a "
                "torch.nn.Module. Set workload.reporter.samples_per_step, or call trawl.step(n)",
            )
