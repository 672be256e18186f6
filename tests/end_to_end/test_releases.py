"""What users wrote for a release, and stored with it, works today. Never change a release's files to pass."""

import json
import shutil
import socket
from pathlib import Path

import pytest
from builds import needs_worker
from project import PROGRAMS
from releases import FACTS, JUDGEMENTS, RELEASES, copy_project, interface_of, read_views


@pytest.fixture(params=sorted(RELEASES.iterdir()), ids=lambda folder: folder.name)
def release(request, project):
    copy_project(request.param, project)
    return request.param


def printed(release, *command):
    return json.loads((release / f"printed/{'-'.join(command)}.json").read_text())


def cut_to(old, new):
    """`new` without the fields that it has gained since."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: cut_to(old[key], new[key]) for key in old.keys() & new.keys()}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [cut_to(*pair) for pair in zip(old, new, strict=True)]
    return new


def fields(value, path=""):
    """Each place that holds something, with its kind."""
    if isinstance(value, dict):
        return {field for key, part in value.items() for field in fields(part, f"{path}.{key}")}
    if isinstance(value, list):
        return {field for part in value for field in fields(part, f"{path}[]")}
    return set() if value is None else {(path, "number" if type(value) in (int, float) else type(value))}


@pytest.mark.parametrize("opened", ["as it is", "on a shared file system", "from its journals", "imported"])
def test_its_store_opens_whole(project, release, opened):
    if opened == "imported":
        project.trawl("import", release / "store")
        for command in [command for command in FACTS if command[0] == "export"]:
            old = [row | {"imported_from": str(release / "store")} for row in printed(release, *command)]
            assert cut_to(old, project.json(*command)) == old
        return
    shutil.copytree(release / "store", project.store)
    if opened == "from its journals":
        project.trawl("rebuild")
    if opened == "on a shared file system":
        project.environment["TRAWL_SHARED_STORE"] = "1"

    for command in FACTS:
        old = printed(release, *command)
        assert old and cut_to(old, project.json(*command)) == old
    for command in JUDGEMENTS:
        # A time limit is advised only for a job whose size is known.
        sized = ["--samples=1e6"] if command[0] == "advise" else []
        today = fields(project.json(*command)) | fields(project.json(*command, *sized))
        assert fields(printed(release, *command)) - today == set()
    views = read_views(project)
    for view, old in printed(release, "views").items():
        new = [{column: row[column] for column in old[0]} for row in views[view]] if old else []
        assert sorted(new, key=str) == sorted(old, key=str)
    assert "there is no such precision" in project.trawl("logs", "staged", "--failed").stdout
    project.trawl("report", "staged", "-o", "report.html")
    project.trawl("run", "python.yaml")


def test_its_commands_flags_and_keys_are_all_there(project, release):
    today = interface_of(project)
    for owner, names in printed(release, "interface").items():
        assert set(names) <= set(today[owner]), owner


def test_its_sweeps_and_programs_give_the_same_results(project, release, slurm):
    project.write("cluster.yaml", slurm.site())

    def outcomes(rows):
        keys = ("stage", "gpu", "params", "env", "state")
        return [[row[key] for key in keys] + [row["resources"]["nodes"]] for row in rows]

    for sweep in ("staged", "ranks", "python"):
        project.trawl("run", f"{sweep}.yaml")
        old, new = printed(release, "export", sweep), project.rows()
        assert outcomes(new) == outcomes(old)
        if sweep != "python":
            assert [row["samples_per_s"] for row in new] == pytest.approx(
                [row["samples_per_s"] for row in old]
            )


def test_a_sweep_that_it_left_unfinished_is_carried_on(project, release):
    shutil.copytree(release / "unfinished", project.store)
    (file,) = project.store.glob("sweeps/*/sweep.json")
    sweep = json.loads(file.read_text())
    # It ran in another folder on another host, and its programs are too large to keep here.
    (cluster,) = sweep["clusters"]
    cluster["workload"]["cwd"], cluster["site"]["host"] = str(project.folder), socket.gethostname()
    file.write_text(json.dumps(sweep))
    for kept in map(Path, [sweep["controller"], sweep["runner"]]):
        (project.store / kept.parent).mkdir(parents=True)
        (project.store / kept).symlink_to(PROGRAMS / kept.name)
    for folder in ("leases", "requests"):
        (file.parent / folder).mkdir(exist_ok=True)

    before = [row for row in project.rows() if row["state"] == "done"]
    assert before and project.json("status")["state"] == "running"
    best = project.json("resume")[0]
    assert project.rows()[: len(before)] == before
    assert (best["stage"], best["params"]) == (
        "tune",
        {"batch_size": 64, "num_workers": 4, "precision": "bf16"},
    )


@needs_worker
def test_its_packed_images_load(project, release):
    workload = {"model": "mlp", "dataset": {"kind": "packed", "path": str(release / "images.pack")}}
    project.sweep([{}], workload=workload, params={"image_size": 8}, measure={"max_time": "0.2s"})
    project.trawl("run", "sweep.yaml")
    assert project.rows()[0]["measurements"]["epoch_samples"] == 2


def files_of(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("shared", ["0", "1"])
def test_every_command_refuses_a_newer_store_untouched(project, release, shared):
    shutil.copytree(release / "store", project.store)
    project.environment["TRAWL_SHARED_STORE"] = shared
    project.query("PRAGMA user_version = 999")
    before = files_of(project.store), sorted(project.store.rglob("*"))
    commands = [
        "status",
        "resume",
        "cancel",
        "logs",
        "best",
        "advise",
        "waits",
        "export",
        "report",
        "history",
    ]
    commands += [
        "retry",
        "login",
        "advance",
        "rebuild",
        "submit python.yaml",
        "run python.yaml",
        "profile a1",
    ]
    commands += ["compare staged theirs", "publish --tensorboard events", "share everyone", "build-worker"]
    commands += ["list", "waits --import --cluster lab.yaml"]
    for command in [*map(str.split, commands), ["import", release / "store"]]:
        assert "newer trawl" in project.trawl(*command, status=1).stderr, command
    assert (files_of(project.store), sorted(project.store.rglob("*"))) == before
