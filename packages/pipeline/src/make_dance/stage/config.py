"""How a dance is staged."""

from dataclasses import dataclass


@dataclass(frozen=True)
class StageConfig:
    homing: float = 0.4
    """How hard a generated dance is pulled to the middle. The less the dancer travels, the larger they are framed."""
    most_turning: float = 0.65
    """In radians. A photo shows only the front, so the dancer leans and turns less than the style would."""
    hold_gaze: bool = True
