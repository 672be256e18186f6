"""A loader in a process of its own, whose CPU time and memory are measured from outside."""

import json
import subprocess
import time
from pathlib import Path
from typing import Any


def memory_of(pids: list[int]) -> int:
    """Bytes of private and shared memory, each page counted once. Code and cached files are left out."""
    private = 0
    shared = {}
    for pid in pids:
        for line in Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines():
            if line.startswith("Pss_Anon:"):
                private += int(line.split()[1]) * 1024
        # DataLoader's waiting batches are open files that nobody has mapped.
        for descriptor in Path(f"/proc/{pid}/fd").iterdir():
            if descriptor.exists() and str(descriptor.readlink()).startswith("/dev/shm/"):
                shared[descriptor.stat().st_ino] = descriptor.stat().st_blocks * 512
    return private + sum(shared.values())


def stat_fields(path: Path) -> list[str]:
    """Those after the name: the state, the parent and so on. Empty if the process has ended."""
    try:
        return path.read_text().rpartition(")")[2].split()
    except OSError:
        return []


class Contender:
    def __init__(self, command: list[str], request: dict[str, Any]) -> None:
        self.batch_size = request["batch_size"]
        self.process = subprocess.Popen(
            [*command, json.dumps(request)], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        self.greeting = self.answer()
        parent = str(self.process.pid)
        children = [p for p in Path("/proc").glob("[0-9]*") if stat_fields(p / "stat")[1:2] == [parent]]
        self.pids = [self.process.pid, *(int(child.name) for child in children)]
        self.wait_until_idle()

    def __enter__(self) -> "Contender":
        return self

    def __exit__(self, *_: object) -> None:
        assert self.process.stdin
        self.process.stdin.close()
        self.process.wait()

    def answer(self) -> dict[str, Any]:
        assert self.process.stdout
        line = self.process.stdout.readline()
        if not line:
            raise SystemExit(f"{self.process.args!r} ended early")
        return dict(json.loads(line))

    def wait_until_idle(self) -> None:
        """Returns once every thread sleeps, which is when the prefetch queue is full again."""
        idle_looks = 0
        while idle_looks < 3:
            time.sleep(0.005)
            threads = [stat for pid in self.pids for stat in Path(f"/proc/{pid}/task").glob("*/stat")]
            busy = any(stat_fields(stat)[:1] in (["R"], ["D"]) for stat in threads)
            idle_looks = 0 if busy else idle_looks + 1

    def cpu_seconds(self) -> float:
        # Linux names another process's CPU clock this way; Python lacks clock_getcpuclockid.
        return sum(time.clock_gettime((~pid << 3) | 2) for pid in self.pids)

    def load(self, images: int) -> dict[str, Any]:
        """Goes from a full queue to a full queue, so the CPU time is that of exactly the batches taken."""
        assert self.process.stdin
        batches = max(1, images // self.batch_size)
        before = self.cpu_seconds()
        print(batches, file=self.process.stdin, flush=True)
        result = self.answer()
        self.wait_until_idle()
        cpu_seconds = result.get("cpu_seconds", self.cpu_seconds() - before)
        return {**result, "per_cpu_second": batches * self.batch_size / cpu_seconds}

    def memory(self) -> int:
        return memory_of(self.pids)
