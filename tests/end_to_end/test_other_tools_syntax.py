"""What users bring from Hydra, Weights & Biases and their job scripts."""

import json
import re

import pytest
from project import COMMAND

START = f"clusters: [local]\nremeasure: 0\nworkload: {{command: {json.dumps([*COMMAND, 'x={{x}}'])}}}\n"


def write_sweep(project, *lines):
    project.write(
        "sweep.yaml", START + "stages:\n" + "".join(f"  - sweep:\n      {line}\n" for line in lines)
    )


def tried(project, *options):
    project.trawl("run", "sweep.yaml", *options)
    by_stage = {}
    for row in project.rows():
        by_stage.setdefault(row["stage"], []).append(row["swept"]["x"])
    return list(by_stage.values())


def test_lists_of_values_mean_what_they_mean_there(project):
    meanings = {
        "range(2,6)": [2, 3, 4, 5],
        "range(2)": [0, 1],
        "range(start=9, stop=3, step=-3)": [9, 6],
        "range(0,0.3,0.1)": [0.0, 0.1, 0.2],
        '"range(1,3)"': [1, 2],
        "choice(adam, 'a,b', 1e-3, [1,2])": ["adam", "a,b", 0.001, [1, 2]],
        "tag(fast, sort(choice(1,2)))": [1, 2],
        "[7, range(2)]": [7, 0, 1],
        '["range(2,6)"]': ["range(2,6)"],
        "{values: [16, 32], distribution: categorical}": [16, 32],
        "{value: [1, 2]}": [[1, 2]],
    }
    write_sweep(project, *(f"x: {form}" for form in meanings), "x: 0")
    found = tried(project, "--set", f"stages.{len(meanings)}.sweep.x=range(5,7)")
    assert json.dumps(found) == json.dumps([*meanings.values(), [5, 6]])


def test_the_spelling_that_a_refusal_gives_has_the_values_that_were_meant(project):
    meanings = {
        "x: 16,32": [16, 32],
        "x: [range(2,6)]": [2, 3, 4, 5],
        "{x: range(2,8,2)}": [2, 4, 6],
        "{x: choice(a,b), y: choice(a,b)}": ["a", "b"],
        "x: interval(1,2)": [1, 1.25, 1.5, 1.75, 2],
        "x: tag(log, interval(1,10000))": [1, 10, 100, 1000, 10000],
        "x: {min: 2, max: 4}": [2, 3, 4],
        "x: {min: 8, max: 16, q: 8, distribution: q_uniform}": [8, 16],
        "x: {min: 1e-4, max: 1, distribution: log_uniform_values}": [1e-4, 1e-3, 1e-2, 0.1, 1],
        "x: {values: [1, 2], probabilities: [0.9, 0.1]}": [1, 2],
    }
    spellings = []
    for form in meanings:
        write_sweep(project, form)
        said = project.trawl("plan", "sweep.yaml", status=2).stderr
        assert said.startswith("sweep.yaml:6:"), said
        spellings.append("x: " + re.search(r"(\[[^\[]*\]|\{[^{]*\})$", said.strip())[1])
    write_sweep(project, *spellings)
    assert tried(project) == list(meanings.values())


@pytest.mark.parametrize(
    ("option", "advice"),
    [
        ("stages.0.sweep.x=glob(*)", "list the names"),
        ("stages.0.sweep.x=range(6,2)", "there are no values"),
        ("stages.0.sweep.x=range(1,5,0)", "there are no values"),
        ("stages.0.sweep.x=range(1,3", "closing parenthesis"),
        ("stages.0.sweep.x=range(a,b)", "'a' is not a number"),
        ("stages.0.sweep.x=range(1e12)", "above the limit"),
        ("stages.0.sweep.x=int(range(1,3))", "only plain values"),
        ("stages.0.sweep.x=1,range(2,4)", "write them all as one list"),
        ("stages.0.sweep.x={distribution: normal, mu: 0}", "draws from no distribution"),
        ("stages.0.sweep.x={parameters: {lr: {values: [1]}}}", "write sweep: {x.lr: [1]}"),
        ("stages.0.sweep={parameters: {lr: {values: [1]}}}", "write sweep: {lr: [1]}"),
        ("params.y=range(2,6)", "put it under a stage's 'sweep'"),
        ("params.y={values: [1, 2]}", "put it under a stage's 'sweep'"),
        ("params.y=[Linear(3,4)]", "cuts Linear(3,4) in pieces; put it in quotes"),
    ],
)
def test_what_has_no_list_of_values_is_refused(project, option, advice):
    write_sweep(project, "x: 1")
    assert advice in project.trawl("plan", "sweep.yaml", "--set", option, status=2).stderr


def run_the_printed_sweep(project, said):
    project.write("sweep.yaml", said.split("\n\n")[1] + "remeasure: 0\n")
    project.trawl("run", "sweep.yaml", "--cluster", "local", "--set", "workload.reporter={writable: [.]}")
    return sorted(" ".join(run["arguments"]) for run in project.runs())


def test_a_wandb_file_is_refused_with_a_sweep_that_runs_its_values(project):
    parameters = {"lr": {"values": [0.1, 0.2]}, "model": {"parameters": {"depth": {"value": 3}}}}
    command = ["${env}", *COMMAND[:-1], "${program}", "${args}"]
    project.write(
        "w.yaml", {"program": "workload.py", "method": "grid", "command": command, "parameters": parameters}
    )
    said = project.trawl("plan", "w.yaml", status=2).stderr
    assert run_the_printed_sweep(project, said) == ["--lr=0.1 --model.depth=3", "--lr=0.2 --model.depth=3"]


@pytest.mark.parametrize("switch", ["--multirun", "-m", "hydra.mode=MULTIRUN"])
def test_a_multirun_is_refused_with_a_sweep_that_runs_its_jobs(project, switch):
    overrides = ["+mode=a,b", "model.depth=range(2,3)", "sizes=[1,2]", "hydra/launcher=submitit_slurm"]
    said = project.trawl("plan", "--cluster=local", "--", *COMMAND, switch, *overrides, status=2).stderr
    assert run_the_printed_sweep(project, said) == [
        f"+mode={mode} model.depth=2 sizes=[1,2]" for mode in "ab"
    ]


def test_a_multirun_whose_commas_yaml_took_is_read_as_meant(project):
    project.write("sweep.yaml", "clusters: [local]\nworkload: {command: [sh, train.py, lr=1,2, -m]}")
    assert "lr: [1, 2]" in project.trawl("plan", "sweep.yaml", status=2).stderr


@pytest.mark.parametrize(
    "command",
    [
        "python -m train devices=0,1",
        "torchrun --nproc_per_node=2 -m train",
        "env GPUS=0,1 python train.py -m",
        "python train.py -m resnet50 --gpus=0,1",
        "python train.py --launcher sbatch",
        "srun python train.py",
    ],
)
def test_other_commands_are_left_alone(project, command):
    project.trawl("init", "--", *command.split())


@pytest.mark.parametrize(
    "command",
    [
        ["nohup", "/opt/pbs/bin/qsub", "job.sh"],
        ["/usr/bin/env", "-u", "A", "B=1", "salloc", "python", "train.py"],
        ["timeout", "5", "bsub"],
        ["bash", "-lc", "cd run && sbatch job.sh"],
    ],
)
def test_a_command_that_submits_jobs_is_refused(project, command):
    for verb in [["plan", "--cluster=local"], ["run", "--cluster=local"], ["init"]]:
        assert "trawl run job.sh" in project.trawl(*verb, "--", *command, status=2).stderr
    assert not project.store.exists() and not (project.folder / "sweep.yaml").exists()
