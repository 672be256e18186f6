import pytest

pytest.register_assert_rewrite("harness")

from harness import ForkServer, Sweep  # noqa: E402


@pytest.fixture(scope="session")
def fork_server():
    server = ForkServer()
    yield server
    server.close()


@pytest.fixture
def sweep(tmp_path, fork_server):
    return Sweep(tmp_path, fork_server)
