"""The device that a user names, and this process's place among torchrun's."""

import os

import torch

from dance_common.errors import InputError


def checked_device(name: str) -> torch.device:
    try:
        probe = torch.zeros(1, device=name)
        probe.item()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(f"The device {name!r} is not available here; use cpu.") from error
    return probe.device


def is_leader() -> bool:
    """Whether this is the process that writes the outputs."""
    return int(os.environ.get("RANK", 0)) == 0
