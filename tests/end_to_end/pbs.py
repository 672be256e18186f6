"""The PBS that answers on this machine, or else a stand-in. A real one needs a node with 4 ngpus."""

import contextlib
import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from project import wait_until


class Pbs:
    def __init__(self, project, stand_in=False):
        self.project = project
        self.own_jobs = []
        answers = (
            shutil.which("qstat") and subprocess.run(["qstat", "-B"], capture_output=True).returncode == 0
        )
        self.is_real = answers and not stand_in
        self.home = project.scratch / "pbs"
        if self.is_real:
            return
        (self.home / "bin").mkdir(parents=True)
        for name in ["qsub", "qstat", "qselect", "qdel"]:
            command = shlex.join(
                [sys.executable, "-S", str(Path(__file__).with_name("pbs_stand_in.py")), name]
            )
            (self.home / "bin" / name).write_text(
                f'#!/bin/sh\nPBS_STAND_IN={self.home} exec {command} "$@"\n'
            )
            (self.home / "bin" / name).chmod(0o755)
        project.environment["PATH"] = f"{self.home / 'bin'}:{os.environ['PATH']}"

    def site(self, **keys):
        site = {"name": "pbs", "scheduler": "pbs", "poll_interval": "2s", "settle_time": "3s"}
        return site | {"resources": {"cpus": 2}, "gpus": {"a100l": {}}, "ask_queue": False} | keys

    def ask(self, *command):
        return subprocess.run(
            command, env=self.project.environment | {"TZ": "UTC"}, text=True, capture_output=True
        )

    def submit(self, body, *options):
        script = self.project.scratch / "job.sh"
        script.write_text(f"#!/bin/bash\n#PBS -j oe\n#PBS -o /dev/null\n{body}\n")
        self.own_jobs.append(self.ask("qsub", *options, script).stdout.strip())
        return self.own_jobs[-1]

    def job(self, job_id):
        return json.loads(self.ask("qstat", "-x", "-f", "-F", "json", job_id).stdout)["Jobs"][job_id]

    def wait_for(self, job_id, state):
        wait_until(lambda: self.job(job_id)["job_state"] == state)
        return self.job(job_id)

    def occupy_gpus(self):
        job_id = self.submit("sleep 300", "-l", "select=1:ngpus=4")
        self.wait_for(job_id, "R")
        return job_id

    @contextlib.contextmanager
    def history_off(self):
        if not self.is_real:
            (self.home / "no history").touch()
            yield
            return
        subprocess.run(["qmgr", "-c", "set server job_history_enable=False"], check=True)
        try:
            yield
        finally:
            subprocess.run(["qmgr", "-c", "set server job_history_enable=True"], check=True)

    def clean_up(self):
        for job_id in self.own_jobs:
            self.ask("qdel", job_id)
