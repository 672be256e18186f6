"""However a batch reaches the device, the model sees the same pixels."""

import numpy
import pytest
import torch
from PIL import Image
from worker_programs import Trial, needs_gpu, on_every_device, probe

PARAMS = {"model": "vit", "layers": 1, "width": 8, "heads": 1, "image_size": 64, "batch_size": 6}
# One of the 255 levels, once normalised.
LEVEL = 1 / (255 * 0.224)


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    """Smooth and lopsided, so that a wrong crop or flip shows and the choice of decoder does not."""
    folder = tmp_path_factory.mktemp("photos")
    random = numpy.random.default_rng(1)
    forms = [
        ("RGB", {}),
        ("RGB", {"progressive": True}),
        ("L", {}),
        ("CMYK", {}),
        ("RGB", {"subsampling": 0}),
    ]
    for number, (mode, options) in enumerate(forms * 2):
        path = folder / f"class{number % 2}" / f"{number}.jpg"
        path.parent.mkdir(exist_ok=True)
        coarse = Image.fromarray(random.integers(0, 256, (4, 5, 3), dtype=numpy.uint8))
        image = coarse.resize((150 + 7 * number, 121), Image.Resampling.BICUBIC)
        image.convert(mode).save(path, quality=95, **options)
    return {"kind": "image_folder", "path": str(folder)}


@pytest.fixture(scope="module")
def plain(photos, tmp_path_factory):
    return probe(tmp_path_factory.mktemp("plain"), PARAMS, photos, steps=6)


def assert_same_batches(seen, plain, worst_levels, mean_levels):
    for ours, expected in zip(seen, plain, strict=True):
        assert torch.equal(ours["targets"].cpu(), expected["targets"])
        error = (ours["inputs"].cpu() - expected["inputs"]).abs() / LEVEL
        assert error.max() <= worst_levels
        assert error.mean() <= mean_levels


@on_every_device
@pytest.mark.parametrize("changes", [{"channels_last": True}, {"uint8_transfer": True}], ids=str)
def test_the_layout_and_type_in_transit_change_only_the_rounding(tmp_path, photos, plain, changes, device):
    assert_same_batches(probe(tmp_path, PARAMS | changes, photos, device, steps=6), plain, 1.01, 0.5)


@pytest.mark.parametrize("channels_last", [False, True])
def test_cropping_resizing_and_flipping_on_the_device(tmp_path, photos, plain, channels_last):
    params = PARAMS | {"channels_last": channels_last}
    assert_same_batches(probe(tmp_path, params, photos, steps=6, options=["--host-decoder"]), plain, 4, 0.5)


@needs_gpu
@pytest.mark.parametrize("changes", [{"pin_memory": False}, {"cuda_graphs": True}], ids=str)
def test_copies_to_a_gpu_are_exact(tmp_path, photos, plain, changes):
    assert_same_batches(probe(tmp_path, PARAMS | changes, photos, "cuda", steps=6), plain, 0, 0)


@needs_gpu
def test_nvjpeg_gives_the_loaders_pixels(tmp_path, photos, plain):
    params = PARAMS | {"nvjpeg": True}
    trial = Trial(tmp_path, params, photos, "cuda", TRAWL_MODE="noop")
    if trial.process.returncode != 0 and trial.error().startswith("unsupported"):
        pytest.skip(trial.error())
    assert "copy" in trial.events("step")[0]["phases"]
    # nvJPEG repeats the colour samples that libjpeg-turbo interpolates.
    assert_same_batches(probe(tmp_path, params, photos, "cuda", steps=6), plain, 24, 2)


@needs_gpu
def test_overlapped_copies_train_as_blocking_ones_do(tmp_path):
    """Unlike the probe, the worker runs ahead of the GPU, which is when a buffer could be reused too soon."""
    params = {"model": "mlp", "image_size": 64, "width": 4096, "batch_size": 1024}

    def loss(**changes):
        trial = Trial(tmp_path, params | changes, {"kind": "synthetic"}, "cuda", steps=20)
        assert trial.metrics()["gpu_memory"] > 0
        assert trial.events("start")[0]["provenance"]["cuda"]
        # The loss is a mean since the last report, and reports go by the clock.
        if sum(step["seconds"] for step in trial.events("step")[1:]) >= 1:
            pytest.skip("the steps were too slow for one mean to cover them")
        return trial.metrics()["loss"]

    assert loss(pin_memory=True) == pytest.approx(loss(pin_memory=False), rel=1e-4)


def test_a_corrupt_file_is_named_once_and_counted(tmp_path):
    (tmp_path / "data/a").mkdir(parents=True)
    Image.new("RGB", (40, 40)).save(tmp_path / "data/a/sound.jpg")
    (tmp_path / "data/a/broken.jpg").write_bytes(b"\xff\xd8\xff broken")
    trial = Trial(tmp_path, PARAMS, {"kind": "image_folder", "path": str(tmp_path / "data")}, steps=3)
    assert trial.metrics()["corrupt_files"] == 1
    assert trial.process.stderr.count("broken.jpg") == 1
    assert [step["epoch"] for step in trial.events("step")] == [0, 3, 6]


@pytest.mark.parametrize("model", ["tcn", "mlp"])
def test_numbers_of_any_scale_can_be_trained_on(tmp_path, model):
    numpy.save(tmp_path / "series.npy", 1e6 * numpy.random.default_rng(1).random((400, 3), numpy.float32))
    params = {"model": model, "width": 16, "sequence_length": 8, "batch_size": 16}
    trial = Trial(tmp_path, params, {"kind": "npy", "path": str(tmp_path / "series.npy")}, steps=50)
    assert trial.metrics()["loss"] > 0
