"""Tar shards as webdataset, tarfile and tar write them."""

import gzip
import io
import subprocess
import tarfile
from pathlib import Path

import numpy as np
import pytest
import webdataset
from pictures import class_folders, encoded, picture, write_files
from probe import load, refusal

SMALL = {"image_size": 16}
IMAGES = [encoded(picture(seed)) for seed in range(6)]
LABELS = [0, 0, 0, 1, 1, 1]


def members(prefix: str = "") -> dict[str, bytes]:
    files = {}
    for number, (image, label) in enumerate(zip(IMAGES, LABELS, strict=True)):
        files |= {f"{prefix}{number}.cls": b"%d" % label, f"{prefix}{number}.jpg": image}
    return files


def write_shard(path: Path, files: dict[str, bytes], tar_format: int = tarfile.PAX_FORMAT) -> Path:
    with tarfile.open(path, "w", format=tar_format) as archive:
        for name, contents in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(contents)
            archive.addfile(member, io.BytesIO(contents))
    return path


def assert_like_the_folder(shards: Path, tmp_path: Path) -> None:
    expected = load("image_folder", class_folders(tmp_path / "folder"), SMALL)
    batch = load("webdataset", shards, SMALL)
    assert (batch.classes, batch.corrupt, batch.targets.tolist()) == (2, {}, LABELS)
    assert np.array_equal(batch.inputs, expected.inputs)


def test_shards_from_webdataset(tmp_path: Path) -> None:
    shards = write_files(tmp_path / "shards", {"README.md": b"", "_info.json": b"{}"})
    with webdataset.ShardWriter(f"{shards}/train-%04d.tar", maxcount=4, verbose=0) as writer:
        for number, (image, label) in enumerate(zip(IMAGES, LABELS, strict=True)):
            writer.write({"__key__": f"v1.0/{number}", "input.jpg": image, "cls": label, "json": {"a": 1}})
    assert_like_the_folder(shards, tmp_path)


@pytest.mark.parametrize("tar_format", [tarfile.USTAR_FORMAT, tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_long_names_in_each_format(tmp_path: Path, tar_format: int) -> None:
    # The keys differ only after the hundredth byte.
    files = members("é" * 30 + "/" + "x" * 70 + "/")
    assert_like_the_folder(write_shard(tmp_path / "a.tar", files, tar_format), tmp_path)


def test_a_shard_from_tar_with_hard_links_and_hidden_files(tmp_path: Path) -> None:
    files = members("train/") | {"train/._0.jpg": b"Finder", "train/0.cls": b"\xef\xbb\xbf0\r\n"}
    loose = write_files(tmp_path / "loose", files)
    (loose / "train/5.cls").unlink()
    (loose / "train/5.cls").hardlink_to(loose / "train/3.cls")
    subprocess.run(["tar", "--sort=name", "-cf", tmp_path / "a.tar", "-C", loose, "."], check=True)
    assert_like_the_folder(tmp_path / "a.tar", tmp_path)


def test_faulty_samples_are_named(tmp_path: Path) -> None:
    files = members() | {"1.cls": b"cat", "2.jpg": b"<html>"}
    del files["3.cls"], files["4.jpg"]
    shard = write_shard(tmp_path / "a.tar", files)
    batch = load("webdataset", shard, SMALL)
    assert batch.samples == 3
    causes = {"1": "does not hold a class", "2.jpg": "HTML", "3": "no .cls file", "4": "no JPEG or PNG"}
    assert len(batch.corrupt) == len(causes)
    for name, cause in causes.items():
        assert cause in batch.corrupt[f"{shard}:{name}"]
    assert f"{shard}:1" in refusal("webdataset", shard, {"on_corrupt": "fail"})


def test_what_precedes_damage_is_kept(tmp_path: Path) -> None:
    shard = write_shard(tmp_path / "a.tar", members())
    with tarfile.open(shard) as archive:
        fifth = archive.getmember("4.jpg")
    whole = shard.read_bytes()
    damaged = {
        whole[: fifth.offset]: "truncated at byte",
        whole[: fifth.offset + 100]: "truncated at byte",
        whole[: fifth.offset_data + 100]: "truncated in the member",
        whole[: fifth.offset] + b"?" + whole[fifth.offset + 1 :]: f"damaged header at byte {fifth.offset}",
    }
    for contents, cause in damaged.items():
        shard.write_bytes(contents)
        batch = load("webdataset", shard, SMALL)
        assert (batch.samples, list(batch.corrupt)) == (4, [str(shard)])
        assert cause in batch.corrupt[str(shard)]


def test_unusable_shards_are_refused_with_the_cause(tmp_path: Path) -> None:
    assert "has no .tar files" in refusal("webdataset", tmp_path)
    assert "not a pattern" in refusal("webdataset", tmp_path / "train-{0..9}.tar")
    shard = tmp_path / "a.tar"
    refused = {
        "no .cls file": {"0.jpg": IMAGES[0], "0.txt": b"a caption"},
        "0.webp: only JPEG and PNG": {"0.webp": b"RIFF", "0.cls": b"0"},
        "extended header of over 1 MiB": members("x" * 2**20),
    }
    for cause, files in refused.items():
        assert cause in refusal("webdataset", write_shard(shard, files))
    (tmp_path / "b.tar.gz").write_bytes(gzip.compress(write_shard(shard, members()).read_bytes()))
    assert "b.tar.gz is compressed" in refusal("webdataset", tmp_path)
    shard.write_bytes(IMAGES[0])
    assert "not a tar archive" in refusal("webdataset", shard)
