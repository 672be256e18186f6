"""The programs in bin/portable, which need nothing but glibc 2.28."""

import re
import subprocess
from pathlib import Path

import pytest
from builds import needs_portable
from project import PROGRAMS
from publishing import publish

pytest_plugins = ["publishing"]
pytestmark = needs_portable

PORTABLE = PROGRAMS / "portable"
each_program = pytest.mark.parametrize("program", ["trawl", "trawl-runner"])


@pytest.fixture
def old_glibc():
    """The folder of the sysroot's loader and libraries."""
    cache = (PROGRAMS.parent / "CMakeCache.txt").read_text()
    prefix = re.search(r"^TRAWL_PORTABLE_PREFIX:\w+=(.+)", cache, re.MULTILINE)
    if not prefix or "TRAWL_HEADERS_SUIT_OLD_GLIBC:INTERNAL=1" not in cache:
        pytest.skip("the portable programs were linked to this machine's glibc")
    (loader,) = Path(prefix[1]).glob("*/sysroot/lib64/ld-2.28.so")
    return loader.parent


def readelf(option, program):
    return subprocess.check_output(["readelf", "--wide", option, PORTABLE / program], text=True)


@each_program
def test_they_need_no_library_but_glibcs_and_name_no_folder_of_this_machine(program):
    section = readelf("--dynamic", program)
    needed = re.findall(r"\(NEEDED\).*\[(.+)\]", section)
    assert "libc.so.6" in needed and "RPATH" not in section and "RUNPATH" not in section
    assert [name for name in needed if not re.match(r"lib(c|m|dl|rt|pthread)\.so|ld-linux", name)] == []


@each_program
def test_they_need_no_symbol_newer_than_glibc_2_28(program, old_glibc):
    versions = re.findall(r"Name: (\S+)", readelf("--version-info", program))
    assert versions and all(re.fullmatch(r"GLIBC_2\.[\d.]+", version) for version in versions)
    assert max(int(version.split(".")[1]) for version in versions) <= 28


def test_they_run_under_the_loader_of_glibc_2_28(user, old_glibc):
    def run(program, *arguments):
        loader = [old_glibc / "ld-2.28.so", "--inhibit-cache", "--library-path", old_glibc]
        # Every symbol is looked up at once, and not only those that this run calls.
        environment = user.environment | {"LD_BIND_NOW": "1"}
        command = [*loader, PORTABLE / program, *arguments]
        return subprocess.check_output(command, text=True, cwd=user.folder, env=environment)

    assert run("trawl-runner", "--version").startswith("trawl-runner")
    assert run("trawl", "export") == user.trawl("export").stdout
    run("trawl", "publish", "--tensorboard", "board")
    assert publish(user, "--tensorboard", "board") == (0, 0, 7)


def test_they_run_a_sweep(project):
    project.program = PORTABLE / "trawl"
    project.sweep([{"name": "one"}, {"name": "two"}])
    project.trawl("run", "sweep.yaml")
    assert project.states() == ["done", "done"]


def test_they_publish_to_a_server(user, wandb):
    user.program = PORTABLE / "trawl"
    assert publish(user, "--wandb") == (7, 0, 0)
    assert len(wandb.runs) == 7
