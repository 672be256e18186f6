"""This process's part in the trial: what it reports with, whether it reports at all, and how it leaves."""

from __future__ import annotations

import os
import sys
import threading
from typing import NoReturn

from trawl import process, ranks
from trawl.events import EventWriter
from trawl.meter import Meter
from trawl.profiling import Profiler, start_profiler
from trawl.settings import Settings
from trawl.stopping import Stop


class Participant:
    def __init__(self, settings: Settings, events: EventWriter) -> None:
        self.settings = settings
        self.events = events
        self.stop = Stop(settings, events)
        self.meter = Meter(events, self.stop)
        # This process reports nothing: it is a helper, or the program speaks the protocol by itself.
        self.silent = False
        self.exit_status: int | None = None
        self.profiler: Profiler | None = None

    def yields_to_program(self) -> bool:
        self.silent = self.silent or process.is_loader_worker() or self.events.has_other_writer()
        return self.silent

    def start_profile_if_asked(self) -> None:
        request = self.settings.profile
        if request is None:
            return
        if request.tool == "torch" and process.loaded_torch() is None:
            self.fail("unsupported", "the torch profiler needs a PyTorch program; ask for cprofile")
        self.profiler = start_profiler(request, self.settings.trial_dir, self.events)

    def finish(self) -> None:
        profiler, self.profiler = self.profiler, None
        self.meter.close_window()
        if profiler is not None:
            profiler.finish()
        if self.meter.steps:
            self.stop.withdraw()

    def fail(self, kind: str, message: str) -> NoReturn:
        self.meter.close_window()
        self.events.error(kind, message)
        print(f"trawl: {message}", file=sys.stderr)
        self.leave(1)

    def leave(self, status: int) -> NoReturn:
        """By an exception, so that workers end in order and the code after the training loop never runs."""
        self.finish()
        self.exit_status = status
        if status == 0 and process.is_multiprocessing_child():
            self.stop.tell_parent()
        if threading.current_thread() is not threading.main_thread():
            self.leave_if_over()
        raise SystemExit(status)

    def leave_if_over(self) -> None:
        """For a program that has caught the SystemExit and trains on, and for threads, which it cannot end."""
        if self.exit_status is None:
            return
        try:
            for stream in (sys.stdout, sys.stderr):
                if stream is not None and not stream.closed:
                    stream.flush()
            self.part_from_peers()
        finally:
            os._exit(self.exit_status)

    def part_from_peers(self) -> None:
        """Only after a stop: a rank that has failed would wait for peers that train on."""
        if self.exit_status == 0:
            ranks.close_libraries()
