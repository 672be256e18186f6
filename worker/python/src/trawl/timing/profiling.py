"""Runs the PyTorch profiler or cProfile over the steps that the sweep asks for."""

from __future__ import annotations

import abc
import os
from typing import Any

from trawl import process, ranks
from trawl.callbacks import Callback
from trawl.cuda import cuda_in_use
from trawl.diagnosis.gpu_idle import read_gpu_idle
from trawl.diagnosis.line_profile import LineProfile
from trawl.protocol.events import EventWriter
from trawl.settings import ProfileRequest
from trawl.trial import Trial

_LISTED_OPERATORS = 30
_MICROSECOND = 1e-6


class Profiling(Callback):
    """Starts a profiler after the first step, and ends the trial after its last cycle."""

    def __init__(self, request: ProfileRequest, reporter: Trial) -> None:
        self._request = request
        self._reporter = reporter
        self._profiler: _Profiler | None = None
        # cProfile would count the sampler's own calls.
        self._lines = LineProfile(reporter) if request.tool == "torch" else None
        self._first_sampled = 3 if request.wait + request.warmup else 2

    def step_ended(self, number: int) -> None:
        if number >= self._first_sampled and self._lines is not None:
            self._lines.step_ended()
        if number == 1:
            self._start()
        elif self._profiler is not None and self._profiler.step():
            self._reporter.exit(0)
        if self._lines is None:
            return
        if number == self._first_sampled - 1:
            self._lines.stop_watching()
            self._lines.start()
        elif number == 1:
            self._lines.watch_next_step()
        self._lines.skip_until_now()

    def trial_ended(self) -> None:
        profiler, self._profiler = self._profiler, None
        if profiler is not None:
            profiler.finish(self._lines)

    def _start(self) -> None:
        request, reporter = self._request, self._reporter
        if request.tool == "torch" and process.loaded_torch() is None:
            reporter.fail("unsupported", "the torch profiler needs a PyTorch program; ask for cprofile")
        kind = _TorchProfiler if request.tool == "torch" else _PythonProfiler
        self._profiler = kind(request, reporter.settings.trial_dir, reporter.events)


class _Profiler(abc.ABC):
    """Each of `repeat` cycles skips `wait` steps, warms up for `warmup` and records `active`."""

    def __init__(self, request: ProfileRequest, folder: str, events: EventWriter) -> None:
        self._request = request
        self._cycle = request.wait + request.warmup + request.active
        self._folder = os.path.abspath(folder)
        self._events = events
        self._steps = 0
        self._files: list[str] = []
        self._operators: dict[str, dict[str, Any]] = {}

    def step(self) -> bool:
        """True once the last cycle has ended."""
        self._steps += 1
        self._advance()
        return self._steps >= self._cycle * self._request.repeat

    def finish(self, lines: LineProfile | None) -> None:
        if lines is not None:
            lines.stop()
        self._stop()
        if not self._files:
            skipped = 1 + self._request.wait + self._request.warmup
            self._events.error(
                "profile",
                f"the program ended after {self._steps + 1} steps, and the profile begins after {skipped}. "
                "Let it run longer, or lower the profile's wait and warmup",
            )
            return
        ranked = sorted(
            self._operators.values(), key=lambda row: (-(row["self_device_s"] or 0), -row["self_cpu_s"])
        )
        idle = read_gpu_idle(self._files[-1]) if lines is not None and cuda_in_use() else None
        self._events.add(
            "profile",
            file=self._files[-1],
            operators=ranked[:_LISTED_OPERATORS],
            lines=[] if lines is None else lines.lines(idle, [], with_training=True),
            gpu_idle=idle,
        )
        self._events.flush()

    def _new_file(self, stem: str, suffix: str) -> str:
        os.makedirs(self._folder, exist_ok=True)
        stem += f"-rank{rank}" if (rank := ranks.own_rank()) else ""
        stem += f"-{len(self._files) + 1}" if self._files else ""
        self._files.append(os.path.join(self._folder, stem + suffix))
        return self._files[-1]

    def _add(self, name: str, calls: int, own: float, whole: float, on_device: float | None) -> None:
        empty = {"name": name, "calls": 0, "self_cpu_s": 0.0, "cpu_s": 0.0, "self_device_s": None}
        row = self._operators.setdefault(name, empty)
        row["calls"] += calls
        row["self_cpu_s"] += own
        row["cpu_s"] += whole
        if on_device is not None:
            row["self_device_s"] = (row["self_device_s"] or 0.0) + on_device

    @abc.abstractmethod
    def _advance(self) -> None: ...

    @abc.abstractmethod
    def _stop(self) -> None: ...


class _TorchProfiler(_Profiler):
    def __init__(self, request: ProfileRequest, folder: str, events: EventWriter) -> None:
        super().__init__(request, folder, events)
        profiler = process.loaded_torch().profiler
        self._on_device = cuda_in_use() is not None
        kinds = profiler.ProfilerActivity
        self._profile = profiler.profile(
            activities=[kinds.CPU, kinds.CUDA] if self._on_device else [kinds.CPU],
            schedule=profiler.schedule(
                wait=request.wait, warmup=request.warmup, active=request.active, repeat=request.repeat
            ),
            on_trace_ready=self._save,
        )
        self._profile.start()

    def _advance(self) -> None:
        self._profile.step()

    def _stop(self) -> None:
        self._profile.stop()

    def _save(self, profile: Any) -> None:
        profile.export_chrome_trace(self._new_file("trace", ".json"))
        for row in profile.key_averages():
            # A kernel's time is also its operator's, so kernels are left to the trace.
            if row.key.startswith("ProfilerStep") or row.device_type.name != "CPU":
                continue
            on_device = None
            if self._on_device:
                renamed = hasattr(row, "self_device_time_total")
                on_device = (
                    row.self_device_time_total if renamed else row.self_cuda_time_total
                ) * _MICROSECOND
            own, whole = row.self_cpu_time_total * _MICROSECOND, row.cpu_time_total * _MICROSECOND
            self._add(row.key, row.count, own, whole, on_device)


class _PythonProfiler(_Profiler):
    def __init__(self, request: ProfileRequest, folder: str, events: EventWriter) -> None:
        import cProfile

        super().__init__(request, folder, events)
        self._profile = cProfile.Profile()
        self._has_recorded = False
        self._advance()

    def _advance(self) -> None:
        is_active = self._steps % self._cycle >= self._cycle - self._request.active
        self._profile.disable()
        if is_active and self._steps < self._cycle * self._request.repeat:
            self._has_recorded = True
            self._profile.enable()

    def _stop(self) -> None:
        self._profile.disable()
        if not self._has_recorded:
            return
        self._profile.dump_stats(self._new_file("profile", ".prof"))
        for (file, line, function), (_, calls, own, whole, _) in self._profile.stats.items():
            name = f"{function} ({os.path.basename(file)}:{line})" if line else function
            self._add(name, calls, own, whole, None)
