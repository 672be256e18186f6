"""Runs trawl-worker and its peer in the same way, and reads their steps."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
from pathlib import Path


def worker(program):
    return [program, "run"]


def peer(way):
    return [sys.executable, Path(__file__).with_name("train_peer.py"), way]


class Ended(Exception):
    """The process ended before it was asked to."""


class Training:
    """A process that trains until its `with` block ends."""

    def __init__(self, command, params, dataset, device="cpu", cores=None, limit=600, **environment):
        self.params = tempfile.NamedTemporaryFile("w")
        json.dump(params, self.params)
        self.params.flush()
        self.provenance = {}
        mode = "train" if "path" in dataset else "synthetic"
        environment |= {"TRAWL_PARAMS": self.params.name, "TRAWL_GPU": device, "TRAWL_MODE": mode}
        pinning = ["taskset", "--cpu-list", ",".join(map(str, cores))] if cores else []
        self.process = subprocess.Popen(
            [*pinning, *command, json.dumps({"dataset": dataset})],
            env=os.environ | environment,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        self.deadline = threading.Timer(limit, self.send, [signal.SIGKILL])
        self.deadline.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.deadline.cancel()
        self.send(signal.SIGKILL)
        self.process.wait()
        self.process.stdout.close()
        self.params.close()

    def send(self, number):
        """To the whole group, which holds a DataLoader's workers too."""
        os.killpg(self.process.pid, number)

    def next_step(self):
        for line in self.process.stdout:
            event = json.loads(line) if line.startswith('{"event"') and line.endswith("\n") else {}
            self.provenance |= event.get("provenance", {})
            if event.get("event") == "step":
                return event
            if event.get("event") == "error":
                raise Ended(event["message"])
        raise Ended("it crashed" if self.deadline.is_alive() else "it ran out of time")

    def cpu_seconds(self):
        """User and system time, over all threads."""
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
