"""Runs trawl-worker and trawl-train-probe, from the folder $TRAWL_TEST_PROGRAMS."""

import json
import os
import subprocess
from pathlib import Path

import numpy
import pytest
import torch

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = Path(os.environ.get("TRAWL_TEST_PROGRAMS", ROOT / "build/bin")).resolve()
IMAGES = {"kind": "synthetic"}
TEXT = {"kind": "synthetic_text"}
SEQUENCES = {"kind": "synthetic_sequences"}

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
on_every_device = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])

# As in the worker's fp32.
torch.backends.cudnn.allow_tf32 = False
torch.set_num_threads(1)


def run_program(command, folder, params, dataset, device, environment, launcher=()):
    folder.mkdir(exist_ok=True)
    (folder / "params").write_text(json.dumps(params))
    variables = {
        "TRAWL_PARAMS": str(folder / "params"),
        "TRAWL_GPU": device,
        "TRAWL_CPUS": "1",
        **environment,
    }
    arguments = (json.dumps({"dataset": dataset}) if a is None else a for a in command[1:])
    return subprocess.run(
        [*launcher, PROGRAMS / command[0], *arguments],
        cwd=folder,
        env=os.environ | variables,
        capture_output=True,
        text=True,
        timeout=300,
    )


class Trial:
    """A run of trawl-worker, to its end."""

    def __init__(self, folder, params, dataset, device="cpu", steps=2, **environment):
        folder.mkdir(exist_ok=True)
        (folder / "stop").write_text(str(steps))
        environment |= {"TRAWL_STOP": "stop", "TRAWL_TRIAL_DIR": str(folder)}
        self.process = run_program(
            ["trawl-worker", "run", None], folder, params, dataset, device, environment
        )
        self.all_events = [json.loads(line) for line in self.process.stdout.splitlines()]

    def events(self, kind):
        assert self.process.returncode == 0, self.process.stderr
        return [event for event in self.all_events if event["event"] == kind]

    def metrics(self):
        return {event["name"]: event["value"] for event in self.events("metric")}

    def error(self):
        assert self.process.returncode == 1
        (event,) = (event for event in self.all_events if event["event"] == "error")
        return f"{event['kind']}: {event['message']}"


def probe(folder, params, dataset, device="cpu", steps=2, options=(), **environment):
    """For each step, its inputs, targets, scores, weights, gradients and loss, as flat tensors."""
    command = ["trawl-train-probe", None, str(steps), ".", *options]
    process = run_program(command, folder, params, dataset, device, environment)
    assert process.returncode == 0, process.stderr
    return read_probed(folder, steps, device)


def read_probed(folder, steps, device):
    seen = [{} for _ in range(steps)]
    for path in list(folder.glob("[0-9]*.*")):
        seen[int(path.stem)][path.suffix[1:]] = torch.from_numpy(numpy.fromfile(path, numpy.float32)).to(
            device
        )
        path.unlink()
    return seen


def difference(ours, theirs):
    """As a share of the size of `theirs`."""
    return float((ours - theirs).norm() / theirs.norm())
