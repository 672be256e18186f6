"""What the tests of protection share."""

import os
import shlex
import subprocess
import textwrap
from pathlib import Path

HERE = Path(__file__).parent
# Enough for a result.
STEPS = """for _ in 1 2 3; do echo '{"event":"step","samples":1,"seconds":1}' >>"$TRAWL_EVENTS"; done\n"""
ONE_TRIAL = [{"name": "only"}]


def compile_tool(name, folder):
    """Static, so that any user and any container can run it."""
    subprocess.run(["cc", "-w", "-static", "-o", folder / name, HERE / f"{name}.c"], check=True)
    return folder / name


def lacking(without, *means):
    """A site's setup line that takes those means of protection from its jobs."""
    words = " ".join(f"{shlex.quote(str(without))} {name}" for name in means)
    return f'exec() {{ builtin exec {words} "$@"; }}'


def state_of(*folders):
    """All that can be seen of the files in them, but for the store."""
    found = {}
    for path in (path for folder in folders for path in folder.rglob("*") if ".trawl" not in path.parts):
        status = path.lstat()
        content = os.readlink(path) if path.is_symlink() else path.is_file() and path.read_bytes()
        attributes = os.listxattr(path, follow_symlinks=False)
        found[path] = (content, status.st_mode, status.st_nlink, status.st_mtime_ns, attributes)
    return found


def write_script(project, script, site=None, command=("bash", "job.sh"), stages=ONE_TRIAL, **reporter):
    """With trawl's own defaults, unlike Project.sweep."""
    project.write("job.sh", "set -e\n" + textwrap.dedent(script) + "\n" + STEPS)
    project.sweep(stages, site, workload={"command": list(map(str, command)), "reporter": reporter})


def run_script(project, script, status=0, **keys):
    """Returns the lines that it printed, having checked that no file of the project changed."""
    write_script(project, script, **keys)
    before = state_of(project.folder)
    project.trawl("run", "sweep.yaml", status=status)
    assert state_of(project.folder) == before
    return printed(project)


def printed(project, trial="a1"):
    return [line for line in project.trawl("logs", trial).stdout.splitlines() if not line.startswith("==>")]
