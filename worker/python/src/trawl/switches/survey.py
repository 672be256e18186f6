"""What the program already does and what its device can do, which say whether a switch applies."""

from __future__ import annotations

import sys
import weakref
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from trawl import process
from trawl.patching import wrap
from trawl.switches import request
from trawl.switches.request import CHANNELS_LAST, COMPILE, CUDNN_BENCHMARK, FUSED_OPTIMIZER, PRECISION

HALF_TYPES = {"bf16": "bfloat16", "fp16": "float16"}
_FUSED_KERNELS = {"Adam": "adam", "AdamW": "adamw", "SGD": "sgd", "Adagrad": "adagrad"}
_AMPERE, _VOLTA = 8, 7
_NO_GPU = "the program does not train on a GPU"
_NO_CONVOLUTIONS = "the model has no convolutions"


def weights_of(optimizer: Any) -> list[Any]:
    return [weight for group in optimizer.param_groups for weight in group["params"]]


def image_weights(model: Any) -> list[Any]:
    """Those that have a channels-last form."""
    nn = process.loaded_torch().nn
    layers = (part for part in model.modules() if isinstance(part, nn.modules.conv._ConvNd))
    return [weight for layer in layers for weight in layer.parameters() if weight.ndim in (4, 5)]


def channels_last_format(tensor: Any) -> Any:
    torch = process.loaded_torch()
    return torch.channels_last if tensor.ndim == 4 else torch.channels_last_3d


def uses_tf32() -> bool:
    matmul = process.loaded_torch().backends.cuda.matmul
    # Reading the older setting raises once the newer has been written.
    with suppress(AttributeError, RuntimeError):
        return bool(matmul.allow_tf32)
    return getattr(matmul, "fp32_precision", "") == "tf32"


def obstacle_to_half(value: str, device: Any) -> str:
    if device.type != "cpu":
        return _card_older_than(_AMPERE if value == "bf16" else 0, device, value)
    is_known = value == "bf16" or process.loaded_torch().__version__ >= "2.3"
    return "" if is_known else "this PyTorch has no fp16 on CPUs"


def obstacle_to_fusing(optimizer: Any) -> str:
    kind, weights = type(optimizer), weights_of(optimizer)
    kernel = _FUSED_KERNELS.get(kind.__name__) if kind.__module__.startswith("torch.optim.") else None
    if all(group.get("fused") for group in optimizer.param_groups):
        return "the optimizer is already fused"
    if kernel is None or "fused" not in optimizer.defaults:
        return f"this PyTorch has no fused form of {kind.__name__}"
    if optimizer.defaults.get("differentiable") or not all(each.is_floating_point() for each in weights):
        return "a fused optimizer needs real weights, and cannot be differentiated"
    has_kernel = process.loaded_torch()._C._dispatch_has_kernel_for_dispatch_key
    for device in {weight.device.type.upper() for weight in weights}:
        if device not in ("CPU", "CUDA") or not has_kernel(f"aten::_fused_{kernel}_", device):
            return f"this PyTorch has no fused {kind.__name__} for the device {device}"
    return ""


class Survey:
    def __init__(self) -> None:
        # The half type that the program computes in by itself, if any.
        self.own_autocast = ""
        self.is_switch_entering = False
        # Lightning or the Trainer has been given the precision, so its autocast is a switch's.
        self.framework_sets_precision = False
        self.has_own_compiled_code: Callable[[], bool] = lambda: False
        self._optimizers: list[Any] = []
        self._models: list[Any] = []

    def watch_autocast(self, torch: Any) -> None:
        is_compiling = getattr(getattr(torch, "compiler", None), "is_compiling", lambda: False)

        def on_entry(enter: Callable[[Any], Any], context: Any) -> Any:
            if not is_compiling() and not self.own_autocast and not self.is_switch_entering:
                if getattr(context, "_enabled", False) and torch.is_grad_enabled():
                    self.own_autocast = str(context.fast_dtype).rpartition(".")[2]
            return enter(context)

        wrap(torch, "autocast.__enter__", on_entry)

    def add_optimizer(self, optimizer: Any) -> None:
        self._optimizers = [weakref.ref(each) for each in self.optimizers if each is not optimizer]
        self._optimizers.append(weakref.ref(optimizer))

    def add_model(self, model: Any) -> None:
        self._models = [weakref.ref(each) for each in self.models if each is not model]
        self._models.append(weakref.ref(model))

    @property
    def optimizers(self) -> list[Any]:
        return [each for each in (known() for known in self._optimizers) if each is not None]

    @property
    def weights(self) -> list[Any]:
        """Those that are trained."""
        every = (weight for optimizer in self.optimizers for weight in weights_of(optimizer))
        return list({id(weight): weight for weight in every if weight.requires_grad}.values())

    @property
    def models(self) -> list[Any]:
        return [each for each in (known() for known in self._models) if each is not None]

    @property
    def trained_models(self) -> list[Any]:
        trained = set(map(id, self.weights))
        return [model for model in self.models if not trained.isdisjoint(map(id, model.parameters()))]

    def obstacles(self) -> dict[str, str]:
        """Under a switch's name if none of its values applies, and otherwise as `name=value`."""
        found = {}
        for name, (_, *values) in request.VALUES.items():
            reasons = {value: self.obstacle(name, value) for value in values}
            if name != PRECISION and all(reasons.values()):
                found[name] = reasons[True]
            else:
                found.update({request.label(name, value): why for value, why in reasons.items() if why})
        return found

    def obstacle(self, name: str, value: Any) -> str:
        torch, weights = process.loaded_torch(), self.weights
        if not weights:
            return "the program has no PyTorch optimizer"
        if not hasattr(torch.nn.Module, "_compiled_call_impl"):
            return f"switches need PyTorch 2.1 or later, and this is {torch.__version__}"
        largest = max(weights, key=lambda weight: weight.numel())
        if name == PRECISION:
            return self._to_precision(value, largest)
        if name == COMPILE:
            return self._to_compiling(value, largest.device)
        if name == FUSED_OPTIMIZER:
            return self._to_fusing()
        if name == CHANNELS_LAST:
            return self._to_channels_last()
        assert name == CUDNN_BENCHMARK
        return self._to_benchmarking(largest.device)

    def _to_precision(self, value: str, weight: Any) -> str:
        torch, device = process.loaded_torch(), weight.device
        if weight.dtype != torch.float32:
            return f"the weights are {str(weight.dtype).rpartition('.')[2]}, and not float32"
        if value == "tf32":
            return _card_older_than(_AMPERE, device, "TF32") or ("TF32 is already on" if uses_tf32() else "")
        if self.own_autocast and not self.framework_sets_precision:
            return f"mixed precision is already on, with {self.own_autocast}"
        return obstacle_to_half(value, device)

    def _to_compiling(self, value: Any, device: Any) -> str:
        if self.has_own_compiled_code():
            return "the program already uses torch.compile"
        torch = process.loaded_torch()
        if any(isinstance(model, torch.nn.DataParallel) and model.device_ids[1:] for model in self.models):
            return "torch.compile does not work across DataParallel"
        if device.type == "cpu":
            return f"it uses CUDA graphs, and {_NO_GPU}" if value == "reduce-overhead" else ""
        return _card_older_than(_VOLTA, device, "support in torch.compile")

    def _to_fusing(self) -> str:
        if any(vars(part).get("sparse") is True for model in self.models for part in model.modules()):
            return "the model has sparse gradients, which a fused optimizer refuses"
        reasons = [obstacle_to_fusing(optimizer) for optimizer in self.optimizers]
        return reasons[-1] if all(reasons) else ""

    def _has_convolutions(self) -> bool:
        models, nn = self.trained_models, process.loaded_torch().nn
        if not models:  # Compiled code hides its modules.
            return any(weight.ndim > 2 for weight in self.weights)
        return any(isinstance(part, nn.modules.conv._ConvNd) for model in models for part in model.modules())

    def _to_channels_last(self) -> str:
        if not self._has_convolutions():
            return _NO_CONVOLUTIONS
        if self.is_sharded():
            return "the weights are sharded"
        weights = [weight for model in self.trained_models for weight in image_weights(model)]
        weights = weights or [weight for weight in self.weights if weight.ndim in (4, 5)]
        if not weights:
            return "the model's convolutions have only one dimension"
        # A 1×1 kernel is in both layouts at once.
        is_on = all(weight.is_contiguous(memory_format=channels_last_format(weight)) for weight in weights)
        return "channels_last is already on" if is_on and not all(w.is_contiguous() for w in weights) else ""

    def _to_benchmarking(self, device: Any) -> str:
        torch = process.loaded_torch()
        if not self._has_convolutions():
            return _NO_CONVOLUTIONS
        if device.type != "cuda":
            return _NO_GPU
        if not torch.backends.cudnn.enabled:
            return "the program has turned cuDNN off"
        if torch.backends.cudnn.deterministic or torch.are_deterministic_algorithms_enabled():
            return "the program asks for deterministic results"
        return "cudnn.benchmark is already on" if torch.backends.cudnn.benchmark else ""

    def is_sharded(self) -> bool:
        fsdp = getattr(sys.modules.get("torch.distributed.fsdp"), "FullyShardedDataParallel", ())
        is_wrapped = any(isinstance(model, fsdp) for model in self.models)
        return is_wrapped or any(hasattr(weight, "device_mesh") for weight in self.weights)


def _card_older_than(generation: int, device: Any, feature: str) -> str:
    if device.type != "cuda":
        return _NO_GPU if device.type == "cpu" else f"trawl cannot set it on the device {device.type}"
    cuda = process.loaded_torch().cuda
    if cuda.get_device_capability(device.index or 0)[0] < generation:
        return f"this card ({cuda.get_device_name(device.index or 0)}) has no {feature}"
    return ""
