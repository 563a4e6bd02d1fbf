"""Reads from a dance how far each frame is from its nearest pause, differentiably, for the beat loss."""

import torch
from jaxtyping import Float
from torch import Tensor, nn

from beatit_core.model.config import EstimatorConfig
from beatit_core.model.layers import Encoder, feed_forward, split_tokens
from beatit_core.motion.motion import FPS

TYPICAL_DISTANCE_FRAMES = 4


class BeatDistanceEstimator(nn.Module):
    def __init__(self, config: EstimatorConfig) -> None:
        super().__init__()
        self.per_token = config.frames_per_token
        self.encoder = Encoder(24 * 4, config.width, config.heads, config.layers, config.frames_per_token)
        self.head = nn.Sequential(feed_forward(config.width, config.width), nn.Linear(config.width, self.per_token))

    def forward(self, joints: Float[Tensor, "batch time 24 3"]) -> Float[Tensor, "batch time"]:
        velocity = joints.diff(dim=1, append=2 * joints[:, -1:] - joints[:, -2:-1]) * FPS
        speed = (velocity.square().sum(-1) + 1e-4).sqrt()
        pace = speed.mean(dim=(1, 2), keepdim=True)  # pauses do not depend on how fast the dance is as a whole
        features = torch.cat([velocity.flatten(2) / pace / 4, speed / pace - 1], dim=-1)
        return (
            1 + split_tokens(self.head(self.encoder(features)), self.per_token)[..., 0].float()
        ) * TYPICAL_DISTANCE_FRAMES
