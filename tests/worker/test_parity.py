"""From equal weights and input, the worker computes what PyTorch does."""

import pytest
import torch
from pytorch_models import autocast, loss_of, make_model, make_optimizer
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.utils import parameters_to_vector
from torch.utils.flop_counter import FlopCounterMode
from worker_programs import IMAGES, SEQUENCES, TEXT, Trial, difference, needs_gpu, on_every_device, probe

RESNET = {"model": "resnet18", "batch_size": 4, "classes": 10, "image_size": 48}
SMALL = {"batch_size": 8, "classes": 50, "layers": 2, "width": 32}
VIT = SMALL | {"model": "vit", "heads": 4, "image_size": 16, "patch_size": 4}
GPT = SMALL | {"model": "gpt", "heads": 4, "sequence_length": 12}
LSTM = SMALL | {"model": "lstm", "sequence_length": 12}
TCN = SMALL | {"model": "tcn", "sequence_length": 12}
FIRST_LOSS_SCALE = 65536


def name_of(params):
    sizes = {
        "classes",
        "batch_size",
        "layers",
        "width",
        "heads",
        "image_size",
        "patch_size",
        "sequence_length",
    }
    return "-".join(f"{name}={value}" for name, value in params.items() if name not in sizes)


def dataset_for(params):
    return IMAGES if "image_size" in params else SEQUENCES if "features" in params else TEXT


def batch_of(step, params):
    count, targets = params["batch_size"], step["targets"].long()
    if "image_size" in params:
        return step["inputs"].view(count, 3, params["image_size"], -1), targets
    if "features" in params:
        return step["inputs"].view(count, -1, params["features"]), targets
    return step["inputs"].long().view(count, -1), targets


def per_parameter(values, model):
    parts = values.split([parameter.numel() for parameter in model.parameters()])
    return [
        (parameter, part.view_as(parameter))
        for parameter, part in zip(model.parameters(), parts, strict=True)
    ]


def load_weights(model, step):
    for parameter, values in per_parameter(step["weights"], model):
        parameter.detach().copy_(values)


def assert_trains_like_pytorch(folder, params, device, steps=3, tolerance=1e-4):
    # A GPU's kernels add up in no fixed order.
    tolerance = max(tolerance, 1e-2) if device == "cuda" else tolerance
    seen = probe(folder, params, dataset_for(params), device, steps)
    model = make_model(params).to(device)
    if params.get("channels_last"):
        model.to(memory_format=torch.channels_last)
    accumulation = params.get("gradient_accumulation", 1)
    rate = (0.003 if params["model"] == "vit" else 0.01) * params["batch_size"] * accumulation / 64
    optimizer = make_optimizer(model, params, rate)
    scale = FIRST_LOSS_SCALE if params.get("precision") == "fp16" else 1
    for number, step in enumerate(seen):
        load_weights(model, step)
        inputs, targets = batch_of(step, params)
        with autocast(device, params):
            loss = loss_of(model(inputs), targets)
        (scale * loss / accumulation).backward()
        assert float(step["loss"]) == pytest.approx(loss.item(), rel=tolerance / 10)
        for parameter, gradient in per_parameter(step["gradients"], model):
            assert difference(gradient, parameter.grad) < tolerance
        if number + 1 == steps:
            break
        change = seen[number + 1]["weights"] - step["weights"]
        if (number + 1) % accumulation != 0:
            assert not change.any()
            continue
        # From the worker's own gradients: AdamW would magnify the rounding in those that are nearly zero.
        for parameter, gradient in per_parameter(step["gradients"], model):
            parameter.grad.copy_(gradient / scale)
        optimizer.step()
        optimizer.zero_grad()
        updated = torch.cat([parameter.detach().flatten() for parameter in model.parameters()])
        assert difference(change, updated - step["weights"]) < 1e-3


@on_every_device
@pytest.mark.parametrize(
    "params",
    [
        VIT,
        VIT | {"fused_attention": False, "channels_last": True, "uint8_transfer": True},
        GPT | {"fused_attention": True, "fused_optimizer": True},
        GPT | {"fused_attention": False, "fused_optimizer": False},
        GPT | {"optimizer": "adamw", "fused_optimizer": True},
        GPT | {"optimizer": "adamw", "fused_optimizer": False, "features": 3},
        LSTM,
        TCN,
    ],
    ids=name_of,
)
def test_loss_gradients_and_updates(tmp_path, params, device):
    assert_trains_like_pytorch(tmp_path, params, device)


@on_every_device
@pytest.mark.parametrize(
    ("params", "steps"),
    [(RESNET | {"channels_last": True}, 2), (RESNET | {"model": "resnet50"}, 1)],
    ids=["resnet18-channels_last", "resnet50"],
)
def test_resnets_are_torchvisions(tmp_path, params, steps, device):
    assert_trains_like_pytorch(tmp_path, params, device, steps)


@on_every_device
def test_accumulated_gradients_are_the_mean_over_the_batches(tmp_path, device):
    assert_trains_like_pytorch(tmp_path, LSTM | {"gradient_accumulation": 3}, device, steps=7)


@on_every_device
@pytest.mark.parametrize(
    "changes",
    [
        {"precision": "bf16"},
        {"precision": "fp16", "optimizer": "adamw"},
        {"precision": "fp16", "fused_optimizer": False},
    ],
    ids=name_of,
)
def test_mixed_precision(tmp_path, changes, device):
    assert_trains_like_pytorch(tmp_path, GPT | changes, device, tolerance=2e-2)


@on_every_device
@pytest.mark.parametrize("fused", [True, False])
def test_an_overflow_in_fp16_skips_the_update(tmp_path, fused, device):
    # With one sample, the scaled gradient of its score is beyond fp16.
    params = {"model": "mlp", "image_size": 8, "batch_size": 1, "classes": 50000, "width": 4}
    seen = probe(tmp_path, params | {"precision": "fp16", "fused_optimizer": fused}, IMAGES, device, steps=8)
    overflowed = [not step["gradients"].isfinite().all() for step in seen[:-1]]
    skipped = [torch.equal(seen[n]["weights"], seen[n + 1]["weights"]) for n in range(len(overflowed))]
    assert skipped == overflowed
    assert skipped[0] and not all(skipped)


@needs_gpu
@pytest.mark.parametrize(
    "params",
    [
        RESNET | {"channels_last": True, "uint8_transfer": True, "cudnn_benchmark": True},
        GPT | {"optimizer": "adamw", "gradient_accumulation": 2},
        GPT | {"precision": "fp16"},
        LSTM | {"fused_optimizer": False, "pin_memory": False},
    ],
    ids=name_of,
)
def test_replayed_cuda_graphs(tmp_path, params):
    assert_trains_like_pytorch(tmp_path, params | {"cuda_graphs": True}, "cuda", steps=11, tolerance=2e-2)


@on_every_device
def test_inference_uses_the_running_statistics_and_changes_no_weight(tmp_path, device):
    params = RESNET | {"cuda_graphs": device == "cuda"}
    seen = probe(tmp_path, params, IMAGES, device, steps=6 if device == "cuda" else 2, TRAWL_MODE="infer")
    model = make_model(params).to(device).eval()
    load_weights(model, seen[0])
    assert difference(seen[-1]["scores"], model(batch_of(seen[-1], params)[0]).detach().flatten()) < 1e-3
    assert torch.equal(seen[-1]["weights"], parameters_to_vector(model.parameters()))


@pytest.mark.parametrize("params", [RESNET | {"model": "resnet34"}, GPT, LSTM], ids=name_of)
def test_flops_are_three_times_those_that_pytorch_counts_forward(tmp_path, params):
    trial = Trial(tmp_path, params, dataset_for(params), steps=1)
    # Tensors without storage take the path of plain operators, all of which PyTorch's counter knows.
    with torch.device("meta"), sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        model = make_model(params)
        is_text = "sequence_length" in params
        model(torch.zeros(2, 12, dtype=torch.long) if is_text else torch.zeros(2, 3, 48, 48))
    assert trial.metrics()["flops_per_sample"] == 3 * counter.get_total_flops() / 2
    provenance = trial.events("start")[0]["provenance"]
    assert provenance["model_parameters"] == sum(parameter.numel() for parameter in model.parameters())
