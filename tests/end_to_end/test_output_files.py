"""-o replaces a file only with a complete one."""

import os
import resource
import stat
import subprocess

import pytest

WRITERS = ["export", "history", "report"]


@pytest.fixture
def finished(project):
    project.sweep([{}])
    project.trawl("run", "sweep.yaml")
    return project


def run(project, *arguments, prefix=(), **options):
    command = [*prefix, project.program, *arguments]
    return subprocess.run(
        command, cwd=project.folder, env=project.environment, text=True, stderr=subprocess.PIPE, **options
    )


def without_roots_powers():
    return ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.getuid() == 0 else []


def test_a_write_that_fails_leaves_the_old_file_and_names_the_cause(finished):
    old = finished.write("out/old", "the baseline")
    for command in WRITERS:
        failed = run(
            finished,
            *[command, "-o", "out/old"],
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20, 20)),
        )
        assert failed.returncode == 1 and "cannot write out/old: File too large" in failed.stderr
        assert old.read_text() == "the baseline" and list(old.parent.iterdir()) == [old]
    assert "/dev/full: No space left" in finished.trawl("export", "-o", "/dev/full", status=1).stderr


def test_links_and_permissions_are_kept(finished):
    table = finished.trawl("export").stdout
    old = finished.write("kept/old", "the baseline")
    old.chmod(0o640)
    for name, target in [("link", "kept/old"), ("dangling", "kept/new")]:
        (finished.folder / name).symlink_to(target)
        finished.trawl("export", "-o", name)
        assert (finished.folder / name).is_symlink() and (finished.folder / target).read_text() == table
    assert stat.S_IMODE(old.stat().st_mode) == 0o640

    old.chmod(0o440)
    refused = run(finished, "history", "-o", "link", prefix=without_roots_powers())
    assert "cannot write link: Permission denied" in refused.stderr and old.read_text() == table


def test_a_fifo_and_standard_output_are_written_to_and_not_replaced(finished):
    table = finished.trawl("export").stdout
    log = finished.write("log", "before\n")
    with log.open("a") as output:
        run(finished, "export", "-o", "/dev/stdout", stdout=output, check=True)
    assert log.read_text() == "before\n" + table

    fifo = finished.folder / "fifo"
    os.mkfifo(fifo)
    writer = finished.start("export", "-o", "fifo")
    assert fifo.read_text() == table
    assert writer.communicate() == ("", "") and fifo.is_fifo()


def test_a_store_that_cannot_be_created_is_refused_with_the_real_cause(project):
    project.sweep([{}])
    (project.folder / "locked").mkdir(mode=0o555)
    refused = run(project, "run", "sweep.yaml", "--store", "locked/store", prefix=without_roots_powers())
    assert refused.returncode == 2 and "Permission denied; name another folder with --store" in refused.stderr
