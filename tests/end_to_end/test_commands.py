"""What the commands print and refuse."""

import csv
import io
import json
import shutil
import subprocess

import pytest
from project import acts

COMMANDS = ["init", "plan", "submit", "run", "status", "resume", "cancel", "logs", "best", "waits", "export"]
COMMANDS += ["retry", "login", "advance", "doctor", "site", "build-worker", "rebuild", "profile"]


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_is_listed_and_has_help(project, command):
    assert f"  {command} " in project.trawl("--help").stdout
    assert project.trawl(command, "--help").stdout.startswith(f"Usage: trawl {command}")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["stats"], "the closest is 'status'"),
        (["best", "--jsn"], "the closest is '--json'"),
        (["plan"], "usage: trawl plan SWEEP.yaml"),
        (["plan", "missing.yaml"], "cannot read missing.yaml"),
        (["plan", "."], "cannot read ."),
        (["status"], "there are no sweeps"),
        (["export", "--format", "xls"], "csv, md, json, latex"),
        (["advise"], "there are no sweeps"),
        (["advise", "--samples", "lots"], "takes a number above 0"),
        (["advise", "--samples", "1e6", "--epochs", "2"], "either --samples or --epochs"),
        (["waits", "--import", "--cluster", "local"], "wait in no queue"),
        (["waits", "--since", "soon"], "--since"),
        (["waits", "--nodes", "2"], "describes a job for --estimate"),
        (["run", "sweep.yaml", "--cluster", "nowhere"], "unknown cluster 'nowhere'"),
        (["run", "sweep.yaml", "--set", "workload.command=[no-such-program]"], "not on the PATH"),
        (["run", "sweep.yaml", "--set", "stages.onyl.repeats=2"], "the closest is 'only'"),
    ],
)
def test_bad_input_exits_2_and_stores_nothing(project, arguments, message):
    project.sweep(acts("fine"))
    assert message in project.trawl(*arguments, status=2).stderr
    assert not project.store.exists()


def test_init_never_overwrites_and_its_files_plan(project):
    project.trawl("init")
    project.trawl("init", "--site")
    project.write("sweep.yaml", (project.folder / "sweep.yaml").read_text() + "name: mine\n")
    project.trawl("init", status=2)
    plan = project.json("plan", "sweep.yaml", "--cluster", "site.yaml")
    assert plan["name"] == "mine"
    assert [(stage["name"], stage["trials"]) for stage in plan["stages"]] == [
        ("start", 1),
        ("data", 3),
        ("gpus", 4),
        ("tune", 4),
        ("model", 1),
        ("cpus", 2),
        ("confirm", 2),
    ]


def test_plan_writes_scripts_that_pass_shellcheck_and_submits_nothing(project):
    site = {
        "scheduler": "slurm",
        "account": "my lab",
        "setup": ["module load cuda"],
        "gpus": {"a100": {"gres": "a100l"}},
    }
    project.sweep([{"gpus": ["cpu", "a100"]}], site, resources={"cpus": 8, "mem": "32GB", "time": "5m"})
    scripts = project.json("plan", "sweep.yaml", "--scripts", "scripts")["scripts"]
    lines = (project.folder / scripts[1]).read_text().splitlines()
    for option in ["gres=gpu:a100l:1", "cpus-per-task=8", "mem=32768M", "time=00:05:00", 'account="my lab"']:
        assert f"#SBATCH --{option}" in lines
    assert "gres" not in (project.folder / scripts[0]).read_text()
    # The folder's name holds a $( that is meant to stay as it is.
    subprocess.run(["shellcheck", "--exclude=SC2016", *scripts], cwd=project.folder, check=True)
    assert not project.store.exists()


def test_exports_keep_users_text_as_text(project):
    project.sweep([{"name": "a|b", "sweep": {"state": ["=1+1", "<script>", '50%_& "x",\ny'], "n": [-1]}}])
    project.trawl("run", "sweep.yaml")
    table = list(csv.DictReader(io.StringIO(project.trawl("export", "--format", "csv").stdout)))
    assert [row["params.state"] for row in table] == ["'=1+1", "<script>", '50%_& "x",\ny']
    assert (table[0]["n"], table[0]["state"], float(table[0]["samples_per_s"])) == (
        "-1",
        "done",
        pytest.approx(10),
    )
    markdown = project.trawl("export", "--format", "md").stdout
    assert "a\\|b" in markdown and "&lt;script&gt;" in markdown and len(markdown.splitlines()) == 5
    project.trawl("export", "-o", "table.tex")
    assert "50\\%\\_\\&" in (project.folder / "table.tex").read_text()


def test_json_rows_keep_to_the_contract(project):
    project.sweep(acts("fine"), resources={"cpus": 1})
    project.trawl("run", "sweep.yaml")
    for (row,) in (json.loads(project.trawl("export", "--format", "json").stdout), project.json("best")):
        expected = {"stage": "only", "mode": "train", "cluster": "local", "gpu": "cpu", "state": "done"}
        assert row.items() >= (expected | {"params": {"act": "fine"}}).items()
        assert row["resources"]["cpus"] == 1
        assert row["ci95"][0] <= row["samples_per_s"] <= row["ci95"][1]
        assert row["trial_id"] and row["job_id"] and row["wait_s"] >= 0
        assert row["provenance"]["trawl_version"] in project.trawl("--version").stdout


def test_sweeps_are_found_by_name_or_id_in_the_nearest_store(project):
    project.sweep(acts("fine"))
    ids = [
        project.json("submit", "sweep.yaml", "--set", f"name={name}")["id"] for name in ["one", "one", "two"]
    ]
    assert [project.json("status", *name)["id"] for name in ([ids[0]], ["one"], [])] == ids
    assert "the closest is 'two'" in project.trawl("status", "twi", status=2).stderr
    project.folder = project.write("below/file", "").parent
    assert project.json("status")["id"] == ids[2]
    project.trawl("--store", "elsewhere", "status", status=2)
    project.environment["TRAWL_STORE"] = "elsewhere"
    project.trawl("status", status=2)
    project.environment["TRAWL_STORE"] = str(project.store)


def test_the_database_is_rebuilt_from_the_journals_wherever_the_store_is(project):
    project.sweep(acts("fine", "crash"))
    project.trawl("run", "sweep.yaml")
    shutil.copytree(project.store, project.folder / "copy", ignore=shutil.ignore_patterns("trawl.db*"))
    assert project.json("export", "--store", "copy") == project.rows()
    assert project.store.stat().st_mode & 0o077 == 0


def test_a_winner_is_not_shown_with_an_inherited_value_that_its_stage_replaced(project):
    project.sweep([{"sweep": {"num_workers": [1, 4]}}, {"params": {"num_workers": 2}}, {}])
    project.trawl("run", "sweep.yaml")
    stages = project.json("status")["clusters"][0]["stages"]
    assert [stage["winners"][0]["chosen"].get("num_workers") for stage in stages] == [4, None, 4]
