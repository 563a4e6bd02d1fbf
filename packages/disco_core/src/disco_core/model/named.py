"""Frozen networks that a model folder names instead of holding, which keeps the folder small."""

import json
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

from diffusers import AutoencoderKL, ModelMixin
from transformers.utils import logging as transformers_logging

from dance_common import InputError
from dance_common.files import PathLike

__all__ = ["ModelMixin", "NamedVae", "by_name"]  # diffusers looks for a component's base class in its module


def by_name(kind: Any, name: str, **options: Any) -> Any:
    """From a folder or the Hugging Face hub, which is asked only for what has not been fetched before."""
    transformers_logging.disable_progress_bar()
    warnings.filterwarnings("ignore", ".*local_dir_use_symlinks")  # diffusers passes it, and the hub no longer wants it
    with suppress(OSError):
        return kind.from_pretrained(name, local_files_only=True, **options)
    try:
        return kind.from_pretrained(name, **options)
    except (OSError, ValueError) as error:
        raise InputError(
            f"{name}: no such model folder, and it could not be downloaded; check the name and the network, or copy "
            "the Hugging Face cache from a machine that has it."
        ) from error


class NamedVae(AutoencoderKL):
    """Saves its name and the size of its pictures, and no weights."""

    @classmethod
    def named(cls, name: str, sample_size: int) -> "NamedVae":
        pretrained = by_name(AutoencoderKL, name, use_safetensors=True)
        vae = cls.from_config({**pretrained.config, "sample_size": sample_size})
        vae.load_state_dict(pretrained.state_dict(), assign=True)
        vae.source = {"name": name, "sample_size": sample_size}
        return vae.eval()

    @classmethod
    def from_pretrained(cls, folder: PathLike, **options: Any) -> "NamedVae":
        vae = cls.named(**json.loads((Path(folder) / cls.config_name).read_bytes()))
        return vae.type(options.get("dtype") or options.get("torch_dtype") or vae.dtype)

    def save_pretrained(self, folder: PathLike, **_: Any) -> None:
        Path(folder).mkdir(parents=True, exist_ok=True)
        (Path(folder) / self.config_name).write_text(json.dumps(self.source))
