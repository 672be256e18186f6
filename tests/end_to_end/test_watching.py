"""`status --watch`, and what `status` says of badly placed ranks."""

import contextlib
import fcntl
import os
import pty
import re
import struct
import subprocess
import termios
import time

from project import acts, wait_until
from tables import exported_row


class Terminal:
    """`status --watch` under a pty, whose output is played onto a screen."""

    def __init__(self, project, rows, columns):
        self.reader, writer = pty.openpty()
        fcntl.ioctl(writer, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))
        self.process = subprocess.Popen(
            [project.program, "status", "--watch"],
            cwd=project.folder,
            env=project.environment | {"TERM": "xterm"},
            stdout=writer,
        )
        os.close(writer)
        os.set_blocking(self.reader, False)
        self.rows = rows
        self.output = b""

    def frames(self):
        with contextlib.suppress(OSError):
            while chunk := os.read(self.reader, 1 << 16):
                self.output += chunk
        frames = self.output.decode(errors="replace").split("\x1b[?7h")
        return frames if self.process.returncode is not None else frames[:-1]

    def lines(self):
        """With what has scrolled off the top, where the cursor cannot go."""
        lines = []
        for frame in self.frames():
            if up := re.search(r"\x1b\[(\d+)A", frame):
                del lines[-min(int(up[1]), self.rows - 1) :]
            lines += re.sub(r"\x1b\[[?\d]*[A-Za-z]|\r", "", frame).splitlines()
        return lines


def test_a_terminal_is_redrawn_in_place_and_a_pipe_gets_plain_text(project):
    project.sweep(acts("fine", "gate"))
    project.trawl("submit", "sweep.yaml")
    project.wait_at_gate()
    wide, small = Terminal(project, 40, 200), Terminal(project, 6, 30)
    pipe = project.start("status", "--watch")
    assert pipe.stdout.readline().startswith("Sweep")
    wait_until(lambda: len(wide.frames()) > 1 and len(small.frames()) > 1)
    assert re.search(r"1/2 +\[#####\.\.\.\.\.\].*\n  Measuring a2 \(cpu act=gate\)", "\n".join(wide.lines()))
    assert len(small.lines()) == 5 and "more lines" in small.lines()[-1]
    assert max(map(len, small.lines()[:-1])) < 30
    gate = project.trawl("compare", "sweep", "sweep", "--fail-below", "5%", status=1)
    assert "has not finished" in gate.stderr

    project.open_gate()
    text = pipe.stdout.read()
    assert (pipe.wait(), wide.process.wait(), small.process.wait()) == (0, 0, 0)
    assert "\x1b" not in text and "1/2" in text and "2/2" in text
    assert wide.lines()[1:] == project.trawl("status").stdout.splitlines()[1:]
    assert "".join(small.lines()).count("Sweep") == 1 and "2/2" in "".join(small.lines())


def test_a_queued_job_shows_why_and_when_the_scheduler_expects_it_to_start(project, slurm):
    blocker = slurm.occupy("--gres=gpu:a100l:1", "--time=30")
    project.sweep([{"gpus": "a100l"}], slurm.site())
    project.trawl("submit", "sweep.yaml")
    (job,) = wait_until(lambda: [job for job in project.jobs() if job["expected_start"] and job["reason"]])
    assert job["expected_start"] == int(slurm.ask("squeue", "--noheader", "--format=%e", f"--jobs={blocker}"))
    clock = time.strftime("%a %H:%M", time.localtime(job["expected_start"]))
    assert re.search(rf"queued .* in \d+m\w* \({clock}\) +.*Resources", project.trawl("status").stdout)


def test_badly_placed_ranks_are_told_in_plain_words(project):
    flags = [[], ["drift", "shared_gpu", "idle_gpu"], ["shared_gpu"], ["gpu_unused"], ["straggler"]]
    rows = [exported_row("s", x, 100, params={"x": x}, flags=listed) for x, listed in enumerate(flags)]
    project.trawl("import", project.write("rows.json", rows))
    (cluster,) = project.json("status", "s")["clusters"]
    assert [(warning["flag"], warning["trials"], warning["trial_id"]) for warning in cluster["warnings"]] == [
        ("idle_gpu", 1, "s-a1"),
        ("shared_gpu", 2, "s-a1"),
        ("straggler", 1, "s-a4"),
    ]
    text = project.trawl("status", "s").stdout
    assert "Warning: in 2 trials of stage only (first a1), two ranks ran on one GPU" in text
    assert "an allocated GPU was left idle" in text and "one rank was slower than the rest" in text
