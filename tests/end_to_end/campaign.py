"""A seeded fault campaign: sweeps over the real Slurm and a real sshd, with things broken at random moments.

    TRAWL_TEST_SLURM=DIR python3 tests/end_to_end/campaign.py --faults 500 --seed 1

The store is treated as one with no working locks throughout, and is read all the while. Filling the disk needs
root, for a small tmpfs. The seed fixes the faults' order; what they hit depends on timing.
"""

import argparse
import collections
import contextlib
import json
import os
import random
import signal
import sqlite3
import subprocess
import tempfile
import threading
import time
from pathlib import Path

import pytest
from project import PROGRAMS, Project, is_alive, wait_until
from slurm import Slurm
from sshd import Sshd


class Round:
    """One sweep. A fault method returns whether it found something to hit."""

    def __init__(self, project, slurm, sshd, chance, trials):
        self.project, self.slurm, self.sshd, self.chance = project, slurm, sshd, chance
        self.cancelled_jobs = set()
        self.stalled = []
        self.read_errors = []
        self.reading = True
        project.environment["TRAWL_SHARED_STORE"] = "1"
        project.store.mkdir()
        # The store keeps copies of the programs, which sanitizers make large.
        size = (48 << 20) + sum((PROGRAMS / name).stat().st_size for name in ("trawl", "trawl-runner"))
        mount = ["mount", "-t", "tmpfs", "-o", f"size={size}", "tmpfs", project.store]
        self.has_small_disk = subprocess.run(mount, capture_output=True).returncode == 0

        project.write("near.yaml", slurm.site(partition="long"))
        project.write("far.yaml", slurm.site("beta") | sshd.site())
        stages = [
            {"name": f"s{i}", "gpus": ["cpu", "a100l", "v100"], "sweep": {"x": {"from": 1, "to": trials}}}
            for i in range(3)
        ]
        project.sweep(
            stages,
            clusters=["near.yaml", {"site": "far.yaml", "copy": ["workload.py"]}],
            params={"sleep": 0.4},
            retries={"node_failure": 100, "job_failure": 100, "walltime": 100},
        )
        self.id = project.json("submit", "sweep.yaml")["id"]
        self.folder = project.store / "sweeps" / self.id
        self.far_folder = sshd.workdir / ".trawl/sweeps" / self.id
        self.reader = threading.Thread(target=self.read_all_the_while)
        self.reader.start()

    def read_all_the_while(self):
        """As pandas would, on a file system whose locks do nothing."""
        while self.reading:
            try:
                with contextlib.closing(
                    sqlite3.connect((self.project.store / "trawl.db").as_uri() + "?nolock=1", uri=True)
                ) as database:
                    assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
                    database.execute("SELECT * FROM results").fetchall()
            except (sqlite3.Error, AssertionError) as error:
                self.read_errors.append(error)
            time.sleep(0.2)

    def is_running(self):
        return self.project.json("status")["state"] == "running"

    def controller(self, folder):
        """The pid and lease of the live controller, if there is one."""
        for lease in sorted(folder.glob("leases/[0-9]*"), key=lambda path: -int(path.name))[:1]:
            with contextlib.suppress(FileNotFoundError):
                pid = json.loads(lease.read_text())["pid"]
                if is_alive(pid) and pid not in self.stalled:
                    return pid, lease
        return None, None

    def kill(self, folder):
        pid, _ = self.controller(folder)
        if pid:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
            wait_until(lambda: not is_alive(pid))
        return bool(pid)

    def start_two_controllers(self):
        for rival in [self.project.start("resume", "--detach") for _ in range(2)]:
            rival.communicate()

    def some_job(self, *options):
        listed = self.slurm.ask(
            "squeue", "--noheader", "--states=RUNNING", "--format=%i %j %b", *options
        ).splitlines()
        jobs = [line.split() for line in listed if self.id in line]
        return self.chance.choice(jobs) if jobs else None

    def tell_slurm(self, *command):
        with contextlib.suppress(subprocess.CalledProcessError):  # The job has just ended.
            self.slurm.ask(*command)
            return True
        return False

    def controller_killed(self):
        hit = self.kill(self.folder)
        self.start_two_controllers()
        return hit

    def far_controller_killed(self):
        return self.kill(self.far_folder)

    def controller_stopped(self):
        pid, lease = self.controller(self.folder)
        if not pid:
            return False
        with contextlib.suppress(ProcessLookupError, FileNotFoundError):
            os.kill(pid, signal.SIGSTOP)
            self.stalled.append(pid)
            os.utime(lease, (1, 1))
            self.start_two_controllers()
            time.sleep(self.chance.uniform(0, 0.5))
            os.kill(pid, signal.SIGCONT)
        return True

    def journals_cut(self):
        """As a crash leaves them: half a record at the end of its own, and any part of a copy."""
        if not self.kill(self.folder):
            return False
        own = max(
            self.folder.glob("clusters/alpha/journals/controller-*.journal"),
            key=lambda path: int(path.stem.split("-")[1]),
        )
        record = b'00000000 {"type":"cluster_finished","state":"done"}'
        with open(own, "ab") as journal:
            journal.write(record[: self.chance.randrange(len(record))])
        for copy in self.folder.glob("clusters/far/journals/*.journal"):
            if self.chance.random() < 0.3 and self.far_is_running():
                os.truncate(copy, self.chance.randint(0, copy.stat().st_size))
        self.start_two_controllers()
        return True

    def far_is_running(self):
        return not any(
            b"cluster_finished" in path.read_bytes()
            for path in self.far_folder.glob("clusters/far/journals/controller-*.journal")
        )

    def job_preempted(self):
        if not self.some_job("--nodelist=node2"):
            return False
        self.slurm.ask(
            "sbatch", "--partition=main", "--gres=gpu:a100l:1", "--output=/dev/null", "--wrap=true"
        )
        return True

    def job_requeued(self):
        job = self.some_job()
        return job and self.tell_slurm("scontrol", "requeue", job[0])

    def job_timed_out(self):
        job = self.some_job()
        return job and self.tell_slurm("scontrol", "update", f"JobId={job[0]}", "EndTime=now+1")

    def job_cancelled(self):
        job = self.some_job("--nodelist=node3")
        if not job or "v100" not in job[2]:
            return False
        self.cancelled_jobs.add(job[0])
        return self.tell_slurm("scancel", job[0])

    def slurmctld_restarted(self):
        self.slurm.stop("alpha-slurmctld")
        self.slurm.restart()
        return True

    def ssh_dropped(self):
        self.sshd.stop()
        time.sleep(self.chance.uniform(0, 0.5))
        self.sshd.restore()
        return True

    def disk_full(self):
        if not self.has_small_disk:
            return False
        filler = self.project.store / "filler"
        with contextlib.suppress(OSError), open(filler, "wb", buffering=0) as file:
            while True:
                file.write(bytes(1 << 20))
        time.sleep(self.chance.uniform(0.2, 1.5))
        filler.unlink()
        return True

    def verify(self):
        """Returns the outcomes of its jobs."""
        self.project.trawl("resume")
        rows = self.project.rows()
        journals = [
            *self.folder.glob("clusters/alpha/journals/trawl-*"),
            *self.far_folder.glob("clusters/far/journals/trawl-*"),
        ]
        records = [json.loads(line[9:]) for path in journals for line in path.read_text().split("\n")[:-1]]
        results = collections.Counter(
            record["trial"] for record in records if record["type"] == "trial_ended"
        )
        assert max(results.values()) == 1, "a result was recorded twice"
        assert {row["trial_id"] for row in rows if row["state"] == "done"} == set(results), (
            "a result was lost"
        )
        for row in rows:
            if row["state"] == "done":
                assert row["samples_per_s"] == pytest.approx(
                    {"cpu": 10, "a100l": 800, "v100": 400}[row["gpu"]]
                )
            else:
                assert (row["state"], row["job_id"] in self.cancelled_jobs) == ("cancelled", True), row
        assert self.id not in self.slurm.ask("squeue", "--clusters=alpha,beta", "--format=%j"), (
            "a job was orphaned"
        )
        assert self.project.query("PRAGMA integrity_check") == [("ok",)]
        assert not self.read_errors
        self.project.trawl("rebuild")
        assert self.project.rows() == rows
        wait_until(lambda: not any(map(is_alive, self.stalled)))
        return [job["state"] for job in self.project.jobs()], len(rows)

    def clean_up(self):
        self.reading = False
        self.reader.join()
        self.project.clean_up()
        if self.has_small_disk:
            subprocess.run(["umount", "--lazy", self.project.store], check=True)


WEIGHTS = {
    Round.controller_killed: 20,
    Round.far_controller_killed: 10,
    Round.controller_stopped: 15,
    Round.journals_cut: 15,
    Round.ssh_dropped: 10,
    Round.disk_full: 10,
    Round.job_preempted: 4,
    Round.job_requeued: 3,
    Round.job_timed_out: 6,
    Round.job_cancelled: 2,
    Round.slurmctld_restarted: 2,
}


def run_campaign(slurm, folder, faults, seed, trials=25):
    chance = random.Random(seed)
    tally = collections.Counter()
    done = collections.Counter()
    # Every kind comes once before chance takes over.
    first = list(WEIGHTS)
    while done.total() < faults:
        tally["sweeps"] += 1
        (folder / str(tally["sweeps"])).mkdir()
        project = Project(folder / str(tally["sweeps"]) / "work")
        with contextlib.ExitStack() as stack:
            stack.callback(slurm.clean_up)
            sshd = Sshd(project)
            stack.callback(sshd.clean_up)
            sweep = Round(project, slurm, sshd, chance, trials)
            stack.callback(sweep.clean_up)
            while done.total() < faults and sweep.is_running():
                time.sleep(chance.uniform(0, 0.6))
                fault = first.pop(0) if first else chance.choices(list(WEIGHTS), list(WEIGHTS.values()))[0]
                done[fault.__name__] += bool(fault(sweep))
            outcomes, count = sweep.verify()
        tally.update(f"jobs {outcome}" for outcome in outcomes)
        tally["trials"] += count
    return done, tally


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--faults", type=int, default=500)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    for counts in run_campaign(
        Slurm.find(), Path(tempfile.mkdtemp(prefix="trawl-campaign-")), arguments.faults, arguments.seed
    ):
        print(json.dumps(dict(sorted(counts.items())), indent=1))
