"""`trawl-worker pack`, which the probe runs without LibTorch."""

import json
import signal
import subprocess
import tarfile
from pathlib import Path

import numpy as np
from pictures import class_folders, encoded, picture, write_files
from probe import load, program, run


def test_images_that_need_no_shrinking_load_as_from_the_folder(tmp_path: Path) -> None:
    folder = class_folders(tmp_path / "in")
    result = run("pack", folder, tmp_path / "pack")
    assert result.returncode == 0
    assert "6 of 6 images" in result.stderr
    assert "Packed 6 images of 2 classes" in result.stdout and "Preprocessing took" in result.stdout
    params = {"image_size": 50, "access": "random"}
    packed = load("packed", tmp_path / "pack", params, batch_size=30)
    loose = load("image_folder", folder, params, batch_size=30)
    assert np.array_equal(packed.inputs, loose.inputs) and np.array_equal(packed.targets, loose.targets)


def test_the_file_depends_on_neither_threads_nor_the_kind_of_source(tmp_path: Path) -> None:
    folder = class_folders(tmp_path / "in", 70)
    for image in folder.glob("*/*.jpg"):
        image.with_suffix(".cls").write_text(image.parent.name[-1])
    shards = tmp_path / "shards"
    shards.mkdir()
    with tarfile.open(shards / "all.tar", "w") as archive:
        archive.add(folder, "train")
    packs = set()
    for source, threads in ((folder, 1), (folder, 5), (shards, 2), (shards / "all.tar", 1)):
        assert run("pack", source, tmp_path / "pack", f"--threads={threads}", "--size", 20).returncode == 0
        packs.add((tmp_path / "pack").read_bytes())
    assert len(packs) == 1


def test_corrupt_images_are_left_out_or_fatal(tmp_path: Path) -> None:
    folder = write_files(class_folders(tmp_path / "in"), {"class0/001.jpg": b""})
    failed = run("pack", folder, tmp_path / "pack", "--on-corrupt", "fail")
    assert failed.returncode == 1 and "001.jpg: it is empty" in failed.stderr
    assert list(tmp_path.iterdir()) == [folder]

    result = run("pack", folder, tmp_path / "pack", "--json")
    summary = json.loads(result.stdout)
    assert (summary["images"], summary["corrupt"]) == (5, 1)
    assert summary["bytes"] == (tmp_path / "pack").stat().st_size
    assert "001.jpg: it is empty" in result.stderr
    assert load("packed", tmp_path / "pack").targets.tolist() == [0, 0, 1, 1, 1]


def test_bad_usage_exits_with_2(tmp_path: Path) -> None:
    folder, pack = class_folders(tmp_path / "in"), tmp_path / "pack"
    mistakes: dict[str, list[object]] = {
        "takes a SOURCE and an OUTPUT": [folder],
        "--size is '12px'": [folder, pack, "--size", "12px"],
        "--threads needs a value": [folder, pack, "--threads"],
        "unknown option '--fast'": [folder, pack, "--fast"],
        "No such file": [tmp_path / "absent", pack],
        "is not a file": [folder, tmp_path],
        "exists and is not a packed data set": [folder, folder / "class0/000.jpg"],
    }
    for message, arguments in mistakes.items():
        result = run("pack", *arguments)
        assert result.returncode == 2 and message in result.stderr, result.stderr
    assert "Usage: trawl-worker pack" in run("pack", "--help").stdout


def test_an_interruption_leaves_nothing(tmp_path: Path) -> None:
    # Far more work than the signal can be late by.
    folder = write_files(tmp_path / "in", {"a/0.jpg": encoded(picture(0, (1000, 1000)), progressive=True)})
    for number in range(1, 5000):
        (folder / f"a/{number}.jpg").symlink_to("0.jpg")
    command = [
        str(word) for word in (program(), "pack", folder, tmp_path / "pack", "--threads=1", "--size=8")
    ]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert process.stderr and "of 5000 images" in process.stderr.readline()
        process.send_signal(signal.SIGTERM)
        assert "interrupted" in process.stderr.read()
    assert process.returncode == 1 and list(tmp_path.iterdir()) == [folder]
