"""Numeric sequences as NumPy saves them."""

from pathlib import Path
from typing import Literal

import numpy as np
import pytest
from probe import Array, load, refusal

RAW = {"transforms": False}


def noise(*shape: int) -> Array:
    return np.random.default_rng(0).normal(size=shape).astype(np.float32)


def save_pair(folder: Path, inputs: Array, targets: Array) -> Path:
    np.save(folder / "inputs.npy", inputs)
    np.save(folder / "targets.npy", targets)
    return folder


@pytest.mark.parametrize("order", ["C", "F"])
def test_every_dtype_in_either_byte_order(tmp_path: Path, order: Literal["C", "F"]) -> None:
    for code in ["f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "?"]:
        for dtype in {np.dtype("<" + code), np.dtype(">" + code)}:
            values = noise(4, 5, 3) * 30
            inputs = (np.abs(values) if dtype.kind == "u" else values).astype(dtype, order=order)
            batch = load("npy", save_pair(tmp_path, inputs, np.array([1, 0, 6, 2])), RAW)
            assert np.array_equal(batch.inputs, inputs.astype(np.float32)), dtype
            assert (batch.classes, batch.targets.tolist()) == (7, [1, 0, 6, 2])


def test_every_finite_half(tmp_path: Path) -> None:
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    finite = halves[np.isfinite(halves)]
    batch = load("npy", save_pair(tmp_path, finite[None], np.array([0])), RAW)
    assert np.array_equal(batch.inputs.ravel(), finite)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_each_version_under_the_short_names(tmp_path: Path, version: tuple[int, int]) -> None:
    for name, array in (("X.npy", noise(3, 9)), ("y.npy", noise(3, 2))):
        with open(tmp_path / name, "wb") as file:
            np.lib.format.write_array(file, array, version)
    batch = load("npy", tmp_path, RAW | {"sequence_length": 4})
    assert batch.classes == 0
    assert np.array_equal(batch.inputs, noise(3, 9)[:, -4:, None])
    assert np.array_equal(batch.targets, noise(3, 2))


@pytest.mark.parametrize("series", [noise(20), noise(20, 3), np.asfortranarray(noise(20, 3))])
def test_one_series_gives_a_window_at_every_step(tmp_path: Path, series: Array) -> None:
    np.save(tmp_path / "series.npy", series)
    batch = load("npy", tmp_path / "series.npy", RAW | {"sequence_length": 6})
    steps = series.reshape(20, -1)
    assert np.array_equal(batch.inputs, [steps[start : start + 6] for start in range(14)])
    assert np.array_equal(batch.targets, steps[6:])


def test_many_series_in_one_file_predict_their_last_step(tmp_path: Path) -> None:
    np.save(tmp_path / "many.npy", noise(5, 8, 2))
    batch = load("npy", tmp_path / "many.npy", RAW)
    assert np.array_equal(batch.inputs, noise(5, 8, 2)[:, :-1])
    assert np.array_equal(batch.targets, noise(5, 8, 2)[:, -1])


def test_transforms_standardise_each_feature(tmp_path: Path) -> None:
    inputs, targets = noise(50, 7, 3) * [1, 500, 0] + [0, 9000, 4], noise(50) * 80 - 300
    batch = load("npy", save_pair(tmp_path, inputs, targets))
    varying = inputs[..., :2]
    assert np.allclose(
        batch.inputs[..., :2], (varying - varying.mean((0, 1))) / varying.std((0, 1)), atol=1e-4
    )
    assert (batch.inputs[..., 2] == 0).all()
    assert np.allclose(batch.targets[:, 0], (targets - targets.mean()) / targets.std(), atol=1e-4)


def test_samples_that_are_not_finite_are_corrupt(tmp_path: Path) -> None:
    inputs, targets = noise(6, 4).astype(np.float64), noise(6)
    inputs[1, 2], inputs[3, 0], targets[4] = np.nan, 1e300, np.inf
    batch = load("npy", save_pair(tmp_path, inputs, targets))
    assert set(batch.corrupt) == {f"{tmp_path}, sample {row}" for row in (1, 3, 4)}
    assert np.isfinite(batch.inputs).all() and np.isfinite(batch.targets).all()
    assert "sample 1: it holds NaN" in refusal("npy", tmp_path, {"on_corrupt": "fail"})


def test_unusable_arrays_are_refused_with_the_cause(tmp_path: Path) -> None:
    assert "cannot find inputs.npy" in refusal("npy", tmp_path)
    inputs, labels = noise(2, 5), np.array([0, 1])
    refused = {
        "inputs.npy: its dtype is <c8": (inputs.astype(np.complex64), labels),
        "inputs.npy: it holds records": (np.zeros(2, [("shape", "f4")]), labels),
        "inputs.npy: it holds no values": (noise(0, 5), labels),
        "inputs.npy: its shape is (2, 3, 4, 5)": (noise(2, 3, 4, 5), labels),
        "targets.npy: its shape is ()": (inputs, np.array(1)),
        "targets.npy: its dtype is |O": (inputs, labels.astype(object)),
        "targets.npy: its dtype is <U3": (inputs, np.array(["cat", "dog"])),
        "targets.npy: row 1 is not a class number": (inputs, np.array([1, -1])),
        "3 targets for 2 inputs": (inputs, noise(3)),
    }
    for cause, pair in refused.items():
        assert cause in refusal("npy", save_pair(tmp_path, *pair))
    save_pair(tmp_path, inputs, labels)
    assert "gives 5 steps, and a sample needs 6" in refusal("npy", tmp_path, {"sequence_length": 6})
    np.savez(tmp_path / "both.npz", inputs, labels)
    assert ".npz archive" in refusal("npy", tmp_path / "both.npz")
