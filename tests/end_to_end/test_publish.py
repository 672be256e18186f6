"""What is the same for every service: retries, proxies, secrets and bad input."""

import base64
import contextlib
import ssl
import subprocess
import threading
import time

import pytest
from builds import needs_portable
from loopback import Proxy
from project import PROGRAMS, wait_until
from publishing import KEY, PASSWORD, publish
from wandb_stand_in import ENTITY, Wandb

pytest_plugins = ["publishing"]


def test_it_waits_as_long_as_the_service_asks_and_says_so(user, wandb):
    viewer = {"data": {"viewer": {"entity": ENTITY}}}
    wandb.answer_first_with(
        (429, {"RateLimit-Remaining": 0, "RateLimit-Reset": 0.5}, {"error": "rate limit exceeded"}),
        (503, {"retry-after": 0}, b"<html>"),
        (200, {"RateLimit-Remaining": 0, "RateLimit-Reset": 0.5}, viewer),
    )
    times, scripted = [], wandb.fault
    wandb.fault = lambda request: times.append(time.monotonic()) or scripted(request)
    notices = user.trawl("publish", "--wandb").stderr
    assert "answered 429 (rate limit exceeded); trying again in" in notices
    assert "answered 503; trying again now" in notices
    assert min(times[1] - times[0], times[3] - times[2]) >= 0.5
    assert len(wandb.runs) == 7


ENCODED_LOGIN = base64.b64encode(f"api:{KEY}".encode()).decode()
DATES = {"Date": "Sat, 01 Jan 2000 00:00:00 GMT", "Retry-After": "Sat, 01 Jan 2000 02:00:00 GMT"}


@pytest.mark.parametrize(
    ("reply", "requests", "message"),
    [
        ((503, {"Retry-After": 0}, b""), 21, "answered 503, 21 times in a row"),
        (
            (429, {"Retry-After": 3600, "RateLimit-Reset": 1}, b""),
            1,
            "a wait of 1h would go past --retry-for 1m",
        ),
        ((503, DATES, b""), 1, "a wait of 2h would go past"),
        ((400, {}, {"errors": [{"message": "no\x1b[2J"}]}), 1, "answered 400 (no [2J)"),
        ((200, {}, {"errors": [{"message": f"not with {KEY}"}]}), 1, "answered: not with ***"),
        ((401, {}, {"error": f"bad Basic {ENCODED_LOGIN}"}), 1, "answered 401 (bad Basic ***)"),
        ((200, {}, {"data": {"viewer": None}}), 1, "does not know the key"),
        ((200, {}, b"<html>Sign in"), 1, "answered 200, but not in JSON"),
        ((200, {}, {}), 1, "an answer was not as expected"),
        ((302, {"Location": "/login?state=1"}, b""), 1, "it points to /login, and"),
    ],
)
def test_trying_comes_to_an_end_and_the_other_targets_are_served(user, wandb, reply, requests, message):
    wandb.fault = lambda request: reply
    board, failed = user.json("publish", "--wandb", "--tensorboard", "board", "--retry-for", "1m", status=1)
    assert message in failed["error"] and len(wandb.requests) == requests
    assert (board["added"], board["error"]) == (7, None)


def test_a_server_that_cannot_be_reached_is_not_waited_for(user):
    user.environment["MLFLOW_TRACKING_URI"] = f"http://me:{KEY}@127.0.0.1:1"
    errors = user.trawl("publish", "--mlflow", status=1).stderr
    assert errors.startswith("trawl: MLflow: no answer from http://127.0.0.1:1 (") and errors.count("\n") == 1
    user.environment["http_proxy"] = f"nonsense://me:{PASSWORD}@127.0.0.1:1"
    assert PASSWORD not in user.trawl("publish", "--mlflow", status=1).stderr


@pytest.mark.parametrize("variable", ["REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE"])
def test_https_goes_through_a_proxy_and_the_certificate_is_checked(user, trackers, variable):
    for name in ["REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"]:
        user.environment.pop(name, None)
    pem = user.folder / "server.pem"
    options = (
        "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=x -addext subjectAltName=IP:127.0.0.1"
    )
    openssl = [trackers.with_name("openssl"), "req", "-x509", "-keyout", pem, "-out", pem, *options.split()]
    subprocess.run(openssl, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(pem)
    with contextlib.closing(Wandb(tls)) as server, contextlib.closing(Proxy(server.host)) as proxy:
        proxy.fault = lambda request: None if "Proxy-Authorization" in request.headers else (407, {}, b"")
        user.environment |= {"WANDB_BASE_URL": server.url, "WANDB_API_KEY": KEY, "HTTPS_PROXY": proxy.url}
        assert "the proxy answered 407" in user.trawl("publish", "--wandb", status=1).stderr
        user.environment["HTTPS_PROXY"] = f"http://me:secret@{proxy.host}"
        assert "certificate" in user.trawl("publish", "--wandb", status=1).stderr
        assert not server.requests
        user.environment[variable] = pem.name
        assert publish(user, "--wandb") == (7, 0, 0)
    assert len(proxy.requests) == 2 + len(server.requests)
    assert not any("Authorization" in request.headers for request in proxy.requests)


@needs_portable
def test_without_libcurl_it_says_so_and_tensorboard_is_still_written(user, wandb):
    for name in ["libcurl.so.4", "libcurl-gnutls.so.4"]:
        (user.scratch / name).write_text("not a library")
    user.environment["LD_LIBRARY_PATH"] = str(user.scratch)
    # A build from conda-forge looks in its own environment first.
    user.program = PROGRAMS / "portable/trawl"
    assert "cannot load libcurl" in user.trawl("publish", "--wandb", status=1).stderr
    assert publish(user, "--tensorboard", "board") == (7, 0, 0)


def files_with_the_key(*folders):
    forms = [KEY.encode(), base64.b64encode(f"api:{KEY}".encode())]
    patterns = [part for form in forms for part in ["-e", form]]
    return subprocess.run(["grep", "-rlF", *patterns, *folders], capture_output=True, text=True).stdout.split(
        "\n"
    )[:-1]


def test_a_sweep_that_was_submitted_with_keys_in_the_environment_does_not_store_them(stores):
    assert list(stores["whole"].rglob("job.sh"))
    # The workload wrote down its environment, so the key did reach the trials.
    assert files_with_the_key(stores["whole"].parent) == [str(stores["whole"].with_name("runs.jsonl"))]


@pytest.mark.parametrize("is_in_url", [False, True])
def test_the_key_is_in_no_file_or_message(user, wandb, is_in_url):
    if is_in_url:
        user.environment["WANDB_BASE_URL"] = (
            f"http://api:{user.environment.pop('WANDB_API_KEY')}@{wandb.host}"
        )
    # While the first request is in flight, any temporary files are there too.
    in_flight = []
    wandb.fault = lambda request: None if in_flight else in_flight.append(files_with_the_key(user.scratch))
    done = user.trawl("publish", "--wandb")
    user.write("said.txt", done.stdout + done.stderr)
    assert len(wandb.runs) == 7
    assert in_flight == [[]] and not files_with_the_key(user.folder.parent)


def test_one_publishes_at_a_time_and_a_killed_one_holds_nothing_up(user, wandb):
    released = threading.Event()
    wandb.fault = lambda request: None if len(wandb.runs) < 3 or released.wait() else None
    first = user.start("publish", "--wandb")
    try:
        wait_until(lambda: len(wandb.runs) == 3)
        assert f"already, by process {first.pid}" in user.trawl("publish", "--wandb", status=1).stderr
    finally:
        first.kill()
        first.communicate()
        released.set()
    assert publish(user, "--wandb")[0] == 4
    assert [run["exitcode"] is not None for run in wandb.runs.values()] == [True] * 7


@pytest.mark.parametrize(
    ("options", "uri", "message"),
    [
        (["--mlflow"], "", "set MLFLOW_TRACKING_URI"),
        (["--mlflow"], f"postgresql://me:{KEY}@127.0.0.1:1/runs", "must be the address of a server"),
        (["--mlflow"], f"http://me:1/{KEY}@127.0.0.1:1", "is ambiguous"),
        (["--mlflow"], f"http://127.0.0.1:1/?token={KEY}", "the server's address alone"),
        (["--mlflow", f"http://me:{KEY}@127.0.0.1:1"], "", "address goes in MLFLOW_TRACKING_URI"),
        (["--wandb", "--project", "../x"], "", "cannot name a W&B project"),
        (["--project", "x"], "", "--project goes with --wandb"),
        (["--retry-for", "soon"], "", "--retry-for: "),
        (["--tensorboard", "workload.py"], "", "needs a folder"),
    ],
)
def test_bad_settings_are_refused_before_anything_is_published(user, options, uri, message):
    user.environment["MLFLOW_TRACKING_URI"] = uri
    errors = user.trawl("publish", "--tensorboard", "board", *options, status=2).stderr
    assert message in errors and KEY not in errors
    assert not (user.folder / "board").exists()
