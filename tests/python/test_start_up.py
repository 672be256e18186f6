"""sitecustomize, in new interpreters, and the installed package."""

import os
import shutil
import subprocess
import sys

import pytest
from harness import REPORTER, ROOT

WHAT_STARTED = """
import sys, sitecustomize
print("started", getattr(sitecustomize, "whose", "ours"), "trawl" in sys.modules, "torch" in sys.modules)
"""


@pytest.mark.parametrize("protocol, started", [("1", "theirs True False"), (None, "theirs False False")])
def test_an_existing_sitecustomize_still_runs_and_pytorch_is_not_imported(sweep, protocol, started):
    theirs = sweep.write("site/sitecustomize.py", "whose = 'theirs'").parent
    env = {"PYTHONPATH": f"{REPORTER}:{theirs}", "TRAWL_PROTOCOL": protocol}
    trial = sweep.python(WHAT_STARTED + "print('path', sys.path[1])", env=env)
    assert trial.output == f"started {started}\npath {REPORTER}\n"
    assert (trial.status, trial.events()) == (0, [])


def test_a_broken_sitecustomize_is_reported_and_the_reporter_starts_anyway(sweep):
    theirs = sweep.write("site/sitecustomize.py", "import not_installed").parent
    trial = sweep.python(
        "import sys; print('started', 'trawl' in sys.modules)", env={"PYTHONPATH": f"{REPORTER}:{theirs}"}
    )
    assert "not_installed" in trial.output and trial.said("started") == ["True"]


@pytest.mark.parametrize(
    "env, cause",
    [
        ({"TRAWL_REPORTER": "{"}, "must be a JSON object"),
        ({"TRAWL_REPORTER": '{"kept_env": "WANDB_MODE"}'}, "'kept_env' in TRAWL_REPORTER must be a list"),
        ({"TRAWL_PROFILE": '{"tool": "perf"}'}, "torch or cprofile"),
        ({"TRAWL_MODE": "fast"}, "not 'fast'"),
    ],
)
def test_bad_settings_fail_before_the_program_runs_with_its_trackers_on(sweep, env, cause):
    trial = sweep.python("print('ran on')", env=env)
    assert cause in trial.error("settings")
    assert (trial.status, trial.said("ran")) == (2, [])


def test_the_package_installs_without_the_sitecustomize(sweep):
    source, target = sweep.folder / "source", sweep.folder / "installed"
    shutil.copytree(ROOT / "worker/python", source)
    options = ["--quiet", "--no-build-isolation", "--no-index", "--no-compile", "--target", target]
    subprocess.run([sys.executable, "-m", "pip", "install", *options, source], check=True)
    assert not list(target.rglob("sitecustomize.py"))
    assert (target / "trawl/py.typed").exists()
    assert sweep.python("import trawl; trawl.step(3)", env={"PYTHONPATH": target}).each("samples") == [3]


@pytest.mark.parametrize("python", os.environ.get("TRAWL_TEST_PYTHONS", sys.executable).split(":"))
def test_each_interpreter_either_reports_or_is_left_alone(sweep, python):
    script = sweep.write(
        "train.py",
        """
        import sys
        if sys.version_info >= (3, 8):
            import pathlib, trawl
            pathlib.Path("out").mkdir()
            pathlib.Path("out/model").write_text("new")
            assert [path.read_text() for path in pathlib.Path(".").glob("out/*")] == ["new"]
            list(trawl.measure([[1, 2]] * 3))
            print("reports")
        """,
    )
    trial = sweep.run([python, script])
    assert (trial.output, trial.each("samples")) in [("reports\n", [2] * 3), ("", [])]
    assert not (sweep.project / "out").exists()
