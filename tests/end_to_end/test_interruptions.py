"""A command that is interrupted while it submits jobs leaves the sweep running, and says so."""

import signal

import pytest
from project import wait_until


def slow_down_qsub(project):
    """Each qsub waits until `go` exists."""
    project.shadow(
        "qsub",
        f'touch {project.scratch}/sent; until [ -e {project.scratch}/go ]; do sleep 0.05; done; exec "$real" "$@"',
    )


def interrupt(project, command, *signals, reads_output=True):
    for name in ["sent", "go"]:
        (project.scratch / name).unlink(missing_ok=True)
    process = project.start(*command)
    wait_until((project.scratch / "sent").exists)
    if not reads_output:
        process.stdout.close()
        process.stderr.close()
    for number in signals:
        process.send_signal(number)
    (project.scratch / "go").touch()
    process.wait(timeout=60)
    if reads_output:
        assert (
            process.returncode == 130
            and "The sweep carries on. It finishes by itself" in process.communicate()[1]
        )


def assert_it_finishes(project):
    project.wait_for_the_end()
    assert project.states() == ["done", "done"]


@pytest.mark.parametrize(
    ("command", "signals"),
    [("run", [signal.SIGINT]), ("submit", [signal.SIGHUP]), ("run", [signal.SIGTERM, signal.SIGINT])],
)
def test_during_submission(project, pbs, command, signals):
    project.sweep([{}, {}], pbs.site())
    slow_down_qsub(project)
    interrupt(project, [command, "sweep.yaml"], *signals)
    assert_it_finishes(project)


def test_when_nothing_reads_the_output_any_more(project, pbs):
    project.sweep([{}, {}], pbs.site())
    slow_down_qsub(project)
    interrupt(project, ["run", "sweep.yaml"], signal.SIGINT, reads_output=False)
    assert_it_finishes(project)


def test_during_a_retry(project, pbs):
    project.sweep([{"params": {"act": "crash_until_gate"}}, {}], pbs.site())
    slow_down_qsub(project)
    (project.scratch / "go").touch()
    project.trawl("run", "sweep.yaml", status=1)
    project.open_gate()
    interrupt(project, ["retry"], signal.SIGINT)
    assert_it_finishes(project)


def test_before_the_sweep_is_stored_nothing_is_submitted(project):
    project.sweep([{}], {"scheduler": "local", "ssh": "far"})
    project.shadow(
        "ssh",
        f"touch {project.scratch}/sent; until [ -e {project.scratch}/go ]; do sleep 0.05; done; exit 255",
    )
    process = project.start("run", "sweep.yaml")
    wait_until((project.scratch / "sent").exists)
    process.send_signal(signal.SIGINT)
    process.wait(timeout=60)
    (project.scratch / "go").touch()
    assert process.returncode == 130 and "nothing was submitted" in process.communicate()[1]
    assert not project.store.exists()
