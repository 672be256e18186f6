"""A decoder-only Transformer whose feed-forward layers are dense, or a mixture of experts."""

from __future__ import annotations

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

HEAD_WIDTH = 64
EXPANSION = 4
EXPERTS_PER_TOKEN = 2
CAPACITY_FACTOR = 1.25
BALANCE_WEIGHT = 0.01


class Attention(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.heads = max(1, width // HEAD_WIDTH)
        self.project_in = nn.Linear(width, 3 * width)
        self.project_out = nn.Linear(width, width)

    def forward(self, states: Tensor) -> Tensor:
        query, key, value = self.project_in(states).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        attended = functional.scaled_dot_product_attention(query, key, value, is_causal=True)
        return self.project_out(attended.transpose(1, 2).flatten(2))


class Dense(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.up = nn.Linear(width, EXPANSION * width)
        self.down = nn.Linear(EXPANSION * width, width)

    def forward(self, states: Tensor) -> tuple[Tensor, float]:
        return self.down(functional.gelu(self.up(states))), 0.0


class Mixture(nn.Module):
    """Each expert has room for a fixed number of tokens, and those beyond it skip the layer.

    So no shape depends on the data, and every rank uses every weight in every step. With a module for each
    expert, one that got no token would leave DDP without a gradient, and ZeRO-3 with ranks that gather
    different weights.
    """

    def __init__(self, width: int, experts: int) -> None:
        super().__init__()
        self.experts = experts
        self.router = nn.Linear(width, experts, bias=False)
        hidden = EXPANSION * width
        self.up = nn.Parameter(torch.randn(experts, width, hidden) / math.sqrt(width))
        self.down = nn.Parameter(torch.randn(experts, hidden, width) / math.sqrt(hidden))

    def forward(self, states: Tensor) -> tuple[Tensor, Tensor]:
        """Also returns a penalty that is least when the experts get equal shares."""
        tokens = states.flatten(0, 1)
        scores = self.router(tokens).float().softmax(-1)
        # Transposed, so that all first choices are seated before any second choice.
        gates, choices = (part.T.flatten() for part in scores.topk(EXPERTS_PER_TOKEN))
        chosen = choices[:, None] == torch.arange(self.experts, device=choices.device)
        places = (chosen.cumsum(0) * chosen).sum(1) - 1
        capacity = math.ceil(CAPACITY_FACTOR * len(choices) / self.experts)
        spare_seat = self.experts * capacity
        seats = torch.where(places < capacity, choices * capacity + places, spare_seat)

        seated = tokens.new_zeros(spare_seat + 1, tokens.shape[1])
        seated = seated.index_add(0, seats, tokens.repeat(EXPERTS_PER_TOKEN, 1))
        outputs = functional.gelu(seated[:-1].view(self.experts, capacity, -1) @ self.up) @ self.down
        outputs = functional.pad(outputs.flatten(0, 1), (0, 0, 0, 1)).index_select(0, seats)
        mixed = (outputs * gates[:, None].to(outputs.dtype)).view(EXPERTS_PER_TOKEN, *states.shape).sum(0)
        return mixed, self.experts * (chosen.float().mean(0) * scores.mean(0)).sum()


class Block(nn.Module):
    def __init__(self, width: int, experts: int) -> None:
        super().__init__()
        self.attention_norm = nn.LayerNorm(width)
        self.attention = Attention(width)
        self.feed_forward_norm = nn.LayerNorm(width)
        self.feed_forward = Mixture(width, experts) if experts else Dense(width)

    def forward(self, states: Tensor) -> tuple[Tensor, Tensor | float]:
        states = states + self.attention(self.attention_norm(states))
        change, imbalance = self.feed_forward(self.feed_forward_norm(states))
        return states + change, imbalance


class LanguageModel(nn.Module):
    def __init__(self, vocabulary: int, length: int, layers: int, width: int, experts: int) -> None:
        """With no `experts` it is dense."""
        super().__init__()
        self.words = nn.Embedding(vocabulary, width)
        self.positions = nn.Embedding(length, width)
        self.blocks = nn.ModuleList(Block(width, experts) for _ in range(layers))
        self.norm = nn.LayerNorm(width)
        self.head = nn.Linear(width, vocabulary, bias=False)

    def forward(self, tokens: Tensor) -> Tensor:
        """The loss in predicting each token from those before it."""
        inputs, targets = tokens[:, :-1], tokens[:, 1:]
        states = self.words(inputs) + self.positions(torch.arange(inputs.shape[1], device=inputs.device))
        penalty = 0.0
        for block in self.blocks:
            states, imbalance = block(states)
            penalty = penalty + BALANCE_WEIGHT * imbalance
        logits = self.head(self.norm(states)).float()
        return functional.cross_entropy(logits.flatten(0, 1), targets.flatten()) + penalty
