"""Fixtures for the tests of `trawl publish`. The sweeps run once, and each test gets a copy of their records.

PYTEST_DONT_REWRITE, since tests import this before pytest loads it as a plugin.
"""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from project import Project, wait_until
from wandb_stand_in import KEY, Wandb

PASSWORD = "p@ss/w0rd:4e7"
HOSTILE = '../../x\' OR "<script>" =1+1 a|b 50%_& é'
STAGES = [
    {"name": "data", "mode": "noop", "sweep": {"env.ALGORITHM": ["ring"]}},
    {"name": "gpus", "gpus": ["cpu", "a100"], "params": {"sleep": 0.5}},
    {"name": "flaky", "sweep": {"act": ["crash_until_gate", "cuda_oom", "fine"]}},
    {"name": "last", "params": {"act": "gate"}},
]
# More metrics than MLflow takes at once.
HOSTILE_PROGRAM = f"""
exec(open("workload.py").read())
for number, name in enumerate([{HOSTILE!r}, "a|b", "a&b", "/etc//x", "_step", *map(str, range(995))]):
    emit(event="metric", name=name, value=number)
"""


def isolate(project):
    """Leaves it none of the tester's servers, keys or proxies, and a home of its own."""
    project.environment = {
        name: value
        for name, value in project.environment.items()
        if not name.startswith(("WANDB_", "MLFLOW_", "NETRC")) and not name.lower().endswith("_proxy")
    }
    project.environment |= {
        "HOME": str(project.folder),
        "WANDB_BASE_URL": "http://127.0.0.1:1",
        "WANDB_ERROR_REPORTING": "false",
        "MLFLOW_DISABLE_TELEMETRY": "true",
    }


def copy_records(store, to):
    shutil.rmtree(to / "sweeps", ignore_errors=True)
    (to / "trawl.db").unlink(missing_ok=True)
    for file in [*store.glob("sweeps/*/sweep.json"), *store.glob("sweeps/*/clusters/*/journals/*")]:
        (to / file.relative_to(store)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, to / file.relative_to(store))


@pytest.fixture(scope="session")
def stores(tmp_path_factory):
    """In "midway" one trial is running and one has crashed; in "finished" that one has been retried."""
    folder = tmp_path_factory.mktemp("publishing")
    project = Project(folder / "project")
    isolate(project)
    project.fake_nvidia()
    project.environment["WANDB_API_KEY"] = KEY
    project.environment |= {
        "MLFLOW_TRACKING_TOKEN": KEY,
        "MLFLOW_TRACKING_URI": f"http://me:{KEY}@127.0.0.1:1",
    }
    site = {"name": "lab", "scheduler": "local", "gpus": {"a100": {"device": "0"}}}
    try:
        project.sweep(STAGES, site, name="resnet", params={"batch_size": 128}, env={"LAB_NOTE": "hunter2"})
        project.trawl("submit", "sweep.yaml")
        project.wait_at_gate()
        copy_records(project.store, folder / "midway")
        project.open_gate()
        project.wait_for_the_end()
        project.trawl("retry")
        wait_until(lambda: set(project.states()) == {"done", "oom"})
        project.wait_for_the_end()
        copy_records(project.store, folder / "finished")

        params = {f"p{number}": number for number in range(120)} | {"gpu": HOSTILE, "long": "é" * 7000}
        workload = {"command": [sys.executable, "-S", project.write("hostile.py", HOSTILE_PROGRAM).name]}
        project.sweep([{"name": HOSTILE}], name=HOSTILE, params=params, workload=workload)
        project.trawl("run", "sweep.yaml", "--store", folder / "hostile")
    finally:
        project.clean_up()
    return {name: folder / name for name in ["midway", "finished", "hostile"]} | {"whole": project.store}


@pytest.fixture
def user(tmp_path, stores):
    """A project with the finished sweep. `take(NAME)` gives it another of the stores."""
    project = Project(tmp_path / "it's 100% #1")
    isolate(project)
    project.take = lambda name: copy_records(stores[name], project.store)
    project.take("finished")
    return project


@pytest.fixture
def wandb(user):
    server = Wandb()
    user.environment |= {"WANDB_BASE_URL": server.url, "WANDB_API_KEY": KEY}
    yield server
    server.close()


@pytest.fixture
def client(user, trackers):
    """Calls a function of tracker_clients.py."""

    def call(function, *arguments):
        done = subprocess.run(
            [trackers, Path(__file__).with_name("tracker_clients.py"), function],
            input=json.dumps(arguments),
            cwd=user.scratch,
            env=user.environment,
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    return call


def publish(user, *options):
    """The counts of added, updated and unchanged runs."""
    (outcome,) = user.json("publish", *options)
    return outcome["added"], outcome["updated"], outcome["unchanged"]


def publish_until_it_succeeds(user, *options):
    for _ in range(100):
        process = user.start("publish", *options)
        errors = process.communicate()[1]
        if process.returncode == 0:
            return
        assert process.returncode == 1 and "publish again later" in errors
    pytest.fail("it makes no progress")


def gpu_memory_series(user, trial):
    rows = user.query(f"SELECT memory FROM gpu_telemetry WHERE trial = '{trial}' AND memory ORDER BY seconds")
    return [memory for (memory,) in rows]
