"""The worker's models as a PyTorch user writes them, for the parity tests and the benchmarks."""

import torch
import torchvision
from torch import nn
from torch.nn import functional


class GptBlock(nn.Module):
    def __init__(self, width, heads):
        super().__init__()
        self.heads = heads
        self.attention_norm = nn.LayerNorm(width)
        self.attention_in = nn.Linear(width, 3 * width)
        self.attention_out = nn.Linear(width, width)
        self.network = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )

    def forward(self, x):
        batch, length, width = x.shape
        parts = self.attention_in(self.attention_norm(x)).split(width, dim=2)
        q, k, v = (part.view(batch, length, self.heads, -1).transpose(1, 2) for part in parts)
        mixed = functional.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + self.attention_out(mixed.transpose(1, 2).reshape(batch, length, width))
        return x + self.network(x)


class Gpt(nn.Module):
    def __init__(self, layers, width, heads, sequence_length, **_):
        super().__init__()
        self.positions = nn.Parameter(0.02 * torch.randn(1, sequence_length, width))
        self.blocks = nn.Sequential(*(GptBlock(width, heads) for _ in range(layers)), nn.LayerNorm(width))

    def forward(self, x):
        return self.blocks(x + self.positions)


class Lstm(nn.Module):
    def __init__(self, layers, width, **_):
        super().__init__()
        self.lstm = nn.LSTM(width, width, layers, batch_first=True)

    def forward(self, x):
        return self.lstm(x)[0]


class Tcn(nn.Module):
    def __init__(self, layers, width, **_):
        super().__init__()

        def causal(dilation):
            padding = nn.ConstantPad1d((2 * dilation, 0), 0)
            return padding, nn.Conv1d(width, width, 3, dilation=dilation), nn.ReLU()

        self.blocks = nn.ModuleList(nn.Sequential(*causal(2**i), *causal(2**i)) for i in range(layers))

    def forward(self, x):
        x = x.transpose(1, 2)
        for block in self.blocks:
            x = (x + block(x)).relu()
        return x.transpose(1, 2)


class SequenceModel(nn.Module):
    """Reads text, or with `features` a numeric sequence."""

    def __init__(self, body, width, classes, features=None, **sizes):
        super().__init__()
        self.first = nn.Linear(features, width) if features else nn.Embedding(classes, width)
        self.body = body(width=width, **sizes)
        self.last = nn.Linear(width, classes)

    def forward(self, x):
        if x.is_floating_point():
            return self.last(self.body(self.first(x.asinh()))[:, -1])
        return self.last(self.body(self.first(x)))


def make_model(params):
    """`params` are the worker's, with `classes` and every size given."""
    name, classes = params["model"], params["classes"]
    if name.startswith("resnet"):
        return torchvision.models.get_model(name, num_classes=classes)
    if name == "vit":
        sizes = [params[size] for size in ("image_size", "patch_size", "layers", "heads", "width")]
        return torchvision.models.VisionTransformer(*sizes, mlp_dim=4 * params["width"], num_classes=classes)
    return SequenceModel({"gpt": Gpt, "lstm": Lstm, "tcn": Tcn}[name], **params)


def make_optimizer(model, params, rate, **options):
    if params.get("optimizer") == "adamw":
        return torch.optim.AdamW(model.parameters(), lr=3e-4, **options)
    return torch.optim.SGD(model.parameters(), lr=rate, momentum=0.9, weight_decay=1e-4, **options)


def autocast(device, params):
    dtype = {"bf16": torch.bfloat16, "fp16": torch.float16}.get(params.get("precision"))
    return torch.autocast(device, dtype, enabled=dtype is not None)


def loss_of(scores, targets):
    return functional.cross_entropy(scores.flatten(0, -2).float(), targets.flatten())
