"""What sets the ten styles apart, and which one suits a song."""

from typing import NamedTuple

import numpy as np

from beatit_core.music.features import FEATURES, Features
from beatit_core.music.tracker import Beats

PUNCH_PERCENTILE = 97
TEMPO_WEIGHT = 3  # a ratio of tempos counts this many times the same ratio of punch
USUAL_BPM, USUAL_PUNCH_DB = 110, 6


class Character(NamedTuple):
    intensity_m_s: float
    turning_rad: float
    """Both are what the model is asked for at the song's loudest. They follow AIST++'s livelier dances of the style."""
    bpm: float
    punch_db: float
    """The music that it suits: its tempo, and how sharply its level rises at the onsets."""


CHARACTERS = {
    "break": Character(1.4, 0.9, 112, 11),
    "pop": Character(0.7, 0.7, 94, 11),
    "lock": Character(1.2, 0.85, 110, 3.6),
    "middle-hip-hop": Character(1.55, 0.85, 104, 6.5),
    "la-hip-hop": Character(1.25, 0.85, 90, 5),
    "house": Character(1.5, 0.88, 126, 7.5),
    "waack": Character(1.2, 0.95, 132, 3.8),
    "krump": Character(1.15, 0.7, 78, 9),
    "street-jazz": Character(0.9, 0.85, 72, 3.2),
    "ballet-jazz": Character(1.55, 0.95, 100, 2.1),
}
UPRIGHT_RELATIVES = {"break": "house", "ballet-jazz": "street-jazz"}  # of the styles that go to the floor, or spin


def suited_style(beats: Beats, features: Features | None, *, upright: bool = False) -> str:
    """The style whose music is most like this."""
    bpm = 60 / np.median(np.diff(beats)) if len(beats) > 1 else USUAL_BPM
    has_onsets = features is not None and features.shape[1] == FEATURES
    punch = (
        np.percentile(features[:, 0], PUNCH_PERCENTILE) + 1e-3
        if features is not None and has_onsets
        else USUAL_PUNCH_DB
    )
    unlikeness = {
        name: np.hypot(TEMPO_WEIGHT * np.log(bpm / character.bpm), np.log(punch / character.punch_db))
        for name, character in CHARACTERS.items()
    }
    style = min(unlikeness, key=unlikeness.__getitem__)
    return UPRIGHT_RELATIVES.get(style, style) if upright else style
