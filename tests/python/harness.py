"""Plays the runner's part: sets a trial's variables, runs a program and reads its events."""

import contextlib
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import textwrap
import threading
from dataclasses import dataclass
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
REPORTER = ROOT / "worker/python/src"
HUNG_AFTER = 300

TORCH = ["torch", "torch._dynamo"]
LIGHTNING = [*TORCH, "torchvision", "hydra", "lightning.pytorch"]
TRANSFORMERS = [*TORCH, "transformers.trainer"]

# What most test programs begin with.
PRELUDE = """\
import os, sys, time, torch
sys.stdout.reconfigure(write_through=False, line_buffering=True)  # Ranks share it, so each line is one write.
from torch.utils.data import DataLoader, TensorDataset
model = torch.nn.Linear(3, 1)
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
def rows(count):
    return TensorDataset(torch.arange(count * 3.0).view(count, 3) / 100)
def train(inputs):
    optimizer.zero_grad()
    model(inputs).sum().backward()
    optimizer.step()
"""


def plain_environment():
    """Nothing of a scheduler, a tracker or an outer trial that the tests may be running under."""
    kept = ("PATH", "HOME", "LANG", "LD_LIBRARY_PATH", "TMPDIR")
    return {
        **{name: os.environ[name] for name in kept if name in os.environ},
        "OMP_NUM_THREADS": "1",
        "PYTHONUNBUFFERED": "1",
        "CUDA_VISIBLE_DEVICES": "",
        "HF_HUB_OFFLINE": "1",
        "GLOO_SOCKET_IFNAME": "lo",
    }


def rendezvous():
    """Where ranks that are started by hand meet."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": probe.getsockname()[1]}


def python_with(framework):
    """For a framework that cannot share an environment with today's PyTorch."""
    variable = f"TRAWL_TEST_{framework.upper()}"
    return Path(os.environ.get(variable) or pytest.skip(f"{variable} names no Python that has {framework}"))


@contextlib.contextmanager
def _diverted(project, scratch):
    """As the runner's protection does, leaves the trial's changes in `scratch` and the project as it was."""
    original = shutil.copytree(project, scratch / "original", symlinks=True)
    try:
        yield
    finally:
        project.rename(scratch / "changed")
        original.rename(project)


def _kill_group(leader):
    with contextlib.suppress(ProcessLookupError):
        os.killpg(leader, signal.SIGKILL)


@contextlib.contextmanager
def _ending_group(leader):
    timer = threading.Timer(HUNG_AFTER, _kill_group, [leader])
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        _kill_group(leader)


class ForkServer:
    def __init__(self):
        self._process = subprocess.Popen(
            [sys.executable, HERE / "fork_server.py"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=plain_environment(),
        )

    def run(self, **request):
        print(json.dumps(request, default=str), file=self._process.stdin, flush=True)
        with _ending_group(int(self._process.stdout.readline())):
            return int(self._process.stdout.readline())

    def close(self):
        self._process.communicate()


@dataclass
class Outcome:
    status: int
    output: str
    folder: Path

    def events(self, kind=None, rank=0):
        path = self.folder / (f"events.{rank}" if rank else "events")
        events = [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []
        # Any process that imports PyTorch says that it is waiting.
        return [
            event for event in events if event["event"] == kind or not kind and event["event"] != "waiting"
        ]

    @property
    def measured(self):
        """The events that the runner keeps."""
        events = self.events()
        restarts = [at for at, event in enumerate(events, 1) if event["event"] == "restart"]
        return events[max(restarts, default=0) :]

    @property
    def steps(self):
        """Of a trial that went well."""
        assert (self.status, self.events("error")) == (0, []), self.output
        return [event for event in self.measured if event["event"] == "step"]

    def samples_by_rank(self, ranks=2):
        """Of a trial that went well on every rank."""
        assert self.steps and not any(self.events("error", rank) for rank in range(ranks)), self.output
        assert "Traceback" not in self.output, self.output
        return [[step["samples"] for step in self.events("step", rank)] for rank in range(ranks)]

    def each(self, field):
        return [step.get(field) for step in self.steps]

    @property
    def start(self):
        merged = {"provenance": {}}
        for event in (event for event in self.measured if event["event"] == "start"):
            merged = {
                **merged,
                **event,
                "provenance": {**merged["provenance"], **event.get("provenance", {})},
            }
        return merged

    @property
    def unsupported_by_loader(self):
        """The modes and the loader's knobs that cannot work."""
        others = "micro_batch_scale precision compile channels_last fused_optimizer cudnn_benchmark".split()
        listed = self.start["provenance"]["unsupported"]
        return {name: reason for name, reason in listed.items() if name.partition("=")[0] not in others}

    @property
    def metrics(self):
        return {event["name"]: event["value"] for event in self.events("metric")}

    def error(self, kind):
        assert [event["kind"] for event in self.events("error")] == [kind], (self.events(), self.output)
        return self.events("error")[0]["message"]

    def said(self, word):
        """What followed `word` on the lines that the program began with it."""
        lines = [line.partition(" ") for line in self.output.splitlines()]
        return [rest for first, _, rest in lines if first == word]


class Sweep:
    """Trials that share a project folder and notes."""

    def __init__(self, folder, server):
        self.folder = folder
        self.project = folder / "project"
        self.project.mkdir()
        self._server = server
        self._trials = 0

    def write(self, name, text):
        path = self.project / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text))
        return path

    def torch(self, program, **options):
        """A PyTorch program, after PRELUDE."""
        script = self.write("train.py", PRELUDE + textwrap.dedent(program))
        return self.run([script], **{"preload": TORCH, **options})

    def python(self, program, **options):
        """A program in a new interpreter."""
        return self.run([sys.executable, self.write("train.py", program)], **options)

    def unmeasured(self, program, preload=TORCH, env=None, **reporter):
        """A PyTorch program as `trawl exec` runs it, with no variable of a trial."""
        names = ("PROTOCOL", "MODE", "PARAMS", "EVENTS", "STOP", "TRIAL_DIR")
        env = {
            **{f"TRAWL_{name}": None for name in names},
            "TRAWL_REPORTER": json.dumps({"measure": False, **reporter}),
            **(env or {}),
        }
        outcome = self.torch(program, preload=preload, env=env)
        assert (outcome.status, outcome.events()) == (0, []), outcome.output
        return outcome

    def run(
        self, command, mode="train", stop=None, preload=None, params=None, env=None, profile=None, **reporter
    ):
        """With `preload`, `command` is a script and its arguments, and runs in the fork server."""
        self._trials += 1
        folder = self.folder / f"trial{self._trials}"
        for part in ("own", "scratch"):
            (folder / part).mkdir(parents=True)
        (folder / "params.json").write_text(json.dumps(params or {}))
        if stop is not None:
            (folder / "stop").write_text(f"{stop}\n")
        reporter = {"scratch": str(folder / "scratch"), "notes": str(self.folder / "notes"), **reporter}
        environment = {
            **plain_environment(),
            "PYTHONPATH": str(REPORTER),
            "XDG_CACHE_HOME": str(self.folder / "cache"),
            "TRAWL_PROTOCOL": "1",
            "TRAWL_MODE": mode,
            "TRAWL_PARAMS": str(folder / "params.json"),
            "TRAWL_EVENTS": str(folder / "events"),
            "TRAWL_STOP": str(folder / "stop"),
            "TRAWL_TRIAL_DIR": str(folder / "own"),
            "TRAWL_REPORTER": json.dumps(reporter),
            "TRAWL_PROFILE": json.dumps(profile) if profile else None,
            **(env or {}),
        }
        environment = {name: str(value) for name, value in environment.items() if value is not None}
        log = folder / "log"
        is_protected = "TRAWL_PROTOCOL" in environment and reporter.get("protect", True)
        with _diverted(self.project, folder / "scratch") if is_protected else contextlib.nullcontext():
            status = self._start(command, preload, environment, log)
        return Outcome(status, log.read_text(), folder)

    def _start(self, command, preload, environment, log):
        if preload:
            return self._server.run(
                arguments=command, folder=self.project, environment=environment, log=log, preload=preload
            )
        with log.open("w") as output:
            child = subprocess.Popen(
                command,
                cwd=self.project,
                env=environment,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        with _ending_group(child.pid):
            return child.wait()
