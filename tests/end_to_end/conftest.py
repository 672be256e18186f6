import os
from pathlib import Path

import pytest
from pbs import Pbs
from project import Project
from slurm import Slurm
from sshd import Sshd


def pytest_configure(config):
    config.addinivalue_line("markers", "on_slurm: it uses the test cluster, which serves one test at a time")
    config.addinivalue_line(
        "markers", "odd_file: it is in every other file, so that two runs can share the rest"
    )


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    odd_files = sorted(Path(__file__).parent.glob("test_*.py"))[::2]
    for item in items:
        if item.path in odd_files:
            item.add_marker("odd_file")
        if "slurm" in item.fixturenames:
            item.add_marker("on_slurm")


@pytest.fixture
def project(tmp_path):
    # Every path that trawl handles then has a space, a quote and characters special to shells and to Slurm.
    created = Project(tmp_path / "my runs $(it's 100%j #1)")
    yield created
    created.clean_up()


@pytest.fixture
def pytorch(project):
    """Makes `python` one that has PyTorch and the other libraries of the examples."""
    python = os.environ.get("TRAWL_TEST_PYTHON") or pytest.skip("TRAWL_TEST_PYTHON is not set")
    project.environment["PATH"] = f"{Path(python).parent}:{project.environment['PATH']}"
    project.environment["OMP_NUM_THREADS"] = "1"


@pytest.fixture(scope="session")
def trackers():
    """A Python that has MLflow, TensorBoard, wandb, pandas and nbclient."""
    return Path(os.environ.get("TRAWL_TEST_TRACKERS") or pytest.skip("TRAWL_TEST_TRACKERS is not set"))


@pytest.fixture
def slurm(project):
    cluster = Slurm.find()
    yield cluster
    cluster.clean_up()


@pytest.fixture
def pbs(project, record_testsuite_property):
    cluster = Pbs(project)
    # For tests/check_skips.py.
    record_testsuite_property("pbs", "a real PBS" if cluster.is_real else "a stand-in")
    yield cluster
    project.clean_up()
    cluster.clean_up()


@pytest.fixture
def sshd(project):
    server = Sshd(project)
    yield server
    server.restore()
    project.clean_up()
    server.clean_up()
