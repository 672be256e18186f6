"""Data on the node's own disk, and trials that share a larger allocation."""

import io
import os
import tarfile
import zipfile

import pytest
from builds import needs_worker
from project import COMMAND


def tar_of(members, mode="w"):
    """A member is its bytes, or the type and target of a link."""
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode=mode) as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            if isinstance(content, bytes):
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
            else:
                member.type, member.linkname = content[0], str(content[1])
                archive.addfile(member)
    return data.getvalue()


def test_storage_can_be_swept_and_the_copy_is_made_once_and_removed(project):
    project.write("data/class/sample", "x")
    prepare = ["sh", "-c", 'echo >> prepared; touch "$0/made"', "{{data_dir}}"]
    workload = {"command": [*COMMAND, "{{data_dir}}"], "stage_in": "data", "prepare": prepare}
    project.sweep([{"sweep": {"storage": ["shared", "local"]}, "repeats": 2}], workload=workload)
    project.trawl("run", "sweep.yaml")
    shared, local, _, again = project.runs()
    assert (shared["arguments"], shared["data"]) == ([str(project.folder / "data")], ["class/sample"])
    assert local["data"] == ["class/sample", "made"]
    assert local["arguments"] == again["arguments"] and local["arguments"][0].startswith(str(project.scratch))
    assert not os.path.exists(local["arguments"][0])
    assert (project.folder / "prepared").read_text() == "\n"
    assert project.jobs()[0]["staging_s"] > 0


def test_archives_are_unpacked_imagenets_nested_tars_included(project):
    classes = {f"{name}.tar": tar_of({f"{name}_1.JPEG": b"x"}) for name in ["n01", "n02"]}
    (project.folder / "train.tar").write_bytes(tar_of(classes))
    (project.folder / "kit.tar.gz").write_bytes(tar_of({"n01/more": b"x"}, "w:gz"))
    with zipfile.ZipFile(project.folder / "labels.zip", "w") as archive:
        archive.writestr("labels", "x")
    project.sweep([{}], workload={"command": COMMAND, "stage_in": ["train.tar", "kit.tar.gz", "labels.zip"]})
    project.trawl("run", "sweep.yaml")
    assert project.runs()[0]["data"] == ["labels", "n01/more", "n01/n01_1.JPEG", "n02/n02_1.JPEG"]


@pytest.mark.parametrize(
    "content", [b"not an archive" * 100, tar_of({"../../escaped": b"x"})], ids=["damaged", "escaping"]
)
def test_a_bad_archive_fails_the_trials_that_need_it_with_the_cause(project, content):
    (project.folder / "data.tar").write_bytes(content)
    project.sweep([{"repeats": 2}], workload={"command": COMMAND, "stage_in": "data.tar"})
    assert "could not be staged: tar" in project.trawl("run", "sweep.yaml", status=1).stderr
    assert not project.runs() and not list(project.folder.parent.rglob("escaped"))


def zip_of(members):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for name, content in members.items():
            member = zipfile.ZipInfo(name)
            member.external_attr = (0o100644 if isinstance(content, bytes) else 0o120777) << 16
            archive.writestr(member, content if isinstance(content, bytes) else str(content[1]))
    return data.getvalue()


def stray_archives(outside):
    """Lists of sources, each of which names a place outside the folder that it is unpacked in."""
    to_folder, to_file = (tarfile.SYMTYPE, outside), (tarfile.SYMTYPE, outside / "kept")
    for pack, suffix in ((tar_of, "tar"), (zip_of, "zip")):
        yield {f"a.{suffix}": pack({f"{outside}/kept": b"x"})}
        yield {f"a.{suffix}": pack({f"../../{outside.name}/kept": b"x"})}
        yield {f"a.{suffix}": pack({"link": to_folder, "link/kept": b"x"})}
        yield {f"a.{suffix}": pack({"link": to_folder}), f"b.{suffix}": pack({"link/kept": b"x"})}
        yield {f"a.{suffix}": pack({"kept": to_file}), "folder/kept": b"x"}
    yield {"a.tar": tar_of({"kept": (tarfile.LNKTYPE, outside / "kept")}), "folder/kept": b"x"}
    yield {"a.tar": tar_of({"link": to_folder, "link.tar": tar_of({"kept": b"x"})})}
    yield {"a.tar": tar_of({"...tar": tar_of({f"{outside.name}/kept": b"x"})})}


@pytest.mark.parametrize("case", range(13))
def test_an_archive_writes_nothing_outside_its_folder(project, case):
    outside = project.scratch / "outside"
    outside.mkdir()
    (outside / "kept").write_text("as it was")
    sources = list(stray_archives(outside))[case]
    for name, content in sources.items():
        project.write(name, "").write_bytes(content)
    project.sweep([{}], workload={"command": COMMAND, "stage_in": [name.split("/")[0] for name in sources]})
    project.start("run", "sweep.yaml").communicate()
    (row,) = project.rows()
    assert row["state"] == "done" or "could not be staged" in row["cause"]
    assert {path.name: path.read_text() for path in outside.iterdir()} == {"kept": "as it was"}


@needs_worker
def test_the_built_in_worker_reads_the_staged_copy(project):
    source = os.environ.get("TRAWL_TEST_FASHION_MNIST") or pytest.skip("TRAWL_TEST_FASHION_MNIST is not set")
    workload = {"model": "mlp", "dataset": {"kind": "idx"}, "stage_in": source}
    stage = {"mode": "noop", "sweep": {"storage": ["shared", "local"]}}
    project.sweep([stage], workload=workload, measure={"max_time": "0.2s"})
    project.trawl("run", "sweep.yaml")
    assert [(row["params"]["storage"], row["state"]) for row in project.rows()] == [
        ("shared", "done"),
        ("local", "done"),
    ]


def test_smaller_shapes_are_confined_inside_one_allocation(project, slurm):
    site = slurm.site(gpus={"rtx8000": {"count": 4}}, cpu_on="rtx8000")
    project.sweep([{"gpus": ["cpu", "rtx8000"], "resources": {"cpus": [1, 2]}}], site)
    project.trawl("run", "sweep.yaml")
    (job,) = project.jobs()
    assert "gres/gpu:rtx8000=4" in slurm.accounting(job["job_id"], "AllocTRES")[0][0]
    seen = [(run["cpus"] == 1, run["environment"]["CUDA_VISIBLE_DEVICES"]) for run in project.runs()]
    assert seen == [(True, ""), (False, ""), (True, "0"), (False, "0")]


def test_staging_that_a_used_job_has_no_time_for_is_done_in_a_fresh_one(project):
    project.write("data/sample", "x")
    workload = {"command": COMMAND, "stage_in": "data", "prepare": ["sleep", "6"]}
    stages = [{"params": {"storage": "shared", "sleep": 3}}, {}]
    project.sweep(stages, workload=workload, resources={"time": "9.5s"})
    project.trawl("run", "sweep.yaml")
    assert project.states() == ["done", "done"]
