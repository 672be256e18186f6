"""What a new user types, and the mistakes that they make."""

import sys

import pytest
from project import COMMAND, acts


def test_init_with_a_program_keeps_its_words_and_its_own_starting_values(project):
    words = ["--note=a, b: #c", 'it\'s "x"', "007", ""]
    project.trawl("init", "mine.yaml", "--", *COMMAND, *words)
    project.write("site.yaml", {"scheduler": "local", "gpus": {"a100l": {"device": "0"}}})
    project.trawl("run", "mine.yaml", "--cluster", "site.yaml", "--set", "workload.reporter.writable=[.]")
    first = project.runs()[0]
    assert (first["arguments"], first["params"]) == (words, {})
    assert {row["gpu"] for row in project.rows() if row["stage"] == "data"} == {"a100l"}
    assert not (project.folder / "trawl_example.py").exists()


def test_a_flag_is_swept_on_and_off(project):
    workload = {"command": [*COMMAND, "{{amp}}", "--last"]}
    project.sweep([{"sweep": {"amp": ["", "--amp"]}}], workload=workload)
    project.trawl("run", "sweep.yaml")
    assert [run["arguments"] for run in project.runs()] == [["--last"], ["--amp", "--last"]]
    assert project.json("advise")["request"]["command"].endswith("workload.py --last")


def test_advice_names_the_values_that_its_command_does_not_carry(project):
    workload = {"command": [*COMMAND, "--workers={{num_workers}}"]}
    project.sweep([{"sweep": {"num_workers": [1, 4], "batch_size": [64, 128]}}], workload=workload)
    project.trawl("run", "sweep.yaml")
    text = project.json("advise")["request"]["text"]
    assert text.endswith("The command does not pass on batch_size: set it in your program.")


def test_the_stage_that_sizes_the_job_decides_though_the_machine_was_faster_before(project):
    project.write(
        "slowing.py",
        """import os, pathlib
ran = pathlib.Path("ran")
seconds = 0.12 if ran.exists() else 0.1
ran.touch()
step = '{"event": "step", "samples": 10, "seconds": %s}\\n' % seconds
pathlib.Path(os.environ["TRAWL_EVENTS"]).write_text(20 * step)
""",
    )
    for sizes, best in [([1, 2], ("cpus", 1)), ([1], ("tune", 2))]:
        (project.folder / "ran").unlink(missing_ok=True)
        stages = [{"name": "tune"}, {"name": "cpus", "sweep": {"resources.cpus": sizes}}]
        workload = {"command": [sys.executable, "slowing.py"], "reporter": {"writable": ["."]}}
        project.sweep(stages, workload=workload, resources={"cpus": 2})
        (row,) = project.json("run", "sweep.yaml")
        assert (row["stage"], row["resources"]["cpus"]) == best


def test_a_parameter_that_reaches_nothing_is_a_warning(project):
    project.write("train.py", "")
    workload = {"command": [sys.executable, "train.py", "--lr={{lr}}"]}
    project.sweep([{}], workload=workload, params={"lr": 1, "num_workers": 2})
    assert project.trawl("plan", "sweep.yaml").stderr == ""
    (said,) = project.trawl("plan", "sweep.yaml", "--set", "params.batchsize=2").stderr.splitlines()
    assert "never receives 'batchsize'" in said and "the closest is 'batch_size'" in said


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "workload.py"], "-- python workload.py"),
        (["run", "sweep.yaml", "--set", "batch_size=32"], "params.batch_size"),
        (["init", "--site", "--", "python"], "leave out --site"),
    ],
)
def test_a_near_miss_is_told_the_right_form(project, arguments, message):
    project.sweep(acts("fine"))
    assert message in project.trawl(*arguments, status=2).stderr


def test_doctor_fails_on_a_missing_script(project):
    site = {"scheduler": "local", "setup": ["true"]}
    project.sweep([{}], site, workload={"command": [sys.executable, "trian.py"]})
    (failed,) = [finding for finding in project.json("doctor", "sweep.yaml", status=1) if not finding["ok"]]
    assert failed["check"].endswith("trian.py")


def test_a_program_that_insists_on_a_gpu_is_told_where_to_ask_for_one(project):
    crash = "raise RuntimeError('No CUDA GPUs are available')"
    project.sweep([{}], workload={"command": [sys.executable, "-c", crash]})
    assert "its stage's 'gpus'" in project.trawl("run", "sweep.yaml", status=1).stderr


def test_sweeps_are_listed_and_one_is_not_compared_with_itself(project):
    for name, behaviours, status in [("one", ["crash"], 1), ("two", ["fine", "crash"], 0)]:
        project.sweep(acts(*behaviours), name=name)
        project.trawl("run", "sweep.yaml", status=status)
    listed = [(row["name"], row["state"], row["trials"], row["clusters"]) for row in project.json("list")]
    assert listed == [("one", "failed", 1, ["local"]), ("two", "done", 2, ["local"])]
    assert project.json("status")["id"] in project.trawl("list").stdout.splitlines()[-1]
    assert "'two~1'" in project.trawl("compare", "two", status=2).stderr


def test_submit_fails_on_a_wrong_account_also_behind_a_baseline(project, slurm):
    project.sweep([{"baseline": True}] * 3 + [{}], slurm.site(account="nobodys"))
    assert "Invalid account" in project.trawl("submit", "sweep.yaml", status=1).stderr


def test_a_login_node_says_where_the_option_goes(project, slurm):
    project.environment["SLURM_CONF"] = str(slurm.folder / "alpha/slurm.conf")
    said = project.trawl("run", "--", *COMMAND, "--cluster", "local", status=2).stderr
    assert said.startswith("trawl: ") and "before any --" in said


def test_a_new_sweep_file_names_commands_that_work(project):
    project.trawl("init", "mine.yaml", "--", "sh")
    assert "'trawl plan mine.yaml'" in (project.folder / "mine.yaml").read_text()
    assert "SWEEP.yaml is missing" in project.trawl("plan", status=2).stderr
