"""Results from different code are never compared or reused."""

import os
import sys

import pytest
from project import wait_until

# Its rate is the product of a module's, a configuration file's and a package's figures.
PROGRAM = """
import json, os, sys, time
sys.path.append("lib/site-packages")
params = json.load(open(os.environ["TRAWL_PARAMS"]))
def pause(name):
    if params.get("pause") == name:
        open("notes/paused", "w").close()
        while not os.path.exists("notes/gate"):
            time.sleep(0.02)
pause("before")
from src.model import WIDTH
from package import VERSION
rate = WIDTH * VERSION * json.load(open("config.json"))["layers"]
pause("after")
with open(os.environ["TRAWL_EVENTS"], "a") as events:
    print(*[json.dumps({"event": "step", "samples": rate, "seconds": 1})] * 5, sep="\\n", file=events)
"""
EDITS = {
    "src/model.py": "WIDTH = 20",
    "config.json": '{"layers": 30}',
    "lib/site-packages/package.py": "VERSION = 50",
}


@pytest.fixture
def code(project):
    project.write("train.py", PROGRAM)
    project.write("src/model.py", "WIDTH = 2")
    project.write("config.json", {"layers": 3})
    project.write("lib/site-packages/package.py", "VERSION = 5")
    (project.folder / "notes").mkdir()
    return project


def write_sweep(project, *pauses, **reporter):
    workload = {"command": [sys.executable, "-S", "train.py"], "reporter": {"writable": ["notes"]} | reporter}
    project.sweep([{"sweep": {"pause": list(pauses)}}], workload=workload)


def edit_while_paused(project, *names):
    project.trawl("submit", "sweep.yaml")
    wait_until((project.folder / "notes/paused").exists)
    for name in names:
        project.write(name, EDITS.get(name, PROGRAM + "# edited"))
    project.write("notes/gate", "")
    project.wait_for_the_end()


def rates(project):
    return [row["samples_per_s"] and round(row["samples_per_s"]) for row in project.rows()]


def test_later_trials_run_the_code_that_the_first_ran(code):
    write_sweep(code, "no", "before", "never")
    edit_while_paused(code, "src/model.py", "config.json", "train.py")
    assert rates(code) == [30, 30, 30]
    assert (code.folder / "src/model.py").read_text() == EDITS["src/model.py"]


def test_an_edit_during_the_first_trial_makes_it_start_again(code):
    write_sweep(code, "after", "never")
    edit_while_paused(code, "src/model.py")
    assert rates(code) == [300, 300]


def test_a_changed_package_fails_the_later_trials_until_it_is_put_back(code):
    package = "lib/site-packages/package.py"
    write_sweep(code, "no", "before")
    edit_while_paused(code, package)
    assert rates(code) == [30, None] and package in code.rows()[1]["cause"]
    code.write(package, "VERSION = 5")
    code.trawl("retry")
    code.wait_for_the_end()
    assert rates(code) == [30, 30]


def test_without_protection_an_edited_script_is_still_noticed(code):
    write_sweep(code, "no", "before", "never", protect=False)
    edit_while_paused(code, "train.py")
    assert rates(code) == [30, 30, None] and "train.py" in code.rows()[2]["cause"]


def test_code_that_failed_can_be_mended_and_retried(code):
    write_sweep(code, "no")
    code.write("src/model.py", "WIDTH = 1 / 0")
    code.trawl("run", "sweep.yaml", status=1)
    code.write("src/model.py", "WIDTH = 2")
    code.trawl("retry")
    code.wait_for_the_end()
    assert rates(code) == [30]


@pytest.mark.parametrize("changed", EDITS)
def test_reuse_notices_each_file_that_the_program_read_and_no_other(code, changed):
    write_sweep(code, "no")
    code.trawl("run", "sweep.yaml")
    code.write("src/unused.py", "")
    os.utime(code.folder / changed, (1, 1))
    code.trawl("run", "sweep.yaml", "--reuse")
    assert rates(code) == [30] and code.rows()[0]["reused_from"]
    code.write(changed, EDITS[changed])
    code.trawl("run", "sweep.yaml", "--reuse")
    assert rates(code) == [300] and not code.rows()[0]["reused_from"]


def test_reuse_notices_a_link_that_leads_elsewhere(code):
    (code.folder / "config.json").rename(code.folder / "small.json")
    code.write("large.json", EDITS["config.json"])
    write_sweep(code, "no")
    for target, rate in [("small.json", 30), ("large.json", 300)]:
        (code.folder / "config.json").unlink(missing_ok=True)
        (code.folder / "config.json").symlink_to(target)
        code.trawl("run", "sweep.yaml", "--reuse")
        assert rates(code) == [rate]


def test_code_that_a_trial_makes_and_removes_is_not_the_users(code):
    made = "open('notes/made.py', 'w').close(); open('notes/made.py').close(); os.remove('notes/made.py')"
    code.write("train.py", PROGRAM + made)
    write_sweep(code, "no", "never")
    code.trawl("run", "sweep.yaml")
    assert rates(code) == [30, 30]


def test_sharing_a_store_does_not_share_its_copies_of_the_code(code):
    write_sweep(code, "no")
    code.trawl("run", "sweep.yaml")
    code.trawl("share", "everyone")
    copies = [path for path in code.store.glob("sweeps/*/code/*") if path.suffix != ".json"]
    assert any("layers" in path.read_text(errors="replace") for path in copies)
    assert {path.stat().st_mode & 0o077 for path in copies} == {0}
