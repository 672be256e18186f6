"""A real sshd on loopback, standing for a cluster's login node."""

import getpass
import os
import shutil
import socket
import subprocess
from pathlib import Path

import pytest
from project import SYSTEM_PATH, wait_until


class Sshd:
    def __init__(self, project):
        self.program = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin")
        if not self.program:
            (pytest.fail if os.environ.get("CI") else pytest.skip)("sshd is not installed")
        self.folder = project.scratch / "sshd"
        self.workdir = project.folder.parent / "far away $(it's)"
        self.folder.mkdir()
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        for key in ["host", "user"]:
            subprocess.run(
                ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", self.folder / key], check=True
            )
        (self.folder / "sshd_config").write_text(
            f"ListenAddress 127.0.0.1:{self.port}\nHostKey {self.folder}/host\nPidFile none\nStrictModes no\n"
            f"AuthorizedKeysFile {self.folder}/authorized\nPasswordAuthentication no\nKbdInteractiveAuthentication no\n"
            "Subsystem sftp internal-sftp\n"
            # A home of its own keeps the real one's login scripts out of the tests.
            f"SetEnv HOME={self.folder} TMPDIR={self.folder}\n"
        )
        (self.folder / ".bash_profile").write_text(
            f"echo Welcome to the login node\necho Maintenance soon >&2\nexport PATH={SYSTEM_PATH}\n"
        )
        (self.folder / "known_hosts").write_text(
            f"[127.0.0.1]:{self.port} {(self.folder / 'host.pub').read_text()}"
        )
        # A socket's path must be short.
        self.control = Path(f"/tmp/trawl-test-ssh-{self.port}")
        (self.folder / "config").write_text(
            f"Host far\nHostName 127.0.0.1\nPort {self.port}\nUser {getpass.getuser()}\nIdentityFile {self.folder}/user\n"
            f"IdentitiesOnly yes\nUserKnownHostsFile {self.folder}/known_hosts\nControlPath {self.control}\n"
        )
        self.options = ["-F", str(self.folder / "config")]
        if os.geteuid() == 0:
            Path("/run/sshd").mkdir(exist_ok=True)
        self.server = None
        self.restore()

    def site(self, **keys):
        return {
            "name": "far",
            "ssh": "far",
            "ssh_options": self.options,
            "workdir": str(self.workdir),
            "poll_interval": "1s",
        } | keys

    def restore(self):
        shutil.copy(self.folder / "user.pub", self.folder / "authorized")
        if self.server is None:
            self.server = subprocess.Popen(
                [self.program, "-D", "-f", self.folder / "sshd_config", "-E", self.folder / "log"]
            )
            self.starts = getattr(self, "starts", 0) + 1
            wait_until(lambda: self.count("Server listening") >= self.starts)

    def count(self, phrase):
        log = self.folder / "log"
        return log.read_text().count(phrase) if log.exists() else 0

    def drop_connection(self):
        subprocess.run(["ssh", *self.options, "-O", "exit", "far"], capture_output=True)

    def demand_second_factor(self):
        """From now on only a connection that is already open gets in."""
        (self.folder / "authorized").write_text("")

    def stop(self):
        self.server.terminate()
        self.server.wait()
        self.server = None
        self.drop_connection()

    def clean_up(self):
        self.stop()
