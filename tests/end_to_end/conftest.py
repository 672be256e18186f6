import pytest
from project import Project
from slurm import Slurm


@pytest.fixture
def project(tmp_path):
    # Every path that trawl handles then has a space, a quote and characters special to shells and to Slurm.
    created = Project(tmp_path / "my runs $(it's 100%j #1)")
    yield created
    created.clean_up()


@pytest.fixture
def slurm():
    cluster = Slurm.find()
    yield cluster
    cluster.clean_up()
