"""What a release promised, kept in tests/releases/VERSION: its users' files, its store, and what it printed.

To record a release, write the files of its `project` folder, start a test cluster, and run, with Pillow,

    python3 tests/end_to_end/releases.py CLUSTER_FOLDER
"""

import contextlib
import json
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from pathlib import Path

from manual import help_of
from project import PROGRAMS, ROOT, SYSTEM_PATH, Project, is_alive, wait_until

RELEASES = ROOT / "tests/releases"
# The kept programs are large, and the copies of code belong to one installation of Python.
LEFT_OUT = shutil.ignore_patterns("programs", "trawl", "code", ".gitignore", "__pycache__")
SWEEPS = ["staged", "ranks", "python"]
VIEWS = ["results", "measurements", "telemetry", "gpu_telemetry", "operators", "ranks", "collectives"]
VIEWS += ["winners", "waits"]

# Stored results must come back with their values.
FACTS = [[command, sweep] for sweep in [*SWEEPS, "theirs"] for command in ("export", "best")] + [["waits"]]
# Judgements may improve, so these need only keep their fields.
JUDGEMENTS = [["status", "staged"], ["advise", "staged"], ["advise", "ranks"], ["history"], ["list"]]
JUDGEMENTS += [["compare", "staged", "theirs"], ["plan", "staged.yaml"]]


def copy_project(release, project):
    shutil.copytree(release / "project", project.folder, dirs_exist_ok=True)
    project.environment["PATH"] = SYSTEM_PATH
    # Planning asks no scheduler.
    project.write("cluster.yaml", "scheduler: slurm\n")


def read_views(project):
    with contextlib.closing(sqlite3.connect(project.store / "trawl.db")) as database:
        database.row_factory = sqlite3.Row
        return {view: [dict(row) for row in database.execute(f"SELECT * FROM {view}")] for view in VIEWS}


def schema_keys(schema):
    """The names of the keys that it allows, at any depth."""
    if not isinstance(schema, dict | list):
        return set()
    parts = schema.values() if isinstance(schema, dict) else schema
    own = schema.get("properties", {}) if isinstance(schema, dict) else {}
    return set(own).union(*map(schema_keys, parts))


def interface_of(project):
    names = {f"trawl {command}": flags for command, flags in help_of(project).items()}
    for kind in ("sweep", "site"):
        names[f"{kind} keys"] = schema_keys(json.loads(project.trawl("schema", kind).stdout))
    return {owner: sorted(its) for owner, its in names.items()}


def fill_store(project, cluster):
    project.write("cluster.yaml", {"extends": str(cluster / "alpha.yaml")})
    project.trawl("run", "staged.yaml", "--set=name=theirs", "--set=remeasure=3", "--store=theirs")
    project.trawl("import", "theirs")
    for sweep in SWEEPS:
        project.trawl("run", f"{sweep}.yaml")
    project.trawl("waits", "--import", "--cluster", "lab.yaml")


def leave_unfinished(project, target):
    """A sweep whose first stage has been measured, and whose controller never came back."""
    project.write("by-hand.yaml", {"scheduler": "local", "controller": "none"})
    stages = [
        {"name": "data", "mode": "noop", "sweep": {"num_workers": [1, 4]}},
        {"name": "tune", "sweep": {"batch_size": [64, 128]}},
    ]
    workload = {"command": ["python3", "events.py", "--workers={{num_workers}}"]}
    sweep = {
        "clusters": ["by-hand.yaml"],
        "workload": workload,
        "params": {"batch_size": 64, "precision": "bf16"},
    }
    project.write("unfinished.yaml", sweep | {"stages": stages})
    project.trawl("submit", "unfinished.yaml", "--store=unfinished")
    (process,) = project.folder.glob("unfinished/**/process.json")
    wait_until(lambda: not is_alive(json.loads(process.read_text())["pid"]))
    shutil.copytree(project.folder / "unfinished", target, ignore=LEFT_OUT)


def pack_images(target):
    """Two classes of one 8 by 8 picture each."""
    from PIL import Image

    with tempfile.TemporaryDirectory() as images:
        for colour in ("red", "blue"):
            Path(images, colour).mkdir()
            Image.new("RGB", (8, 8), colour).save(Path(images, colour, "0.png"))
        subprocess.run([PROGRAMS / "trawl-worker", "pack", images, target], check=True)


def record(project, cluster):
    release = RELEASES / project.trawl("--version").stdout.split()[1]
    copy_project(release, project)
    fill_store(project, cluster)
    (release / "printed").mkdir()
    printed = {"-".join(command): project.json(*command) for command in FACTS + JUDGEMENTS}
    for name, content in (
        printed | {"views": read_views(project), "interface": interface_of(project)}
    ).items():
        (release / f"printed/{name}.json").write_text(json.dumps(content) + "\n")
    shutil.copytree(project.store, release / "store", ignore=LEFT_OUT)
    leave_unfinished(project, release / "unfinished")
    pack_images(release / "images.pack")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="trawl-release-") as scratch:
        recording = Project(Path(scratch, "project"))
        # What is stored must not describe the person who records it.
        recording.environment = {"TMPDIR": str(recording.scratch)}
        record(recording, Path(sys.argv[1]).absolute())
