"""A user without root on the test cluster."""

import contextlib
import os
import pwd
import tempfile
from pathlib import Path

import pytest
from project import SYSTEM_PATH, Project

# Every Linux has this one, and Slurm 26.05 turns `nobody` away.
USER = "daemon"
ACCOUNT = pwd.getpwnam(USER)
AS_USER = ["setpriv", f"--reuid={ACCOUNT.pw_uid}", f"--regid={ACCOUNT.pw_gid}", "--clear-groups"]


@contextlib.contextmanager
def unprivileged_project(slurm):
    """It runs the `trawl` that is on its PATH, which starts with the folder above it. That is also its home."""
    if os.geteuid() != 0 or USER not in (slurm.folder / "users").read_text():
        pytest.skip(f"this needs root, and a test cluster that {USER} may submit to")
    with tempfile.TemporaryDirectory(dir="/tmp") as home:
        project = Project(Path(home, "project"))
        project.program = Path(home, "as-user")
        project.program.write_text(f'#!/bin/sh\nexec {" ".join(AS_USER)} trawl "$@"\n')
        project.program.chmod(0o755)
        project.environment |= {"PATH": f"{home}:{SYSTEM_PATH}", "HOME": home, "USER": USER, "LOGNAME": USER}
        yield project
        project.clean_up()
