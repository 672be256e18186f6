"""A user without root, in a folder of another group, changes no file however their trial writes."""

import shutil

import pytest
from project import PROGRAMS
from protected import compile_tool, lacking, printed, state_of, write_script
from unprivileged import USER, unprivileged_project

GROUP = "users"
EVERY_KIND_OF_WRITE = """
set +e
echo shell >saved/shell; rm saved/removed; mv saved/moved saved/elsewhere; mkdir saved/new; touch saved/touched
python3 -c "import io; io.FileIO('saved/native', 'w').write(b'native')"
echo link >latest; echo outside >../outside/model
cat saved/shell saved/native; echo; cat latest ../outside/model
../static_writer saved/static linked/static ../outside/static
"""
DIVERTED = ["shell", "native", "link", "outside", *["static diverted"] * 3]


@pytest.fixture
def user(slurm):
    """A project that belongs to root and to another group, in which the user may change everything."""
    with unprivileged_project(slurm) as project:
        folder = project.folder.parent
        for program in ("trawl", "trawl-runner"):
            shutil.copy(PROGRAMS / program, folder)
        for tool in ("static_writer", "without"):
            compile_tool(tool, folder)
        for file in ("shell", "removed", "moved", "touched", "native", "static", "linked"):
            project.write(f"saved/{file}", "the user's\n")
        for file in ("model", "static", "far/static"):
            project.write(f"../outside/{file}", "the user's\n")
        (project.folder / "latest").symlink_to("saved/linked")
        (project.folder / "linked").symlink_to("../outside/far")
        for path in [folder, *folder.rglob("*")]:
            shutil.chown(path, USER if path.name == "static" else None, GROUP)
            path.chmod(0o2777 if path.is_dir() else 0o777)
        yield project


def run(user, slurm, command, lacks=(), **reporter):
    setup = [lacking(user.folder.parent / "without", *lacks)] if lacks else []
    write_script(user, EVERY_KIND_OF_WRITE, slurm.site(setup=setup), command, **reporter)
    before = state_of(user.folder, user.folder.parent / "outside")
    user.trawl("run", "sweep.yaml")
    return printed(user), state_of(user.folder, user.folder.parent / "outside") == before


def test_without_protection_the_script_does_harm(user, slurm):
    assert run(user, slurm, ["bash", "job.sh"], protect=False) == (DIVERTED, False)


@pytest.mark.parametrize(
    "command",
    [
        ["bash", "job.sh"],
        ["srun", "--export=NONE", "-J", "test", "-o", "saved/shell", "/bin/bash", "job.sh"],
        ["bash", "-c", "mkdir new; cd new; $(command -v srun) -n1 bash -c 'cd ../new/..; bash job.sh'"],
        ["mpiexec", "-n", "1", "bash", "job.sh"],
    ],
    ids=["plain", "srun", "srun in a script", "mpiexec"],
)
def test_tracing_alone_diverts_every_write(user, slurm, command):
    said, is_unchanged = run(user, slurm, command, ["landlock"])
    assert is_unchanged and [line for line in said if "chdir" not in line] == DIVERTED


def test_landlock_alone_refuses_every_write(user, slurm):
    said, is_unchanged = run(user, slurm, ["bash", "job.sh"], ["ptrace"])
    assert is_unchanged and said[-3:] == ["static refused"] * 3


def test_with_landlock_alone_srun_passes_the_protection_on(user, slurm):
    assert run(user, slurm, ["srun", "bash", "job.sh"], ["ptrace"])[1]
