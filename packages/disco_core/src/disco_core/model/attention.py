"""Cross-attention to a person, whose keys and values are the same for every frame and every step."""

import torch
from diffusers.models.attention_processor import Attention
from jaxtyping import Float
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention
from torch.utils.weak import WeakIdKeyDictionary

from disco_core.model.reference import Tokens


class PersonProcessor:
    """A diffusers attention processor, for as many frames of each person. It remembers as long as the tokens live."""

    def __init__(self) -> None:
        self.remembered = WeakIdKeyDictionary()

    def __call__(
        self,
        attn: Attention,
        hidden_states: Float[Tensor, "frames pixels width"],
        encoder_hidden_states: Tokens,
        attention_mask: None = None,
    ) -> Float[Tensor, "frames pixels width"]:
        def heads(values: Tensor) -> Tensor:
            return values.reshape(len(tokens), -1, attn.heads, values.shape[-1] // attn.heads).transpose(1, 2)

        tokens = encoder_hidden_states
        key_value = self.remembered.get(tokens) or (heads(attn.to_k(tokens)), heads(attn.to_v(tokens)))
        if not torch.is_grad_enabled():
            self.remembered[tokens] = key_value
        mixed = scaled_dot_product_attention(heads(attn.to_q(hidden_states)), *key_value)
        return attn.to_out[0](mixed.transpose(1, 2).reshape(hidden_states.shape))
