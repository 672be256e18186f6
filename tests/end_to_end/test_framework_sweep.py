"""sweeps/frameworks, as shipped but for its sizes, on the real Slurm."""

import json
import os
from pathlib import Path

import pytest
from project import ROOT

SWEEP = ROOT / "sweeps/frameworks/sweep.yaml"
TINY = {
    "layers": 1,
    "width": 16,
    "vocabulary": 32,
    "sequence_length": 8,
    "batch_size": 4,
    "precision": "fp32",
}


def install(project, environment, variable):
    """Puts an environment where the example's `setup` looks. No other Python on the PATH has PyTorch."""
    python = Path(os.environ.get(variable) or pytest.skip(f"{variable} is not set"))
    home = project.folder.parent / "home"
    (home / "envs").mkdir(parents=True, exist_ok=True)
    (home / "envs" / environment).symlink_to(python.parents[1])
    project.environment |= {"HOME": str(home), "OMP_NUM_THREADS": "1", "PYTHONDONTWRITEBYTECODE": "1"}


def run(project, slurm, **sweep):
    changes = {
        "params": TINY,
        "resources": {"cpus": 1, "ranks_per_node": 1},
        "measure": {"max_time": "0.5s"},
        "remeasure": 0,
        "stages.frameworks.gpus": ["cpu"],
        "stages.frameworks.sweep": sweep,
    }
    site = project.write("site.yaml", slurm.site(setup=["export CUDA_VISIBLE_DEVICES="]))
    project.trawl(
        "run", SWEEP, "--cluster", site, *(f"--set={k}={json.dumps(v)}" for k, v in changes.items())
    )
    rows = project.rows()
    assert {row["state"] for row in rows} == {"done"}, [row["cause"] for row in rows]
    return rows


def test_it_plans_every_framework_without_a_warning(project):
    site = project.write("site.yaml", {"extends": "polaris", "account": "lab"})
    plan = project.json("plan", SWEEP, "--cluster", site, "--set", "remeasure=0")
    assert (plan["warnings"], plan["stages"][0]["trials"]) == ([], 6 * 2 * 2)


def test_ddp_on_one_and_two_nodes_gives_a_scaling_table(project, slurm):
    install(project, "pytorch", "TRAWL_TEST_PYTHON")
    one, two = run(project, slurm, framework=["ddp"], model=["moe"], nodes=[1, 2])
    assert [row["provenance"]["ranks_joined"] for row in (one, two)] == [1, 2]
    assert [slurm.accounting(row["job_id"], "NNodes") for row in (one, two)] == [[["1"]], [["2"]]]

    table = project.json("export", "--table", "scaling")
    assert [(row["nodes"], row["ranks"], row["kind"]) for row in table] == [(1, 1, "weak"), (2, 2, "weak")]
    speedup = two["samples_per_s"] / one["samples_per_s"]
    assert [row["speedup"] for row in table] == pytest.approx([1, speedup])
    assert [row["efficiency"] for row in table] == pytest.approx([1, speedup / 2])
    # Each rank reads half of the data, and both halves count.
    assert [row["measurements"]["epoch_samples"] for row in (one, two)] == [32768, 32768]


@pytest.mark.parametrize("framework, package", [("horovod", "horovod"), ("deepspeed-zero3", "deepspeed")])
def test_another_framework_is_compared_from_its_own_environment(project, slurm, framework, package):
    install(project, package, f"TRAWL_TEST_{package.upper()}")
    install(project, "pytorch", "TRAWL_TEST_PYTHON")
    rows = run(project, slurm, framework=["fsdp", framework], model=["moe"], nodes=[2])
    assert [package in row["provenance"]["packages"] for row in rows] == [False, True]
    assert [row["provenance"]["ranks_joined"] for row in rows] == [2, 2]
    best = project.json("best", "--by", "framework")
    assert {row["params"]["framework"] for row in best} == {"fsdp", framework}
