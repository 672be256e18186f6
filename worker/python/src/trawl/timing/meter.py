"""Turns moments into step events, and watches for the stop.

A step runs from the end of the one before to its own end, so no time goes uncounted.
"""

from __future__ import annotations

import json
import math
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import perf_counter
from typing import Any, List, Tuple

from trawl.protocol.events import EventWriter
from trawl.protocol.stop import Stop
from trawl.timing import clocks

# Phase names are kept as JSON text.
DATA_WAIT, FORWARD, BACKWARD, OPTIMIZER = '"data_wait"', '"forward"', '"backward"', '"optimizer"'

_LEFT_OUT = ""

# Twice this must be well within the lead that the runner gives the stop.
_FLUSH_SECONDS = 0.1
_METRIC_SECONDS = 1.0
# Bounds the memory of a program that loads for hours without a step.
_MOST_SPANS = 100_000


# Plain tuples, since several are made at every step.
# Phase, begin, end, and for a wait the loop that was waited for: whether that trains is known only later.
Span = Tuple[str, Any, Any, Any]
# Samples, begin, end, spans, labels.
_Step = Tuple[float, Any, Any, List[Span], str]


class Meter:
    def __init__(self, events: EventWriter, stop: Stop) -> None:
        self.clock = clocks.HostClock()
        self.steps = 0
        self.spans: list[Span] = []
        self.latest_mark: Any = perf_counter()
        # Is told whether it may wait for the device.
        self.more_metrics: Callable[[bool], dict[str, float]] = lambda wait_for_device: {}
        self._events = events
        self._stop = stop
        self._step_begin: Any = None
        self._unread: deque[_Step] = deque()
        self._metrics: dict[str, Any] = {}
        self._marked_by_program: set[str] = set()
        self._flush_at = self._metrics_at = 0.0

    def mark(self) -> Any:
        self.latest_mark = mark = self.clock.mark()
        return mark

    def add_span(self, phase: str, begin: Any, owner: object = None) -> None:
        """Counts the time since `begin` as `phase`, unless the program marks that phase itself."""
        self.latest_mark = end = self.clock.mark()
        if phase not in self._marked_by_program and len(self.spans) < _MOST_SPANS:
            self.spans.append((phase, begin, end, owner))

    def leave_out(self, begin: Any) -> None:
        """The time since `begin` is no part of this step. The first step keeps it, being in no rate."""
        if self.steps:
            self.spans.append((_LEFT_OUT, begin, self.clock.mark(), None))

    @contextmanager
    def phase(self, name: str) -> Iterator[None]:
        phase = json.dumps(str(name))
        self._marked_by_program.add(phase)
        # Not through mark(): the program's phases must not move the start of the automatic ones.
        clock = self.clock
        begin = clock.mark()
        try:
            yield
        finally:
            if clock is self.clock and len(self.spans) < _MOST_SPANS:
                self.spans.append((phase, begin, clock.mark(), None))

    def metric(self, name: str, value: Any) -> None:
        if hasattr(value, "detach") and value.numel() == 1:
            # A copy, since the program may go on to change the tensor in place.
            self._metrics[str(name)] = value.detach().clone()
        else:
            self._metrics[str(name)] = float(value)

    def has_metrics(self) -> bool:
        return bool(self._metrics)

    def end_first_step(self, clock: clocks.HostClock, began: float, samples: float, labels: str) -> None:
        """The first step is timed on the host, up to the moment when the device has caught up."""
        clock.synchronize()
        spans = [span for span in self.spans if span[1] >= began]
        self._write((samples, began, perf_counter(), spans, labels))
        self.steps, self.spans, self.clock = 1, [], clock

    def open_window(self) -> None:
        """Starts the next step now, which leaves out the reporter's own work since the last."""
        self._events.open()
        self._flush(perf_counter())
        self._stop.join()
        self._step_begin = self.mark()

    def end_step(self, samples: float, labels: str) -> None:
        self.latest_mark = end = self.clock.mark()
        self._unread.append((samples, self._step_begin, end, self.spans, labels))
        self._step_begin, self.spans = end, []
        self.steps += 1
        now = perf_counter()
        if now >= self._flush_at:
            self._flush(now)

    def close_window(self) -> None:
        """Waits for the device, and writes everything."""
        try:
            self.clock.synchronize()
            self._write_finished_steps()
            self._write_metrics()
        except RuntimeError:
            # After a CUDA error nothing more can be read; the program reports that error itself.
            self._unread.clear()
        self._events.flush()

    def _flush(self, now: float) -> None:
        self._flush_at = now + _FLUSH_SECONDS
        self._write_finished_steps()
        if now >= self._metrics_at:
            self._metrics_at = now + _METRIC_SECONDS
            self._write_metrics(wait_for_device=False)
        self._events.flush()
        self._stop.look()

    def _write_finished_steps(self) -> None:
        while self._unread and self.clock.reached(self._unread[0][2]):
            self._write(self._unread.popleft())

    def _write(self, step: _Step) -> None:
        samples, step_begin, step_end, spans, labels = step
        between = self.clock.between
        phases: dict[str, float] = {}
        for phase, begin, end, _ in spans:
            phases[phase] = phases.get(phase, 0.0) + between(begin, end)
        seconds = between(step_begin, step_end) - phases.pop(_LEFT_OUT, 0.0)
        self._events.add_step(samples, seconds, phases, labels)

    def _write_metrics(self, wait_for_device: bool = True) -> None:
        self._metrics.update(self.more_metrics(wait_for_device))
        for name, value in list(self._metrics.items()):
            if wait_for_device or getattr(value, "is_cpu", True):
                number = float(self._metrics.pop(name))
                self._events.add("metric", name=name, value=number if math.isfinite(number) else None)
