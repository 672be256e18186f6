"""Images for the tests, written by Pillow."""

import io
import os
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from PIL import Image


def picture(seed: int, size: tuple[int, int] = (96, 72)) -> Image.Image:
    """Smooth colours with hard edges between them."""
    generator = np.random.default_rng(seed)
    smooth, blocks = (Image.fromarray(generator.integers(0, 256, (5, 7, 3), np.uint8)) for _ in range(2))
    return Image.blend(
        smooth.resize(size, Image.Resampling.BICUBIC), blocks.resize(size, Image.Resampling.NEAREST), 0.5
    )


def encoded(image: Image.Image, file_format: str = "JPEG", **options: Any) -> bytes:
    file = io.BytesIO()
    image.save(file, file_format, **options)
    return file.getvalue()


def write_files(folder: Path, files: dict[str, bytes]) -> Path:
    for name, contents in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(contents)
    return folder


def class_folders(folder: Path, count: int = 6) -> Path:
    """Images in two classes, whose order by name is their order here."""
    names = [f"class{2 * number // count}/{number:03}.jpg" for number in range(count)]
    return write_files(folder, {name: encoded(picture(seed)) for seed, name in enumerate(names)})


def photographs() -> Path:
    folder = os.environ.get("TRAWL_TEST_PHOTOS")
    if not folder:
        pytest.skip("set TRAWL_TEST_PHOTOS to an image folder")
    return Path(folder)
