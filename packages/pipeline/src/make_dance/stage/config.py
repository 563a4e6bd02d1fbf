"""How a dance is staged."""

from dataclasses import dataclass


@dataclass(frozen=True)
class StageConfig:
    homing: float = 0.4
    """How hard a generated dance is pulled to the middle. The less the dancer travels, the larger they are framed."""
    turning: float = 0.45
    """What a generated dance is asked for, in radians. A photo shows only the front, so it is less than usual."""
    hold_gaze: bool = True
