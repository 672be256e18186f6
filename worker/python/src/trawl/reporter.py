"""This process's part in the trial: what it reports with, whether it reports at all, and how it leaves.

A program that speaks the protocol by itself may show that only after its first step. So the first step's events, and
any reason to end the trial, wait until the program has had its turn; that is what `commit` marks.
"""

from __future__ import annotations

import os
import sys
import threading
from typing import Any, NoReturn

from trawl import process, ranks
from trawl.callbacks import Callback
from trawl.model import divergence
from trawl.protocol.events import EventWriter
from trawl.protocol.stop import Stop
from trawl.settings import Settings
from trawl.timing.meter import Meter


class Reporter:
    def __init__(self, settings: Settings, events: EventWriter) -> None:
        self.settings = settings
        self.events = events
        self.stop = Stop(settings, events)
        self.meter = Meter(events, self.stop)
        # This process reports nothing: it is a helper, or the program speaks the protocol by itself.
        self.silent = False
        # Something waits for `commit`.
        self.needs_commit = False
        self.has_refused = False
        self.exit_status: int | None = None
        self.callbacks: list[Callback] = []
        self._refusal: tuple[str, str] | None = None
        self._awaited: set[str] = set()
        self._loss: divergence.LossWatch | None = divergence.LossWatch()
        events.on_other_writer = self.fall_silent

    def yields_to_program(self) -> bool:
        if not self.silent and (process.is_loader_worker() or self.events.has_other_writer()):
            self.fall_silent()
        return self.silent

    def fall_silent(self) -> None:
        self.silent = True
        self.events.give_way()
        for callback in self.callbacks:
            callback.fell_silent()

    def say_waiting_for(self, awaited: str) -> None:
        """Tells the runner that a slow start is not a program that will never report."""
        if awaited in self._awaited or self.silent or self.settings.observe or not self.settings.attach:
            return
        if not process.is_loader_worker() and not process.is_being_spawned():
            self._awaited.add(awaited)
            self.events.write_aside("waiting", **{"for": awaited})

    def commit(self) -> None:
        self.needs_commit = False
        if not self.events.is_held or self.yields_to_program():
            return
        if self._refusal is not None:
            self.fail(*self._refusal)
        self.events.release()

    def refuse(self, kind: str, message: str) -> None:
        """Ends the trial, now or once the program has had its turn."""
        if self.silent:
            return
        self.has_refused = True
        if self.settings.observe:
            return
        if not self.events.is_held:
            if not self.yields_to_program():
                self.fail(kind, message)
        elif self._refusal is None:
            self._refusal, self.needs_commit = (kind, message), True

    def withdraw_refusal(self, kind: str) -> None:
        if self._refusal is not None and self._refusal[0] == kind:
            self._refusal, self.has_refused = None, False

    def look_at_loss(self, loss: Any) -> None:
        if self._loss is not None and self._loss.has_diverged(loss):
            self._loss = None
            self.commit()
            if self.settings.observe:
                self.events.error("diverged", divergence.MESSAGE)
            elif not self.yields_to_program():
                self.fail("diverged", divergence.MESSAGE)

    def finish(self) -> None:
        if self.events.is_held and not self.yields_to_program():
            self.events.release(keeps_lines=self._refusal is None)
            if self._refusal is not None:
                self.events.error(*self._refusal)
        self.meter.close_window()
        loss, self._loss = self._loss, None
        if loss is not None and not self.silent and loss.ended_diverged():
            self.events.error("diverged", divergence.MESSAGE)
        for callback in self.callbacks:
            callback.trial_ended()
        if self.meter.steps:
            self.stop.withdraw()

    def fail(self, kind: str, message: str) -> NoReturn:
        self._loss = None
        if self.events.is_held:
            self.events.release(keeps_lines=False)
        self.meter.close_window()
        self.events.error(kind, message)
        print(f"trawl: {message}", file=sys.stderr)
        self.exit(1)

    def exit(self, status: int) -> NoReturn:
        """By an exception, so that workers end in order and the code after the training loop never runs."""
        self.finish()
        self.exit_status = status
        if status == 0 and process.is_multiprocessing_child():
            self.stop.tell_parent()
        if threading.current_thread() is not threading.main_thread():
            self.exit_if_over()
        raise SystemExit(status)

    def exit_if_over(self) -> None:
        """For a program that has caught the SystemExit and trains on, and for threads, which it cannot end."""
        if self.exit_status is None:
            return
        try:
            for stream in (sys.stdout, sys.stderr):
                if stream is not None and not stream.closed:
                    stream.flush()
            self.close_process_groups()
        finally:
            os._exit(self.exit_status)

    def close_process_groups(self) -> None:
        """Only after a stop: a rank that has failed would wait for peers that train on."""
        if self.exit_status == 0:
            ranks.close_process_groups()
