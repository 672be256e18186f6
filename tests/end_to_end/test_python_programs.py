"""Unchanged Python programs, through the reporter that the runner puts on their path."""

import json
import pstats
import shutil
from pathlib import Path

import pytest
from project import ROOT
from simulated import answer

SCRIPT = """
import os, sys, torch
model = torch.nn.Linear(8, 1)
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
loader = torch.utils.data.DataLoader(torch.utils.data.TensorDataset(torch.rand(4000, 8)), batch_size=10)
if os.path.exists("last.pt"):
    model.load_state_dict(torch.load("last.pt"))
try:
    for epoch in range(int(sys.argv[1])):
        for (batch,) in loader:
            model(batch).square().mean().backward()
            optimizer.step()
            optimizer.zero_grad()
finally:
    torch.save(model.state_dict(), "last.pt")
"""


def changes(**values):
    return [f"--set={key.replace('__', '.')}={json.dumps(value)}" for key, value in values.items()]


def files_in(folder):
    return {
        path: path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }


@pytest.mark.parametrize("example", ["pytorch", "lightning", "loaders"])
def test_each_example_plans_without_a_warning_and_never_mentions_trawl(project, pytorch, example):
    folder = ROOT / "sweeps" / example
    assert project.json("plan", folder / "sweep.yaml", "--cluster", "local")["warnings"] == []
    assert all("trawl" not in script.read_text().lower() for script in folder.rglob("*.py"))


@pytest.mark.parametrize("example", ["pytorch", "lightning"])
def test_an_example_runs_all_its_stages_on_slurm_and_leaves_its_folder_as_it_was(
    project, slurm, pytorch, example
):
    folder = shutil.copytree(ROOT / "sweeps" / example, project.folder / example)
    before = files_in(folder)
    smaller = changes(
        params__images=32,
        params__image_size=16,
        params__batch_size=4,
        params__model="shufflenet_v2_x0_5",
        measure={"max_time": "0.3s"},
        remeasure=0,
        stages__start__gpus="cpu",
        stages__data__sweep={"num_workers": [1]},
        stages__gpus__gpus=["a100l"],
        stages__tune__sweep={"batch_size": [8]},
        stages__cpus__sweep={"resources.cpus": [1]},
    )
    project.trawl(
        "run",
        folder / "sweep.yaml",
        "--cluster",
        project.write("site.yaml", slurm.site(setup=["export CUDA_VISIBLE_DEVICES="])),
        *smaller,
    )
    rows = project.rows()
    assert [(row["stage"], row["state"]) for row in rows] == [
        (stage, "done") for stage in ["start", "data", "gpus", "tune", "model", "cpus"]
    ]
    assert all("unconfirmed" not in row["flags"] and "phase.data_wait" in row["measurements"] for row in rows)
    assert rows[-1]["params"]["batch_size"] == 8 and rows[-1]["provenance"]["torch"]
    # The test cluster's GPUs are only tokens.
    assert ["gpu_unused" in row["flags"] for row in rows] == [False, False, True, True, True, True]
    advice = project.json("advise")
    assert advice["answers"][0]["verdict"] != "unknown"
    assert "trained on the CPU" in advice["warnings"][0]
    assert answer(advice, "gpu_needed")["verdict"] == "unknown"
    assert files_in(folder) == before


def test_a_bare_command_gets_the_standard_protocol_and_can_be_profiled(project, pytorch):
    project.write("train.py", SCRIPT.replace('os.path.exists("last.pt")', "False"))
    checkpoint = project.write("last.pt", "the weights of a long run")
    briefly = changes(measure={"max_time": "0.1s"}, remeasure=0, resources={"cpus": 1})
    briefly += changes(stages__data__sweep={"num_workers": [1]}, stages__tune__sweep={"batch_scale": [4]})
    briefly += changes(stages__gpus__sweep={"precision": ["bf16"]})
    project.trawl("run", "--cluster", "local", *briefly, "--", "python", "train.py", "1000000")
    # On a busy machine the program seems to leave its core idle, and sharing is tried too.
    rows = [row for row in project.rows() if row["stage"] != "sharing"]
    assert {(row["sweep"], row["state"]) for row in rows} == {("train", "done")}
    assert [(row["stage"], row["params"]["num_workers"], row["params"]["batch_size"]) for row in rows] == [
        ("start", 0, 10),
        ("data", 1, 10),
        ("gpus", 0, 10),
        ("gpus", 0, 10),
        ("tune", 0, 40),
        ("lines", 0, 10),
    ]
    assert rows[3]["params"]["precision"] == "bf16" and "gradients" in rows[3]["provenance"]["learning_check"]

    table = project.trawl("profile", "a1").stdout
    assert "aten::addmm" in table
    assert json.loads(Path(table.split(", in ")[-1].strip()).read_text())["traceEvents"]
    (profiled,) = project.rows()
    assert "profiled" in profiled["flags"] and project.json("best") == []
    assert ("aten::addmm",) in project.query("SELECT name FROM operators")
    assert project.trawl("profile", profiled["trial_id"]).stdout == table
    profile = project.json("profile", rows[0]["trial_id"], "--tool", "cprofile")
    assert pstats.Stats(profile["file"]).total_calls > 0
    assert checkpoint.read_text() == "the weights of a long run"


def test_a_program_with_no_loader_skips_the_data_stage_and_the_sweep_goes_on(project, pytorch):
    project.write("train.py", SCRIPT.replace("in loader:", "in [[torch.rand(10, 8)]] * 100:"))
    workload = {"command": ["python", "train.py", "1000000"], "reporter": {"samples_per_step": 10}}
    project.sweep(
        [{"mode": "noop", "sweep": {"num_workers": [2]}}, {}], workload=workload, measure={"max_time": "0.1s"}
    )
    project.trawl("run", "sweep.yaml")
    assert project.states() == ["skipped", "done"]
    assert not (project.folder / "last.pt").exists()


def test_no_tracker_run_is_started_unless_the_sweep_asks(project):
    project.environment["WANDB_MODE"] = "online"
    project.sweep([{}, {"env": {"WANDB_MODE": "offline", "PYTHONPATH": "/mine"}}])
    project.trawl("run", "sweep.yaml")
    first, second = (run["environment"] for run in project.runs())
    assert (first["WANDB_MODE"], second["WANDB_MODE"]) == ("disabled", "offline")
    reporter, own = second["PYTHONPATH"].split(":")
    assert own == "/mine" and Path(reporter, "trawl/__init__.py").exists()
