"""The programs in sweeps/, by the commands in their sweep files."""

import os
import re
import sys

import pytest
import yaml
from harness import LIGHTNING, ROOT

TINY = {"images": 20, "image_size": 32, "batch_size": 4, "num_workers": 1, "model": "shufflenet_v2_x0_5"}


def command_of(example, **changes):
    folder = ROOT / "sweeps" / example
    spec = yaml.safe_load((folder / "sweep.yaml").read_text())
    params = {**spec["params"], **TINY, **changes}
    _, script, *arguments = spec["workload"]["command"]
    return [
        folder / script,
        *(re.sub("{{(.*?)}}", lambda name: str(params[name[1]]), word) for word in arguments),
    ]


@pytest.mark.parametrize("example", ["pytorch", "lightning", "loaders"])
def test_the_program_never_mentions_trawl(example):
    (program,) = (ROOT / "sweeps" / example).glob("*.py")
    assert "trawl" not in program.read_text().lower()


@pytest.mark.parametrize("example", ["pytorch", "lightning"])
@pytest.mark.parametrize("mode", ["noop", "synthetic"])
def test_it_runs_past_an_epoch(sweep, example, mode):
    trial = sweep.run(command_of(example), preload=LIGHTNING, mode=mode, stop=6)
    assert (trial.each("samples"), trial.each("epoch")[-1]) == ([4] * 6, 1)


def test_lightning_trains_in_a_new_interpreter(sweep):
    trial = sweep.run([sys.executable, *command_of("lightning")], stop=6, knobs={"batch_scale": 1.5})
    assert (trial.each("samples"), trial.each("epoch")) == ([6] * 6, [0, 0, 0, 1, 1, 1])
    assert {"lightning", "hydra", "torchvision"} <= set(trial.start["provenance"]["packages"])
    assert list((trial.folder / "scratch").rglob("last.ckpt"))


def test_pytorch_trains_on_photographs(sweep):
    photos = os.environ.get("TRAWL_TEST_PHOTOS") or pytest.skip("TRAWL_TEST_PHOTOS is not set")
    trial = sweep.run(command_of("pytorch", data=photos), preload=LIGHTNING, stop=3)
    assert trial.each("samples") == [4] * 3
    assert trial.start["provenance"]["loader"].startswith("ImageFolder")


@pytest.mark.parametrize("loader", ["map", "iterable", "torchdata", "webdataset", "huggingface"])
def test_each_loader_gives_every_image_once_an_epoch(sweep, loader):
    command = command_of("loaders", loader=loader, num_workers=2, images=22)
    trial = sweep.run(command, preload=[*LIGHTNING, "datasets"], mode="noop", stop=16)
    assert sum(step["samples"] for step in trial.steps if step["epoch"] == 1) == 22
