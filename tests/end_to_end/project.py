"""A user's folder, and trawl run in it as they would run it."""

import contextlib
import json
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = Path(os.environ.get("TRAWL_TEST_PROGRAMS", ROOT / "build/bin"))
# Where the test cluster has a Slurm of its own, its commands come before this machine's.
SLURM_PATH = [str(Path(folder, "slurm/bin")) for folder in [os.environ.get("TRAWL_TEST_SLURM")] if folder]
SYSTEM_PATH = ":".join([*SLURM_PATH, "/usr/bin", "/bin"])
os.environ["PATH"] = ":".join([*SLURM_PATH, os.environ["PATH"]])
COMMAND = [sys.executable, "-S", "workload.py"]

THREE_STAGES = [
    {"name": "data", "mode": "noop", "sweep": {"num_workers": [1, 2, 4, 8]}},
    {"name": "gpus", "gpus": ["cpu", "rtx8000", "a100l"]},
    {"name": "tune", "gpus": "recommended", "sweep": {"batch_size": [64, 128, 256]}},
]


def wait_until(condition, patience=120):
    deadline = time.monotonic() + patience
    while not (result := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.05)
    return result


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rsplit(") ", 1)[1][0] != "Z"
    except OSError:
        return False


def acts(*names):
    """One stage with a trial for each way to behave."""
    return [{"name": "only", "sweep": {"act": list(names)}}]


class Project:
    def __init__(self, folder):
        self.folder = folder
        self.store = folder / ".trawl"
        self.program = PROGRAMS / "trawl"
        self.scratch = folder.parent / "tmp"
        folder.mkdir()
        self.scratch.mkdir()
        shutil.copy(Path(__file__).with_name("workload.py"), folder)
        self.environment = {k: v for k, v in os.environ.items() if not k.startswith(("TRAWL_", "SLURM_"))}
        self.environment |= {"TMPDIR": str(self.scratch), "XDG_CONFIG_HOME": str(folder / "config")}

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content, indent=1))
        return path

    def sweep(self, stages, site=None, **keys):
        """Writes sweep.yaml, for this machine unless a site is given."""
        clusters = [self.write("site.yaml", site).name if site else "local"]
        # Most tests count runs, so the leaders are measured again only where a test asks for it.
        usual = {"clusters": clusters, "workload": {"command": COMMAND}, "stages": stages, "remeasure": 0}
        sweep = usual | keys
        # The tests' programs leave notes of what they saw.
        if isinstance(sweep["workload"], dict) and "command" in sweep["workload"]:
            sweep["workload"] = {"reporter": {"writable": ["."]}} | sweep["workload"]
        self.write("sweep.yaml", sweep)

    def shadow(self, program, script):
        """Puts a script first on the PATH, for a fault that the real program will not give on demand."""
        path = self.environment["PATH"]
        shadow = self.write(
            f"shadows/{program}/{program}",
            f"#!/bin/bash\nreal={shutil.which(program, path=path)}\n{script}\n",
        )
        shadow.chmod(0o755)
        self.environment["PATH"] = f"{shadow.parent}:{path}"

    def fake_nvidia(self, libraries=("libnvidia-ml.so.1", "libcuda.so.1")):
        self.fake_driver("nvidia", libraries)

    def fake_driver(self, maker, libraries):
        """Gives trawl the driver of fake_MAKER.cpp, under those names."""
        for name in libraries:
            (self.scratch / name).symlink_to(PROGRAMS / f"libfake_{maker}.so")
        self.environment["LD_LIBRARY_PATH"] = str(self.scratch)

    def start(self, *arguments):
        return subprocess.Popen(
            [self.program, *map(str, arguments)],
            cwd=self.folder,
            env=self.environment,
            text=True,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            # A test run in the background of a shell ignores Ctrl-C, and would pass that on.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )

    def trawl(self, *arguments, status=0):
        process = self.start(*arguments)
        try:
            output, errors = process.communicate(timeout=400)
        finally:
            process.kill()
        assert process.returncode == status, output + errors
        return subprocess.CompletedProcess(arguments, status, output, errors)

    def json(self, *arguments, status=0):
        return json.loads(self.trawl(*arguments, "--json", status=status).stdout)

    def rows(self):
        return self.json("export")

    def states(self):
        return [row["state"] for row in self.rows()]

    def jobs(self):
        return [job for cluster in self.json("status")["clusters"] for job in cluster["jobs"]]

    def query(self, sql):
        with contextlib.closing(sqlite3.connect(self.store / "trawl.db")) as database:
            return database.execute(sql).fetchall()

    def runs(self):
        path = self.folder / "runs.jsonl"
        return [json.loads(line) for line in path.read_text().split("\n")[:-1]] if path.exists() else []

    def assert_each_trial_ran_once(self):
        assert sorted(run["trial"] for run in self.runs()) == sorted(row["trial_id"] for row in self.rows())

    def wait_at_gate(self):
        """Until a trial that acts "gate" is running."""
        return wait_until(lambda: [run for run in self.runs() if run["params"].get("act") == "gate"])[-1]

    def open_gate(self):
        self.write("gate", "")

    def wait_for_the_end(self):
        wait_until(lambda: self.json("status")["state"] != "running")

    def kill_controller(self):
        pid = self.json("status")["controller"]["pid"]
        os.kill(pid, signal.SIGKILL)
        wait_until(lambda: not is_alive(pid))

    def clean_up(self):
        for spec in self.store.glob("sweeps/*/sweep.json"):
            self.start("cancel", spec.parent.name).communicate()
