"""Which of a program's flags the reporter takes to set its loader."""

import textwrap

import pytest
from harness import PRELUDE, TORCH, TRANSFORMERS

PARSER = """
import argparse
parser = argparse.ArgumentParser()
parser.add_argument("--epochs", type=int, default=4)
parser.add_argument("-b", "--batchSize", type=int, default=4)
parser.add_argument("--workers", type=int, default=0)
args = parser.parse_args()
"""
LOOP = "\nfor (inputs,) in loader:\n    train(inputs)\n"


def flags(sweep, program, *arguments, preload=TORCH):
    script = sweep.write("train.py", PRELUDE + textwrap.dedent(program))
    outcome = sweep.run([script, *arguments], preload=preload)
    assert outcome.steps and outcome.start["provenance"]["program"] == "train.py"
    return outcome.start["provenance"]["setting_flags"]


@pytest.mark.parametrize(
    "making",
    [
        "loader = DataLoader(rows(32), batch_size=args.batchSize, num_workers=int(args.workers))",
        "size: int = args.batchSize\nloader = DataLoader(\n rows(32),\n size,\n num_workers=args.workers)",
        "given = {'batch_size': args.batchSize, 'num_workers': args.workers}\nloader = DataLoader(rows(32), **given)",
        "def make(size, n):\n return DataLoader(rows(32), size, num_workers=n)\nloader = make(args.batchSize, n=args.workers)",
    ],
)
def test_an_option_is_followed_to_the_loader(sweep, making):
    assert flags(sweep, PARSER + making + LOOP, "--batch", "4") == {
        "batch_size": {"names": ["--batchSize", "-b", "--batch"], "is_override": False, "given": True},
        "num_workers": {"names": ["--workers"], "is_override": False, "given": False},
    }


@pytest.mark.parametrize(
    "making",
    [
        "loader = DataLoader(rows(32), batch_size=4, num_workers=0)",
        "loader = DataLoader(rows(32), batch_size=min(4, args.batchSize))",
        "args.batchSize = 4\nloader = DataLoader(rows(32), batch_size=args.batchSize)",
        "size = args.batchSize\nsize = 4\nloader = DataLoader(rows(32), batch_size=size)",
        "args = parser.parse_args(['-b4'])\nloader = DataLoader(rows(32), batch_size=args.batchSize)",
        "test = DataLoader(rows(8), batch_size=args.batchSize)\nloader = DataLoader(rows(32), batch_size=4)",
    ],
)
def test_an_equal_value_is_no_proof(sweep, making):
    assert flags(sweep, PARSER + making + LOOP, "--batchSize", "4") == {}


def test_hydras_keys_are_followed_through_instantiate(sweep):
    sweep.write("config.yaml", "size: 4\nworkers: 0\ndata: {_target_: __main__.Data, size: '${size}'}")
    program = """
        import hydra
        class Data:
            def __init__(self, size):
                self.size = size
            def train_dataloader(self, config):
                return DataLoader(rows(32), batch_size=self.size, num_workers=config.workers)
        @hydra.main(version_base=None, config_path=".", config_name="config")
        def main(config):
            for (inputs,) in hydra.utils.instantiate(config.data).train_dataloader(config):
                train(inputs)
        main()
        """
    assert flags(sweep, program, "size=8") == {
        "batch_size": {"names": ["size"], "is_override": True, "given": True},
        "num_workers": {"names": ["workers"], "is_override": True, "given": False},
    }


def test_the_trainers_arguments_are_known(sweep):
    program = """
        from transformers import HfArgumentParser, Trainer, TrainingArguments
        class Model(torch.nn.Linear):
            def forward(self, x):
                return {"loss": super().forward(x).sum()}
        (options,) = HfArgumentParser(TrainingArguments).parse_args_into_dataclasses()
        Trainer(Model(3, 1), options, train_dataset=[{"x": torch.ones(3)}] * 32).train()
        """
    found = flags(sweep, program, "--output_dir=out", "--per_device_train_batch_size=4", preload=TRANSFORMERS)
    assert found["batch_size"]["names"][0] == "--per_device_train_batch_size" and found["batch_size"]["given"]
    assert found["num_workers"]["names"][0] == "--dataloader_num_workers"
