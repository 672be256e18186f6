"""The real Slurm that deploy/test-cluster starts."""

import os
import subprocess
from pathlib import Path

import pytest
from project import ROOT, wait_until


class Slurm:
    @staticmethod
    def find():
        folder = os.environ.get("TRAWL_TEST_SLURM")
        if folder:
            return Slurm(Path(folder))
        if os.environ.get("CI"):
            pytest.fail("CI must run the Slurm tests")
        return pytest.skip("NO SLURM: set TRAWL_TEST_SLURM to the folder of deploy/test-cluster")

    def __init__(self, folder):
        self.folder = folder
        self.own_jobs = []
        self.stopped = False

    def site(self, cluster="alpha", **keys):
        return {"extends": str(self.folder / f"{cluster}.yaml"), "ask_queue": False} | keys

    def require_limits(self):
        if "task/cgroup" not in (self.folder / "alpha/slurm.conf").read_text():
            pytest.skip("this needs root, and version 1 of cgroups")

    def ask(self, *command):
        environment = os.environ | {
            "SLURM_CONF": str(self.folder / "alpha/slurm.conf"),
            "SLURM_TIME_FORMAT": "%s",
        }
        return subprocess.run(command, env=environment, check=True, text=True, capture_output=True).stdout

    def occupy(self, *options):
        """Submits a job that is not trawl's, and waits until it runs."""
        job = self.ask("sbatch", "--parsable", "--output=/dev/null", *options, "--wrap=sleep 300").strip()
        self.own_jobs.append(job)
        wait_until(lambda: self.state(job) == "RUNNING")
        return job

    def state(self, job):
        return self.ask("squeue", "--noheader", "--states=all", "--format=%T", f"--jobs={job}").strip()

    def accounting(self, job, *fields):
        """A row for each attempt, once the last has ended."""

        def rows():
            listed = self.ask(
                "sacct", "-nPXD", f"--jobs={job}", "--format=" + ",".join(["State", "JobName", *fields])
            )
            table = [line.split("|") for line in listed.splitlines()]
            complete = table and table[-1][0] == "COMPLETED" and table[-1][1] != "allocation"
            return complete and [row[2:] for row in table]

        return wait_until(rows)

    def queued_jobs_of(self, project):
        prefix = f"trawl-{project.json('status')['id']}"
        return [
            name
            for name in self.ask("squeue", "--noheader", "--format=%j").split()
            if name.startswith(prefix)
        ]

    def stop(self, daemon):
        self.stopped = True
        subprocess.run([ROOT / "deploy/test-cluster", "stop", self.folder, daemon], check=True)

    def restart(self):
        subprocess.run([ROOT / "deploy/test-cluster", "up", self.folder], check=True, capture_output=True)
        self.stopped = False

    def clean_up(self):
        if self.stopped:
            self.restart()
        if self.own_jobs:
            self.ask("scancel", *self.own_jobs)
