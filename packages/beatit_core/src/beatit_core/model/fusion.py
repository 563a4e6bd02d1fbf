"""The three condition encoders and their hierarchical fusion (Huang et al. 2024, section 3)."""

from functools import partial

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor, nn
from torch.nn.functional import layer_norm

from beatit_core.model.config import ModelConfig
from beatit_core.model.layers import Attention, Encoder, Tokens

FrameMask = Bool[Tensor, "batch time"]
FARTHEST_FRAMES = 40  # greater distances share one embedding


def dilation_radius(beat_distance: Tensor, beat_gap: Tensor, *, base_step: int) -> Tensor:
    """Frames that a keyframe reaches on each side: most when it lies on a beat."""
    return (base_step * torch.exp(-2 * beat_distance / beat_gap)).ceil().long()


def _reach(mask: FrameMask, radius: Int[Tensor, "batch time"]) -> Int[Tensor, "batch time"]:
    """The largest `radius[k] - |frame - k|` over the frames k in `mask`."""
    frames = torch.arange(mask.shape[-1], device=mask.device)
    radius = radius.masked_fill(~mask, -2 * max(mask.shape[-1], FARTHEST_FRAMES))
    from_left = (radius + frames).cummax(-1).values - frames
    from_right = (radius - frames).flip(-1).cummax(-1).values.flip(-1) + frames
    return torch.maximum(from_left, from_right)


def dilate(mask: FrameMask, radius: Int[Tensor, "batch time"]) -> FrameMask:
    return _reach(mask, radius) >= 0


def distance_to_nearest(mask: FrameMask) -> Int[Tensor, "batch time"]:
    return (-_reach(mask, torch.zeros_like(mask, dtype=torch.long))).clamp_max(FARTHEST_FRAMES)


class SparseDenseBlock(nn.Module):
    """Spreads the keyframes to their neighbours, and lets the dense conditions read them."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.among_keyframes = Attention(width, heads)
        self.into_music = Attention(width, heads)
        self.into_beats = Attention(width, heads)

    def forward(
        self, keys: Tokens, music: Tokens, beats: Tokens, mask: FrameMask, dilated: FrameMask
    ) -> tuple[Tokens, Tokens, Tokens]:
        keys = keys + self.among_keyframes(keys, readable=dilated) * mask[..., None]
        memory = layer_norm(keys, keys.shape[-1:])
        return keys, music + self.into_music(music, memory, dilated), beats + self.into_beats(beats, memory, dilated)


class ConditionFusion(nn.Module):
    """Music, beats and keyframes become one sequence of tokens, which no noise level affects."""

    def __init__(self, config: ModelConfig, pose_channels: int) -> None:
        super().__init__()
        self.config = config
        width, heads = config.condition_width, config.condition_heads
        encoder = partial(Encoder, width=width, heads=heads, dropout=config.dropout)
        frame_encoder = partial(encoder, layers=config.encoder_layers, per_token=config.frames_per_token)
        self.music_in = nn.Linear(config.music_width, width) if config.music_width else None
        self.no_music = nn.Parameter(torch.randn(width))
        self.beat_distance_in = nn.Embedding(FARTHEST_FRAMES + 2, width)  # the last row stands for "no beats"
        self.keyframe_in = nn.Linear(pose_channels, width)
        self.keyframe_distance_in = nn.Embedding(FARTHEST_FRAMES + 1, width)
        if config.fusion == "concatenation":
            self.joint_encoder = frame_encoder(3 * width, layers=config.encoder_layers + config.dense_layers)
            return
        self.music_encoder, self.beat_encoder, self.keyframe_encoder = (frame_encoder(width) for _ in range(3))
        self.sparse_dense = nn.ModuleList(SparseDenseBlock(width, heads) for _ in config.dilation_steps_frames)
        self.dense_dense = encoder(2 * width, layers=config.dense_layers)

    def forward(
        self,
        music: Float[Tensor, "batch time features"],
        beats: Float[Tensor, "batch time 3"],
        key_poses: Float[Tensor, "batch time pose_channels"],
    ) -> Tokens:
        distance, gap = beats[..., 0], beats[..., 1]
        mask = ~key_poses[..., 0].isnan()
        heard = self.no_music.expand(*mask.shape, -1)
        if self.music_in is not None:
            heard = torch.where(music[..., :1].isnan(), heard, self.music_in(music.nan_to_num()))
        counted = self.beat_distance_in(
            distance.clamp_max(FARTHEST_FRAMES).nan_to_num(FARTHEST_FRAMES + 1).round().long()
        )
        posed = self.keyframe_in(key_poses.nan_to_num())
        posed = posed + self.keyframe_distance_in(distance_to_nearest(mask)) * ~mask[..., None]
        if self.config.fusion == "concatenation":
            return self.joint_encoder(torch.cat([heard, counted, posed], dim=-1))

        streams = self.keyframe_encoder(posed), self.music_encoder(heard), self.beat_encoder(counted)
        for block, step in zip(self.sparse_dense, self.config.dilation_steps_frames, strict=True):
            radius = dilation_radius(distance.nan_to_num(0), gap.nan_to_num(1), base_step=step)
            dilated = mask if self.config.fusion == "undilated" else dilate(mask, radius)
            streams = block(*streams, self._token_mask(mask), self._token_mask(dilated))
            mask = dilated  # otherwise self-attention would never update a keyframe's neighbours
        return self.dense_dense(torch.cat(streams[1:], dim=-1))

    def _token_mask(self, mask: FrameMask) -> Bool[Tensor, "batch tokens"]:
        return mask.unflatten(-1, (-1, self.config.frames_per_token)).any(dim=-1)
