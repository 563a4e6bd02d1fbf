"""How much signal and how much noise a sample holds at each noise level, from 0 (clean) to 1 (pure noise)."""

import math
from collections.abc import Callable

from torch import Tensor

Schedule = Callable[[Tensor], tuple[Tensor, Tensor]]
COSINE_OFFSET = 0.008  # Nichol and Dhariwal 2021


def cosine(level: Tensor) -> tuple[Tensor, Tensor]:
    start = COSINE_OFFSET / (1 + COSINE_OFFSET)
    signal = ((start + level * (1 - start)) * math.pi / 2).cos() / math.cos(start * math.pi / 2)
    return signal, (1 - signal**2).clamp_min(0).sqrt()


def straight(level: Tensor) -> tuple[Tensor, Tensor]:
    return 1 - level, level


SCHEDULES: dict[str, Schedule] = {"cosine": cosine, "straight": straight}
