"""What the tests of job scripts and of warm starts share."""

import json
import sys
import textwrap

from protected import state_of

# 200 samples a second. It notes what it finds, and then leaves files that no other trial may see.
TRAIN = """
import json, os, sys, time
import trawl

places = [".", os.environ.get("SLURM_TMPDIR", ".")]
left = [place for place in places if os.path.exists(f"{place}/left-by-trial")]
reads = {name: open(os.path.expandvars(name)).read() for name in os.environ.get("READS", "").split()}
with open(os.environ["NOTES"] + "/runs", "a") as runs:
    seen = {"arguments": sys.argv[1:], "env": dict(os.environ), "left": left, "reads": reads, "cwd": os.getcwd()}
    runs.write(json.dumps(seen | {"cpus": len(os.sched_getaffinity(0)), "prefix": sys.prefix}) + "\\n")
if int(os.environ.get("RANK", 0)) == 0:
    for name in [*(f"{place}/left-by-trial" for place in places), *reads]:
        with open(os.path.expandvars(name), "a") as file:
            file.write("changed by a trial")
ballast = b"x" * (int(os.environ.get("MEGABYTES", 0)) << 20)
while True:
    time.sleep(0.02)
    if os.environ.get("ACT") == "crash":
        raise RuntimeError("it broke")
    trawl.step(4)
"""
PREPARE = """
import os, sys
open(os.environ["NOTES"] + "/steps", "a").write("prepare\\n")
open(sys.argv[1], "x").write("prepared")
"""
TORCH = """
import sys, time, torch
from torch.utils.data import DataLoader, TensorDataset

model = torch.nn.Linear(4, 1)
if "--ddp" in sys.argv:
    torch.distributed.init_process_group("gloo")
    model = torch.nn.parallel.DistributedDataParallel(model)
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
while True:
    for (batch,) in DataLoader(TensorDataset(torch.randn(4096, 4)), batch_size=8):
        time.sleep(0.02)
        model(batch).square().mean().backward()
        optimizer.step()
"""
BRIEFLY = {"min_time": "0.3s", "max_time": "0.6s"}
TWO_STAGES = [
    {"name": "one", "sweep": {"env.TRIAL": ["a", "b"]}},
    {"name": "two", "sweep": {"env.TRIAL": ["c"]}},
]
ONE_TRIAL = [{"name": "only"}]


class Job:
    """A job script, and the notes that its programs leave in the one folder that is really written."""

    def __init__(self, project, script, arguments=(), stages=TWO_STAGES, site=None, workload=None, **keys):
        self.project = project
        self.notes = project.folder.parent / "notes"
        self.notes.mkdir(exist_ok=True)
        project.write("train.py", TRAIN)
        project.write("prepare.py", PREPARE)
        project.write("job.sh", textwrap.dedent(script).lstrip())
        project.environment |= {"NOTES": str(self.notes), "PYTHON": sys.executable}
        workload = {"script": ["job.sh", *arguments], "reporter": {}} | (workload or {})
        workload["reporter"] = {"writable": [str(self.notes)]} | workload["reporter"]
        project.sweep(stages, site, workload=workload, measure=BRIEFLY, **keys)

    def run(self, status=0):
        """Returns the trials' rows, having checked that no file of the project changed."""
        before = state_of(self.project.folder)
        self.project.trawl("run", "sweep.yaml", status=status)
        assert state_of(self.project.folder) == before
        return self.project.rows()

    def steps(self):
        path = self.notes / "steps"
        return path.read_text().split() if path.exists() else []

    def runs(self):
        return [json.loads(line) for line in (self.notes / "runs").read_text().splitlines()]


def provenance(project, index=0):
    return project.rows()[index]["provenance"]
