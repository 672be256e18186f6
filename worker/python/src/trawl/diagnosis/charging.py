"""Charges a sampled stack to one of the user's lines, with the cause."""

from __future__ import annotations

import sys
from typing import Any, NamedTuple

from trawl import sources
from trawl.diagnosis import causes, source
from trawl.diagnosis.causes import BACKWARD, FORWARD, FRAMEWORK, LOADING, MODULE, UPDATE
from trawl.diagnosis.lines_run import LinesRun
from trawl.diagnosis.sampler import Frame, Stack, is_users, users_frames


class Charge(NamedTuple):
    cause: str
    frame: Frame | None
    # Charges with the same cause and group are one finding, at the costliest of their lines.
    group: Any = None


class Charger:
    def __init__(
        self,
        training: list[Stack],
        lines_run: LinesRun,
        batch_size: int,
        loader: Frame | None,
        on_gpu: bool,
    ) -> None:
        """`training` has stacks of backward passes and of steps' ends. `loader` is the line that made the training loader."""
        self._lines_run = lines_run
        self._batch_size = batch_size
        self._loader = loader
        self._on_gpu = on_gpu
        self._training_lines = {frame for stack in training for frame in users_frames(stack)}
        self._training_functions = {frame[:2] for frame in self._training_lines}
        # For a cause that no line made.
        self.first_line = next((frame for stack in training for frame in users_frames(stack)), loader)
        modules = (getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values()))
        files = [frame.file for frame in (loader, *sorted(self._training_lines)) if frame] + list(modules)
        self._files = tuple(dict.fromkeys(file for file in files if isinstance(file, str) and is_users(file)))

    def find_call(self, *names: str) -> Frame | None:
        return next(filter(None, (source.find_call(name, self._files) for name in names)), None)

    def charge(self, stack: Stack, is_evaluating: bool) -> Charge:
        """To no line for the reporter's own time, or for anomaly detection, which an experiment measures."""
        if _is_reporters(stack) or any(frame.function == "format_stack" for frame in stack):
            return Charge("", None)
        own = users_frames(stack)
        known = ((at, causes.by_frame(frame)) for at, frame in enumerate(stack) if not is_users(frame.file))
        at, cause = next(((at, cause) for at, cause in known if cause), (len(stack), ""))
        outside = users_frames(stack[:at])
        line = outside[-1] if outside else None
        if cause == "validation" or (
            cause not in (BACKWARD, "saving") and (is_evaluating or self._validates(outside))
        ):
            callers = [frame for frame in outside if frame[:2] in self._training_functions] or outside[:1]
            return Charge("validation", callers[-1] if callers else None, "validation")
        if cause == LOADING:
            return self.charge_loading(stack[at:])
        # Receiving a batch takes time even where the workers are far ahead.
        if cause == causes.WAITING and any(frame.file.endswith("/reductions.py") for frame in stack):
            return Charge("data_loading", self._loader or line)
        if cause == "worker_restart":
            return Charge(cause, self._loader or line)
        if cause == "data_parallel":
            return Charge(cause, self.find_call("DataParallel") or line)
        if cause or not own:
            return Charge(cause or FRAMEWORK, line)
        return self._charge_line(stack, own)

    def charge_loading(self, stack: Stack) -> Charge:
        own = users_frames(stack)
        is_collating = len(stack) > 1 and "collate_fn" in source.text_of(stack[0])
        if own:
            return Charge("slow_collate" if is_collating else "slow_transform", own[-1], own[-1][:2])
        # A library's transform has no line of the user's in its stack, so it is charged where it was made.
        for frame in reversed(stack):
            if (
                frame.function in ("forward", "__call__", "transform", "_transform")
                and "/torch/" not in frame.file
            ):
                name = source.class_of(frame)
                if name and name != "Compose" and (made := self.find_call(name)):
                    return Charge("slow_collate" if is_collating else "slow_transform", made)
        return Charge("data_loading", self._loader)

    def _validates(self, own: list[Frame]) -> bool:
        others = (frame for frame in own if frame[:2] not in self._training_functions)
        return bool(self._training_functions) and any(
            causes.VALIDATES.search(each.function) for each in others
        )

    def _charge_line(self, stack: Stack, own: list[Frame]) -> Charge:
        line, lines_run = own[-1], self._lines_run
        inside = stack[len(stack) - stack[::-1].index(line) :]
        within = next(filter(None, map(causes.around, reversed(inside))), "")
        if within == LOADING:
            return Charge("data_loading", self._loader or line)
        if within == UPDATE:
            return Charge(UPDATE, line)
        text, has_gradients = source.text_of(line), lines_run.has_gradients(line)
        # The line that calls a model or a trainer may hold anything else too.
        is_leaf = within != MODULE and line not in self._training_lines
        if is_leaf and (self._on_gpu or not has_gradients) and (cause := causes.by_text(text)):
            return Charge(cause, line)
        for frame in own:
            for loop in source.loops_around(frame):
                if self._goes_over_samples(loop):
                    return Charge(
                        "python_loop", Frame(loop.file, "", loop.line), lines_run.has_gradients(line)
                    )
        if within == MODULE:
            return Charge(FORWARD, line)
        # A trainer's own work, under the line that started it.
        if line in self._training_lines:
            return Charge(FRAMEWORK, line)
        if self._on_gpu and not has_gradients and causes.COPIES_TO_GPU.search(text):
            return Charge("gpu_sync", line)
        # A frozen model has no gradients. Where no step could be watched, any module's line may be the model's.
        in_module = any(causes.around(frame) == MODULE for frame in stack)
        if has_gradients or (in_module and (lines_run.uses_tensors(line) or not lines_run.has_watched)):
            return Charge(FORWARD, line)
        if line[:2] not in self._training_functions and not in_module:
            return Charge("other_work", line, line[:2])
        loops = [loop for loop in source.loops_around(line) if not self._holds_training(loop)]
        return Charge("other_work", line, loops[0] if loops else None)

    def _holds_training(self, loop: source.Loop) -> bool:
        return any(frame.file == loop.file and frame.line in loop.body for frame in self._training_lines)

    def _goes_over_samples(self, loop: source.Loop) -> bool:
        if not self._lines_run.goes_over_samples(loop, self._batch_size) or self._holds_training(loop):
            return False
        header = source.text_of(Frame(loop.file, "", loop.line))
        return not causes.NOT_SAMPLES.search(header.rpartition(" in ")[2])


def _is_reporters(stack: Stack) -> bool:
    """Its wrappers are in most stacks, so only what it calls for its own sake counts."""
    for frame in reversed(stack):
        if sources.is_reporter(frame.file):
            return True
        if is_users(frame.file) or "-packages/" in frame.file:
            return False
    return not stack
