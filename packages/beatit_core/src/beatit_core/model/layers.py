"""Attention and transformer layers with rotary positions, shared by every network here."""

import math

import torch
from einops import rearrange
from jaxtyping import Bool, Float
from torch import Tensor, nn

Tokens = Float[Tensor, "batch tokens width"]
LONGEST_WAVE = 1000  # in positions, over 2 pi


def waves(positions: Float[Tensor, "*batch"], count: int) -> tuple[Tensor, Tensor]:
    """Cosines and sines of `positions` at `count` geometrically spaced frequencies."""
    frequencies = torch.exp(-math.log(LONGEST_WAVE) * torch.arange(count, device=positions.device) / count)
    angles = positions[..., None] * frequencies
    return angles.cos(), angles.sin()


def _rotate_by_position(heads: Float[Tensor, "batch heads tokens size"]) -> Float[Tensor, "batch heads tokens size"]:
    cos, sin = waves(torch.arange(heads.shape[-2], device=heads.device), heads.shape[-1] // 2)
    first, second = heads.chunk(2, dim=-1)
    return torch.cat([first * cos - second * sin, first * sin + second * cos], dim=-1).to(heads.dtype)


def group_frames(frames: Float[Tensor, "batch time width"], per_token: int) -> Tokens:
    return rearrange(frames, "batch (tokens frames) width -> batch tokens (frames width)", frames=per_token)


def split_tokens(tokens: Tokens, per_token: int) -> Float[Tensor, "batch time width"]:
    return rearrange(tokens, "batch tokens (frames width) -> batch (tokens frames) width", frames=per_token)


class Attention(nn.Module):
    """Pre-norm attention from `tokens` to `memory`, or to themselves. It works at the memory's width."""

    def __init__(self, width: int, heads: int, memory_width: int | None = None) -> None:
        super().__init__()
        inner = memory_width or width
        self.heads = heads
        self.norm = nn.LayerNorm(width)
        self.query = nn.Linear(width, inner, bias=False)
        self.key_value = nn.Linear(inner, 2 * inner, bias=False)
        self.out = nn.Linear(inner, width, bias=False)

    def forward(
        self, tokens: Tokens, memory: Tokens | None = None, readable: Bool[Tensor, "batch memory"] | None = None
    ) -> Tokens:
        normed = self.norm(tokens)
        key, value = self.key_value(normed if memory is None else memory).chunk(2, dim=-1)
        query, key, value = (
            part.unflatten(-1, (self.heads, -1)).transpose(1, 2) for part in (self.query(normed), key, value)
        )
        # Written out, because on a CPU and at these lengths torch's fused attention trains seven times more slowly.
        scores = _rotate_by_position(query * query.shape[-1] ** -0.5) @ _rotate_by_position(key).mT
        if readable is None:
            shares = scores.softmax(dim=-1)
        else:  # a clip with nothing to read gets no update
            shares = scores.masked_fill(~readable[:, None, None], -1e4).softmax(dim=-1) * readable[:, None, None]
        return self.out((shares @ value).transpose(1, 2).flatten(2))


def feed_forward(width: int, hidden: int) -> nn.Sequential:
    return nn.Sequential(nn.LayerNorm(width), nn.Linear(width, hidden), nn.GELU(), nn.Linear(hidden, width))


class EncoderLayer(nn.Module):
    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.attention = Attention(width, heads)
        self.feed_forward = feed_forward(width, 2 * width)
        self.dropout = nn.Dropout(dropout)

    def forward(self, tokens: Tokens) -> Tokens:
        tokens = tokens + self.dropout(self.attention(tokens))
        return tokens + self.dropout(self.feed_forward(tokens))


class Encoder(nn.Module):
    """Groups frames into tokens and passes them through a transformer."""

    def __init__(
        self, inputs: int, width: int, heads: int, layers: int, per_token: int = 1, dropout: float = 0
    ) -> None:
        super().__init__()
        self.per_token = per_token
        self.embed = nn.Linear(inputs * per_token, width)
        self.layers = nn.Sequential(*(EncoderLayer(width, heads, dropout) for _ in range(layers)))
        self.norm = nn.LayerNorm(width)

    def forward(self, frames: Float[Tensor, "batch time inputs"]) -> Tokens:
        return self.norm(self.layers(self.embed(group_frames(frames, self.per_token)).float()))
