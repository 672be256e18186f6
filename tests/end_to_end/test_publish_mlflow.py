"""A real MLflow server, reached through a proxy that can lose its replies."""

import base64
import collections
import contextlib
import json
import os
import signal
import socket
import subprocess
import urllib.parse

import pytest
from loopback import Proxy, Request, free_port
from project import Project, wait_until
from publishing import HOSTILE, KEY, PASSWORD, gpu_memory_series, isolate, publish, publish_until_it_succeeds

pytest_plugins = ["publishing"]


@pytest.fixture(scope="module")
def mlflow_host(trackers, tmp_path_factory):
    owner, port = Project(tmp_path_factory.mktemp("mlflow") / "server"), free_port()
    isolate(owner)
    options = f"--host 127.0.0.1 --port {port} --workers 1 --backend-store-uri sqlite:///runs.db"
    log = owner.folder / "log"
    server = subprocess.Popen(
        [trackers, "-m", "mlflow", "server", *options.split()],
        cwd=owner.folder,
        env=owner.environment | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"},
        stdout=log.open("w"),
        stderr=subprocess.STDOUT,
        start_new_session=True,
    )

    def listens():
        assert server.poll() is None, log.read_text()
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return True

    try:
        wait_until(listens, patience=300)
        yield f"127.0.0.1:{port}"
    finally:
        os.killpg(server.pid, signal.SIGKILL)
        server.wait()


class Mlflow(Proxy):
    def call(self, method, name, **values):
        query, body = (
            ("?" + urllib.parse.urlencode(values), "") if method == "GET" else ("", json.dumps(values))
        )
        headers = {"Content-Type": "application/json"}
        status, _, reply = self.answer(
            Request(method, f"/api/2.0/mlflow/{name}{query}", headers, body.encode())
        )
        assert status == 200, reply
        return json.loads(reply)

    def experiment_id(self):
        found = self.call("GET", "experiments/get-by-name", experiment_name=self.experiment)
        return found["experiment"]["experiment_id"]

    def runs(self, **search):
        found = self.call("POST", "runs/search", experiment_ids=[self.experiment_id()], **search)
        return [
            run["info"]
            | {kind: {one["key"]: one["value"] for one in items} for kind, items in run["data"].items()}
            for run in found.get("runs", [])
        ]

    def history(self, run, metric):
        points = self.call(
            "GET", "metrics/get-history", run_id=run["run_id"], metric_key=metric, max_results=99
        )
        return [point["value"] for point in points.get("metrics", [])]

    def sent(self, name):
        return [request.body for request in self.requests if request.path.endswith(name)]


@pytest.fixture
def mlflow(user, mlflow_host, request):
    proxy = Mlflow(mlflow_host)
    proxy.experiment = f"{request.node.name} {HOSTILE}"
    user.environment |= {
        # Nothing listens there, so only the proxy can carry a request.
        "MLFLOW_TRACKING_URI": "http://127.0.0.1:1/",
        "HTTP_PROXY": proxy.url,
        "MLFLOW_EXPERIMENT_NAME": proxy.experiment,
    }
    yield proxy
    proxy.close()


def assert_holds_each_trial_once(mlflow, user):
    runs, rows = mlflow.runs(), {row["trial_id"]: row for row in user.rows()}
    assert sorted(run["tags"]["trial_id"] for run in runs) == sorted(rows)
    for run in runs:
        row = rows[run["tags"]["trial_id"]]
        assert run["status"] == ("FINISHED" if row["state"] == "done" else "FAILED")
        assert run["start_time"] < run["end_time"] == pytest.approx(row["ended"] * 1000, abs=1)
        assert run["tags"].get("cause") == row["cause"]
        assert all(run["tags"][name] == row[name] for name in ["sweep", "stage", "cluster", "gpu", "state"])
        assert run["params"].items() >= {name: str(value) for name, value in row["params"].items()}.items()
        assert run["metrics"].items() >= row["measurements"].items()
        assert run["metrics"].get("samples_per_s") == row["samples_per_s"]
        assert mlflow.history(run, "cuda/memory_gpu0") == gpu_memory_series(user, row["trial_id"])
    # A server on SQL drops a point that it has already, but one on files does not.
    points = collections.Counter(
        (batch["run_id"], point["key"], point["step"])
        for batch in mlflow.sent("log-batch")
        for point in batch.get("metrics", [])
    )
    assert set(points.values()) == {1}


def test_publishing_again_sends_only_what_is_new_or_retried(user, mlflow):
    user.take("midway")
    assert publish(user, "--mlflow") == (6, 0, 0)
    assert sorted(run["tags"]["state"] for run in mlflow.runs(filter="status = 'FAILED'")) == [
        "failed",
        "oom",
    ]
    user.take("finished")
    assert publish(user, "--mlflow") == (1, 2, 4)
    assert_holds_each_trial_once(mlflow, user)
    (run,) = mlflow.runs(filter="tags.stage = 'gpus' and tags.gpu = 'a100' and metrics.samples_per_s > 399")
    assert run["metrics"]["utilization/gpu0"] == 0.9
    (run,) = mlflow.runs(filter="params.`env.ALGORITHM` = 'ring' and tags.mode = 'noop'")
    assert not any(b"hunter2" in request.raw for request in mlflow.requests)

    mlflow.requests.clear()
    user.environment["MLFLOW_EXPERIMENT_ID"] = mlflow.experiment_id()
    del user.environment["MLFLOW_EXPERIMENT_NAME"]
    assert publish(user, "--mlflow") == (0, 0, 7)
    assert [request.path.split("/")[-1] for request in mlflow.requests] == ["get", "search"]

    mlflow.call("POST", "experiments/delete", experiment_id=mlflow.experiment_id())
    assert "is deleted; restore it" in user.trawl("publish", "--mlflow", status=1).stderr


@pytest.mark.parametrize("patience", ["10m", "0s"], ids=["retried", "interrupted"])
def test_a_reply_lost_after_the_server_acted_makes_no_duplicate(user, mlflow, patience):
    def identify(request):
        if request.method == "POST" and not request.path.endswith("search"):
            return request.path, request.body.get("run_id"), request.body.get("start_time")

    mlflow.lose_each_reply_once(identify)
    publish_until_it_succeeds(user, "--mlflow", "--retry-for", patience)
    assert len(mlflow.lost) == 1 + 3 * 7
    assert_holds_each_trial_once(mlflow, user)
    assert not mlflow.runs(run_view_type="DELETED_ONLY")


def test_a_run_that_the_server_makes_long_after_it_was_asked_is_removed(user, mlflow):
    delayed = []

    def fault(request):
        if request.path.endswith("runs/create") and not delayed:
            delayed.append(request)
            return 504, {"Retry-After": 0}, b""
        if request.path.endswith("runs/update") and len(mlflow.sent("runs/update")) == 1:
            mlflow.answer(delayed[0])

    mlflow.fault = fault
    assert publish(user, "--mlflow") == (7, 0, 0)
    assert (len(mlflow.runs()), len(mlflow.runs(run_view_type="DELETED_ONLY"))) == (7, 1)


def test_hostile_names_and_more_than_fits_in_a_batch_arrive(user, mlflow):
    user.take("hostile")
    assert [publish(user, "--mlflow") for _ in range(2)] == [(1, 0, 0), (0, 0, 1)]
    (run,) = mlflow.runs()
    assert run["tags"]["sweep"] == run["tags"]["stage"] == run["params"]["gpu"] == HOSTILE
    assert (run["params"]["p119"], run["params"]["long"], run["metrics"]["994"]) == ("119", "é" * 3000, 999)
    assert sorted(value for name, value in run["metrics"].items() if name.startswith("a_b-")) == [1, 2]


def basic(user, password):
    return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()


@pytest.mark.parametrize(
    ("variables", "files", "header"),
    [
        ({"MLFLOW_TRACKING_TOKEN": f'{KEY}"\\\r\n'}, {}, f'Bearer {KEY}"\\'),
        ({"MLFLOW_TRACKING_USERNAME": "me", "MLFLOW_TRACKING_PASSWORD": PASSWORD}, {}, basic("me", PASSWORD)),
        (
            {"MLFLOW_TRACKING_URI": f"http://me:{urllib.parse.quote(PASSWORD, safe='')}@127.0.0.1:1"},
            {},
            basic("me", PASSWORD),
        ),
        (
            {},
            {
                ".mlflow/credentials": f"[mlflow]\r\nmlflow_tracking_username = I\r\nmlflow_tracking_password={KEY}"
            },
            basic("I", KEY),
        ),
        ({}, {".netrc": f'machine 127.0.0.1 login you password "{KEY} 2"'}, basic("you", f"{KEY} 2")),
    ],
    ids=["token", "password", "url", "credentials file", "netrc"],
)
def test_credentials_are_sent_and_never_shown_even_if_the_server_repeats_them(user, variables, files, header):
    with contextlib.closing(Proxy(None)) as server:
        server.fault = lambda request: (401, {}, {"message": f"bad {request.headers['Authorization']}"})
        user.environment |= {
            "MLFLOW_TRACKING_URI": "http://127.0.0.1:1",
            "http_proxy": server.url,
        } | variables
        for name, content in files.items():
            user.write(name, content)
        errors = user.trawl("publish", "--mlflow", status=1).stderr
    assert [request.headers["Authorization"] for request in server.requests] == [header]
    assert errors.startswith(
        f"trawl: MLflow: http://127.0.0.1:1 answered 401 (bad {header.split()[0]} ***); check"
    )
