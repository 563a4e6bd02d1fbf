"""The person, as CLIP's local features."""

from typing import Any

from diffusers import ConfigMixin, ModelMixin
from diffusers.configuration_utils import register_to_config
from jaxtyping import Float
from torch import Tensor, nn
from transformers import CLIPVisionConfig, CLIPVisionModelWithProjection

Tokens = Float[Tensor, "1 tokens width"]


class ReferenceEncoder(ModelMixin, ConfigMixin):
    @register_to_config
    def __init__(self, clip_config: dict[str, Any]) -> None:
        super().__init__()
        config = CLIPVisionConfig(**clip_config)
        self.clip = CLIPVisionModelWithProjection(config)
        self.projection = nn.Linear(config.hidden_size, config.projection_dim, bias=False)

    def forward(self, foreground: Float[Tensor, "1 3 224 224"]) -> Tokens:
        """Every token, the class token too, through DISCO's own projection instead of CLIP's."""
        vision = self.clip.vision_model
        return self.projection(vision.post_layernorm(vision(foreground).last_hidden_state))
