"""A store is its owner's alone until it is shared, and then others can only read it."""

import grp
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from project import PROGRAMS, Project, acts

STRANGER, TEAM = 54321, "users"


@pytest.fixture(params=["0", "1"], ids=["local disk", "shared file system"])
def owner(request):
    """A project in a folder that anyone may enter, which pytest's own are not."""
    if os.geteuid() != 0:
        pytest.skip("only root can act as another user")
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        os.chmod(folder, 0o755)
        for program in ("trawl", "trawl-runner"):
            shutil.copy(PROGRAMS / program, folder)
        mask = os.umask(0o022)
        project = Project(Path(folder, "project"))
        project.environment["TRAWL_SHARED_STORE"] = request.param
        project.sweep(acts("write", "crash"))
        yield project
        os.umask(mask)


def as_stranger(project, *command, groups=()):
    return subprocess.run(
        command,
        cwd=project.folder,
        env={"PATH": f"{project.folder.parent}:/usr/bin:/bin"},
        user=STRANGER,
        group=STRANGER,
        extra_groups=[grp.getgrnam(name).gr_gid for name in groups],
        text=True,
        capture_output=True,
        check=False,
    )


def files_open_to_stranger(project, test="-readable", groups=()):
    """Asked file by file, since one that cannot be listed might still be opened by its name."""
    files = [str(path) for path in project.store.rglob("*") if not path.is_symlink()]
    assert any(name.endswith("job.sh") for name in files)
    return as_stranger(project, "find", *files, "-maxdepth", "0", test, groups=groups).stdout.splitlines()


@pytest.mark.parametrize("made_beforehand", [False, True])
def test_a_new_store_is_private_even_in_an_open_folder(owner, made_beforehand):
    os.umask(0)
    if made_beforehand:
        owner.store.mkdir()
    owner.trawl("run", "sweep.yaml")
    assert files_open_to_stranger(owner) == []
    owner.trawl("rebuild")
    assert files_open_to_stranger(owner) == []
    refused = as_stranger(owner, "trawl", "best")
    assert refused.returncode == 1 and "trawl share" in refused.stderr


def test_a_group_reads_a_shared_store_and_cannot_change_it(owner):
    owner.trawl("run", "sweep.yaml")
    assert owner.trawl("share", "group", "--group", TEAM).stderr == ""
    owner.trawl("run", "sweep.yaml")
    for command in (["export"], ["best"], ["advise"], ["waits"]):
        read = as_stranger(owner, "trawl", *command, "--json", groups=[TEAM])
        assert json.loads(read.stdout) == owner.json(*command), read.stderr
    assert "ValueError" in as_stranger(owner, "trawl", "logs", "--failed", groups=[TEAM]).stdout
    assert files_open_to_stranger(owner) == []
    assert files_open_to_stranger(owner, "-writable", [TEAM]) == []
    refused = as_stranger(owner, "trawl", "submit", "sweep.yaml", groups=[TEAM])
    assert refused.returncode == 2 and "--store" in refused.stderr

    owner.trawl("share", "nobody")
    assert files_open_to_stranger(owner, groups=[TEAM]) == []


@pytest.mark.parametrize(("mask", "warning"), [(0o077, "cannot read"), (0o000, "can change")])
def test_sharing_overrides_the_umask_and_warns_of_later_files(owner, mask, warning):
    os.umask(mask)
    owner.trawl("run", "sweep.yaml")
    assert f"they {warning} the files of later sweeps" in owner.trawl("share", "everyone").stderr
    assert json.loads(as_stranger(owner, "trawl", "export", "--json").stdout) == owner.rows()
    assert files_open_to_stranger(owner, "-writable") == []
    assert any(name.endswith("/output") for name in files_open_to_stranger(owner)) == (mask == 0)


def test_a_folder_that_holds_other_files_is_left_as_it_is(project):
    project.sweep(acts("fine"))
    project.folder.chmod(0o700)
    project.trawl("run", "sweep.yaml", "--store", ".")
    said = project.trawl("share", "everyone", "--store", ".").stderr
    assert f"cannot pass through {project.folder};" in said
    assert project.folder.stat().st_mode & 0o777 == 0o700
    assert "no group" in project.trawl("share", "group", "--group=no such", "--store", ".", status=2).stderr
