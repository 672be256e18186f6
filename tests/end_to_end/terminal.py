"""A program on a pseudo-terminal."""

import contextlib
import fcntl
import os
import pty
import struct
import subprocess
import termios

from project import wait_until


class Terminal:
    def __init__(self, project, command, columns=0, **variables):
        self.screen, device = pty.openpty()
        if columns:
            fcntl.ioctl(device, termios.TIOCSWINSZ, struct.pack("4H", 50, columns, 0, 0))
        self.process = subprocess.Popen(
            command,
            cwd=project.folder,
            env=project.environment | {"TERM": "xterm", "HOME": str(project.scratch)} | variables,
            preexec_fn=lambda: os.setsid() or os.close(os.open(os.ttyname(0), os.O_RDWR)),
            **dict.fromkeys(["stdin", "stdout", "stderr"], device),
        )
        os.close(device)
        os.set_blocking(self.screen, False)
        self.shown = b""

    def read(self):
        with contextlib.suppress(OSError):
            while chunk := os.read(self.screen, 1 << 16):
                self.shown += chunk
        return self.shown.decode(errors="replace")

    def enter(self, line):
        """At the next prompt, since until then the terminal itself would take the keys."""
        wait_until(lambda: "ready>" in self.read())
        self.shown = b""
        os.write(self.screen, line.encode() + b"\n")

    def close(self):
        self.process.kill()
        self.process.wait()
        os.close(self.screen)
