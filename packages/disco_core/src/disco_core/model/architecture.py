"""The networks' sizes. The released ones are those of sd-image-variations: Stable Diffusion 1 and CLIP ViT-L/14."""

import json
from typing import Any

from dance_common import InputError
from dance_common.files import PathLike
from dance_common.text import read_text

Architecture = dict[str, Any]
"""Constructor arguments under `unet`, `vae`, `clip` and `scheduler`, and the list `pose_embedding_channels`."""

RELEASED: Architecture = {
    "unet": {"sample_size": 64, "cross_attention_dim": 768},  # the rest are diffusers' defaults
    "vae": {
        "down_block_types": ["DownEncoderBlock2D"] * 4,
        "up_block_types": ["UpDecoderBlock2D"] * 4,
        "block_out_channels": [128, 256, 512, 512],
        "layers_per_block": 2,
        "sample_size": 256,
    },
    "clip": {
        "hidden_size": 1024,
        "intermediate_size": 4096,
        "num_hidden_layers": 24,
        "num_attention_heads": 16,
        "patch_size": 14,
        "projection_dim": 768,
    },
    "scheduler": {
        "beta_start": 0.00085,
        "beta_end": 0.012,
        "beta_schedule": "scaled_linear",
        "clip_sample": False,
        "set_alpha_to_one": False,
        "steps_offset": 1,
    },
    "pose_embedding_channels": [16, 32, 96, 256],
}


def read_architecture(path: PathLike) -> Architecture:
    file, text = read_text(path, "model config")
    try:
        given = json.loads(text)
        return {name: type(released)(given[name]) for name, released in RELEASED.items()}
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{file}: not a DISCO config; it must be a JSON object with {', '.join(RELEASED)}.") from error
