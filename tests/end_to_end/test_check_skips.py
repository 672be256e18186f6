"""CI notices a test that stops running."""

import subprocess
import sys

import pytest
from project import ROOT

TESTS = """
import pytest

def test_runs(record_testsuite_property):
    record_testsuite_property("pbs", "a stand-in")

def test_skips():
    pytest.skip({!r})
"""


@pytest.mark.parametrize(("reason", "status"), [("there is no GPU", 0), ("NO SLURM", 1)])
def test_only_the_listed_reasons_may_skip_a_test(tmp_path, reason, status):
    (tmp_path / "test_two.py").write_text(TESTS.format(reason))
    subprocess.run([sys.executable, "-m", "pytest", "--junitxml=two.xml"], cwd=tmp_path, check=True)
    checked = subprocess.run(
        [sys.executable, ROOT / "tests/check_skips.py", tmp_path / "two.xml"], capture_output=True, text=True
    )
    assert checked.returncode == status, checked.stderr
    assert "The tests of PBS ran on a stand-in." in checked.stdout
    assert (f"test_skips: {reason}" in checked.stdout) == bool(status)
