"""Trials share a process that has done the program's third-party imports, where that changes nothing."""

import json
import sys

import pytest
from job_scripts import BRIEFLY, TORCH, TRAIN, Job

LIBRARY = """
import os, time
open(os.environ["NOTES"] + "/imports", "a").write("import\\n")
THREADS = os.environ.get("THREADS")
time.sleep(0.6)
"""
THREE = [{"name": "only", "sweep": {"n": [1, 2, 3]}}]


class Program:
    """A training program with an installed library that is slow to import."""

    def __init__(self, project, before="", after="", library=""):
        self.project = project
        self.notes = project.folder.parent / "notes"
        self.notes.mkdir(exist_ok=True)
        packages = project.write("../lib/site-packages/slow.py", LIBRARY + library).parent.resolve()
        self.text = f"import os, sys\n{before}\nimport slow\n{after}\n{TRAIN}"
        project.write("train.py", self.text)
        project.environment |= {"NOTES": str(self.notes), "PYTHONPATH": str(packages)}

    def run(self, stages=THREE, command=("train.py", "{{n}}"), reporter=None, **keys):
        reporter = {"writable": [str(self.notes)]} | (reporter or {})
        workload = {"command": [sys.executable, *command], "reporter": reporter}
        self.project.sweep(stages, workload=workload, measure=BRIEFLY, **keys)
        self.project.trawl("run", "sweep.yaml")
        return self.project.rows()

    def imports(self):
        return len((self.notes / "imports").read_text().split())

    def runs(self):
        return [json.loads(line) for line in (self.notes / "runs").read_text().splitlines()]


def warm(rows):
    return [row["provenance"].get("warm_start", False) for row in rows]


@pytest.mark.parametrize("main", [["train.py"], ["-u", "-m", "train"]], ids=["file", "module"])
def test_later_trials_are_warm_and_keep_the_cold_start_up(project, main):
    program = Program(project, after="print('name', __name__, os.path.basename(__file__))")
    rows = program.run(command=[*main, "{{n}}"], env={"MEGABYTES": "200"})
    assert warm(rows) == [False, True, True] and program.imports() == 2
    assert [(run["arguments"], run["left"]) for run in program.runs()] == [([n], []) for n in "123"]
    assert not (project.folder / "left-by-trial").exists()
    assert "name __main__ train.py" in project.trawl("logs", "a3").stdout
    cold, _, last = (row["measurements"] for row in rows)
    assert last["startup_s"] == cold["startup_s"]
    assert last["cpu_s"] > 0 and 200 << 20 < last["ram_peak"] < 300 << 20


def test_a_crash_or_a_lack_of_memory_costs_only_its_trial(project):
    acts = "if sys.argv[1] == '2': os.abort()\nif sys.argv[1] == '3': os.environ['MEGABYTES'] = '400'"
    program = Program(project, after=acts)
    rows = program.run([{"name": "only", "sweep": {"n": [1, 2, 3, 4]}}], resources={"mem": "200M"})
    assert [row["state"] for row in rows] == ["done", "failed", "oom", "done"]
    assert "signal 6" in rows[1]["cause"] and warm(rows)[3] and program.imports() == 2


@pytest.mark.parametrize(
    "keys",
    [
        {"library": "import threading; threading.Thread(target=time.sleep, args=[99], daemon=True).start()"},
        {"library": "device = open('/dev/zero')"},
        {"library": "import sys; SIZE = sys.argv[1:]"},
        {"before": "os.environ['THREADS'] = sys.argv[1]"},
        {"before": "if sys.argv[1] != '1': os.environ['THREADS'] = '9'"},
    ],
    ids=["thread", "device", "arguments", "variable", "variable in later trials"],
)
def test_in_any_doubt_a_trial_starts_cold(project, keys):
    program = Program(project, after="assert slow.THREADS == os.environ.get('THREADS')", **keys)
    rows = program.run([{"name": "only", "sweep": {"n": [1, 2]}}])
    assert [row["state"] for row in rows] == ["done"] * 2 and not any(warm(rows))


def test_only_trials_with_the_same_environment_share_a_process(project):
    program = Program(project, after="assert slow.THREADS == os.environ['THREADS']")
    stages = [{"name": name, "env": {"THREADS": name}, "sweep": {"n": [1, 2]}} for name in "ab"]
    assert warm(program.run(stages)) == [False, True, False, True]


def test_a_tracker_that_a_library_has_imported_is_still_turned_off(project):
    project.write("../lib/site-packages/wandb.py", "def init(mode): return mode")
    program = Program(
        project, library="from wandb import init", after="assert slow.init(mode='online') == 'disabled'"
    )
    rows = program.run([{"name": "only", "sweep": {"n": [1, 2]}}])
    assert [row["state"] for row in rows] == ["done"] * 2 and warm(rows) == [False, True]


def test_it_can_be_turned_off(project):
    program = Program(project)
    assert not any(warm(program.run(reporter={"warm_start": False}))) and program.imports() == 3


def test_the_trials_of_a_job_script_are_warm_too(project):
    program = Program(project)
    script = 'mkdir made; echo made >made/file; READS=made/file "$PYTHON" train.py "$1"'
    job = Job(project, script, ["{{n}}"], THREE)
    project.write("train.py", program.text)
    rows = job.run()
    assert all(warm(rows)) and program.imports() == 2
    assert len({row["measurements"]["startup_s"] for row in rows}) == 1
    assert [(*run["arguments"], *run["reads"].values()) for run in job.runs()] == [
        (n, "made\n") for n in "1123"
    ]


def test_pytorch_is_measured_warm_in_every_mode(project, pytorch):
    project.write("main.py", TORCH)
    stages = [
        {"name": "train", "sweep": {"batch_size": [8, 16]}},
        {"name": "data", "mode": "noop", "params": {"num_workers": 1}},
    ]
    project.sweep(stages, workload={"command": ["python", "main.py"]}, measure=BRIEFLY)
    project.trawl("run", "sweep.yaml")
    rows = project.rows()
    assert [row["state"] for row in rows] == ["done"] * 3 and warm(rows) == [False, True, True]
    assert rows[1]["samples_per_s"] * rows[1]["measurements"]["step_s"] == pytest.approx(16, rel=0.1)
    assert rows[1]["measurements"]["startup_s"] == rows[0]["measurements"]["startup_s"] > 0
