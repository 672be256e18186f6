"""The loader's pixels against torchvision's antialiased resize, for the same crops and flips."""

import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from pictures import class_folders, encoded, photographs, picture, write_files
from PIL import Image
from probe import Array, load, run
from torchvision.datasets import ImageFolder
from torchvision.transforms import functional

MEAN = np.array([0.485, 0.456, 0.406]).reshape(3, 1, 1)
DEVIATION = np.array([0.229, 0.224, 0.225]).reshape(3, 1, 1)
# The largest difference of any pixel, and of any image on average, in levels of 255. Both sides round to
# bytes between their two passes, but take the passes in opposite orders.
FULL_SIZE_TOLERANCE = (1.6, 0.5)
# A crop of at least four times the output is first shrunk by the JPEG decoder, whose filter differs.
SHRUNK_TOLERANCE = (32.0, 2.0)


def levels(normalised: Array) -> Array:
    result: Array = (normalised * DEVIATION + MEAN) * 255
    return result


def differences(folder: Path, size: int, epochs: int, transforms: bool = True) -> dict[bool, Array]:
    """Each sample's largest and mean difference, under whether the decoder shrank it."""
    peer = ImageFolder(folder)
    params = {"image_size": size, "transforms": transforms, "on_corrupt": "fail"}
    count = epochs * len(peer)
    ours = load("image_folder", folder, params, batch_size=count, workers=2)
    views = load("image_folder", folder, params, batch_size=count, encoded=True).views
    assert ours.targets.tolist() == peer.targets * epochs
    found: dict[bool, list[tuple[float, float]]] = {}
    for index, (path, _) in enumerate(peer.samples):
        image = peer.loader(path)
        is_jpeg = Path(path).read_bytes().startswith(b"\xff\xd8")
        for view, sample in zip(views[index :: len(peer)], ours.inputs[index :: len(peer)], strict=True):
            expected = functional.resized_crop(image, *view["crop"], [size, size], antialias=True)
            expected = functional.hflip(expected) if view["flip"] else expected
            difference = np.abs(levels(sample) - np.asarray(expected).transpose(2, 0, 1))
            shrunk = is_jpeg and min(view["crop"][2:]) >= 4 * size
            found.setdefault(shrunk, []).append((difference.max(), difference.mean()))
    return {shrunk: np.array(rows) for shrunk, rows in found.items()}


def assert_within_tolerance(found: dict[bool, Array]) -> None:
    for shrunk, rows in found.items():
        worst = rows.max(axis=0)
        print(f"{len(rows)} crops, shrunk {shrunk}: worst pixel {worst[0]:.2f}, worst image {worst[1]:.2f}")
        assert (worst <= (SHRUNK_TOLERANCE if shrunk else FULL_SIZE_TOLERANCE)).all()


@pytest.mark.parametrize(("size", "epochs"), [(224, 2), (32, 1)])
def test_photographs_match(size: int, epochs: int) -> None:
    assert_within_tolerance(differences(photographs(), size, epochs))


def raw_png(image: Image.Image, depth: int, interlaced: bool) -> bytes:
    """Pillow reads interlaced and 16-bit colour PNG files, but does not write them."""
    pixels = np.asarray(image).repeat(depth // 8, axis=2)
    adam7 = [(0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2), (1, 0, 2, 1)]
    passes = adam7 if interlaced else [(0, 0, 1, 1)]
    rows = b"".join(b"\0" + row.tobytes() for y, x, dy, dx in passes for row in pixels[y::dy, x::dx])
    header = struct.pack(">IIBBBBB", *image.size, depth, 2, 0, 0, interlaced)
    chunks = [b"IHDR" + header, b"IDAT" + zlib.compress(rows), b"IEND"]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks
    )


@pytest.mark.filterwarnings("ignore:Palette images with Transparency")
@pytest.mark.parametrize("transforms", [True, False])
def test_every_kind_of_file_matches(tmp_path: Path, transforms: bool) -> None:
    image = picture(1, (131, 97))
    translucent = image.copy()
    translucent.putalpha(picture(2, image.size).convert("L"))
    files = {
        "444.jpg": encoded(image, subsampling=0),
        "422.jpg": encoded(image, subsampling=1),
        "420.JPEG": encoded(image),
        "progressive.jpg": encoded(image, progressive=True),
        "grey.jpg": encoded(image.convert("L")),
        "cmyk.jpg": encoded(Image.merge("CMYK", translucent.split())),
        "restarts.jpg": encoded(image, restart_marker_rows=1),
        "trailer.jpg": encoded(image) + b"what a phone appends",
        "really a png.jpg": encoded(image, "PNG"),
        "really a jpeg.png": encoded(image),
        "one pixel.jpg": encoded(picture(3, (1, 1))),
        "strip.png": encoded(picture(4, (900, 3)), "PNG"),
        "large.png": encoded(picture(5, (700, 600)), "PNG"),
        "alpha.PNG": encoded(translucent, "PNG"),
        "interlaced.png": raw_png(image, 8, interlaced=True),
        "16 bits.png": raw_png(image, 16, interlaced=False),
        "clear palette.png": encoded(translucent.quantize(40), "PNG"),
        **{f"mode {mode}.png": encoded(translucent.convert(mode), "PNG") for mode in ("1", "L", "LA", "P")},
    }
    write_files(tmp_path / "images", files)
    found = differences(tmp_path, 45, 5, transforms)
    assert_within_tolerance(found)
    assert len(found[False]) == 5 * len(files)


def test_a_large_jpeg_matches(tmp_path: Path) -> None:
    write_files(tmp_path, {"a/large.jpg": encoded(picture(1, (1300, 900)))})
    found = differences(tmp_path, 32, 12)
    assert_within_tolerance(found)
    assert len(found[True]) == 12


def test_bytes_and_channels_last_hold_the_same_image(tmp_path: Path) -> None:
    class_folders(tmp_path)
    params = {"image_size": 29}
    floats = load("image_folder", tmp_path, params).inputs
    as_bytes = load("image_folder", tmp_path, params, uint8=True).inputs
    assert np.abs(levels(floats) - as_bytes).max() <= 0.501
    for uint8, planes in ((False, floats), (True, as_bytes)):
        pixels = load("image_folder", tmp_path, params, uint8=uint8, channels_last=True).inputs
        assert np.array_equal(pixels.reshape(-1, 29, 29, 3).transpose(0, 3, 1, 2), planes)


def test_a_packed_image_is_resized_then_cropped(tmp_path: Path) -> None:
    sizes = [(120, 80), (80, 120), (40, 40), (200, 40)]
    images = [picture(seed, size) for seed, size in enumerate(sizes)]
    write_files(tmp_path / "in", {f"{n}/a.png": encoded(image, "PNG") for n, image in enumerate(images)})
    assert run("pack", tmp_path / "in", tmp_path / "pack", "--size", 40).returncode == 0
    batch = load("packed", tmp_path / "pack", {"image_size": 40, "transforms": False}, uint8=True)
    for sample, image in zip(batch.inputs, images, strict=True):
        expected = np.asarray(functional.center_crop(functional.resize(image, [40]), [40]), int)
        assert np.abs(sample - expected.transpose(2, 0, 1)).max() <= 1
