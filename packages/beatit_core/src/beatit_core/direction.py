"""From a song and a user's wishes to a brief: which beats, how big, and which frames are fixed."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike
from scipy.ndimage import binary_erosion

from beatit_core.keyframes import Keyframe
from beatit_core.model.config import STYLES
from beatit_core.motion.motion import FPS, Motion
from beatit_core.motion.pins import Pins, standing
from beatit_core.music.features import music_features, standardise
from beatit_core.music.song import Song
from beatit_core.music.spectra import FEATURE_FPS
from beatit_core.music.tracker import Beats
from beatit_core.performance import Brief
from beatit_core.styles import CHARACTERS, suited_style
from dance_common import InputError

HALF_TIME_ABOVE_BPM = 165
BPM_LIMITS = (20, 400)
ENERGY_BY_LOUDNESS = {-30: 0.16, -20: 0.28, -12: 0.55, -6: 0.82, 0: 1.0}  # dB to a share of the style's intensity
CALM_TURNING_RAD = 0.2
ACCENT_DEPTHS = (0.2, 0.95)  # the drop in speed on a beat at accents 0 and 1
SETTLING_S = 0.6  # to come to rest when the music stops, and to get going before it starts
SHORTEST_LOOP_S = 1
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Direction:
    """Times and beat numbers count from the start of the song, whatever `start` is."""

    start: float = 0.0
    duration: float | None = None
    """By default, and at most, the rest of the song."""
    style: str | None = None
    """One of `STYLES`; by default the music chooses."""
    beats: ArrayLike | None = None
    """Seconds, in any pattern; by default they are heard."""
    bpm: float | None = None
    every: int | None = None
    """Dance to every n-th beat; by default to each, or to every second one of a very fast song."""
    accent: float = 0.5
    """From 0, smooth, to 1, sharp."""
    most_turning: float = math.inf
    """A limit on how far the torso leans and turns from the front, as a mean in radians. Styles ask for 0.7 to 0.95."""
    upright: bool = False
    """Keep the music from choosing a style that spins or goes to the floor."""
    keyframes: Sequence[Keyframe] = ()
    continue_from: Motion | None = None
    """The dance begins with this motion."""
    redo: tuple[Motion, float, float] | None = None
    """A dance that began at `start`, and the times between which to replace it."""
    loop: bool = False

    def __post_init__(self) -> None:
        faults = {
            f"There is no style {self.style!r}; choose one of {', '.join(STYLES)}.": self.style not in (None, *STYLES),
            f"The duration is {self.duration} s; give at least one frame's.": self.duration is not None
            and not self.duration >= 1 / FPS,
            f"The accent is {self.accent}; give a number from 0 to 1.": not 0 <= self.accent <= 1,
            f"Cannot dance to every {self.every} beats; give a whole number from 1 up.": self.every is not None
            and (self.every < 1 or self.every % 1 != 0),
            f"The tempo is {self.bpm}; give {BPM_LIMITS[0]} to {BPM_LIMITS[1]} beats a minute.": self.bpm is not None
            and not BPM_LIMITS[0] <= self.bpm <= BPM_LIMITS[1],
            "Both beats and a tempo were given; give only one.": self.beats is not None and self.bpm is not None,
            "Continuing, redoing and looping exclude each other; ask for one.": (self.continue_from is not None)
            + (self.redo is not None)
            + self.loop
            > 1,
        }
        for message, applies in faults.items():
            if applies:
                raise InputError(message)


def span_of(song: Song, start: float, duration: float | None) -> float:
    """The length in seconds of the part of the song that is asked for."""
    if not 0 <= start < song.duration - 1 / FPS:
        raise InputError(
            f"{song.name}: it lasts {song.duration:.1f} s, so nothing starts at {start:g} s; start earlier."
        )
    return min(song.duration - start, duration or np.inf)


def _all_beats(song: Song, direction: Direction) -> Beats:
    if direction.beats is None:
        return song.beats if direction.bpm is None else song.beats_at(direction.bpm)
    beats = np.unique(np.asarray(direction.beats, float))
    if not np.isfinite(beats).all() or not ((beats >= 0) & (beats <= song.duration)).any():
        raise InputError(
            f"{song.name}: none of the given beats lies in its {song.duration:.1f} s; give them in seconds."
        )
    return beats


def _danced_beats(beats: Beats, every: int | None) -> Beats:
    is_fast = len(beats) > 1 and 60 / np.median(np.diff(beats)) > HALF_TIME_ABOVE_BPM
    return beats[:: int(every or 1 + is_fast)]


def _pins(direction: Direction, beats: Beats, silence: np.ndarray) -> Pins:
    frames = len(silence)
    span = f"{direction.start:g} to {direction.start + frames / FPS:.1f} s"
    pins = Pins.none(frames).adding(
        binary_erosion(silence, np.ones(2 * round(SETTLING_S * FPS) + 1), border_value=1), standing()
    )
    if direction.continue_from is not None:
        given = direction.continue_from.resampled(FPS)
        if len(given) >= frames:
            raise InputError(f"The motion to continue already fills the {frames / FPS:.1f} s asked for; ask for more.")
        pins = pins.adding(slice(len(given)), given, placed=True)
    if direction.redo is not None:
        given, (first, last) = (
            direction.redo[0].resampled(FPS),
            (round((time - direction.start) * FPS) for time in direction.redo[1:]),
        )
        if not 0 <= first < min(last, frames):
            raise InputError(f"The span to redo must run forward, from {span}.")
        kept = np.r_[:first, min(last, frames) : frames]
        pins = pins.adding(kept, given.at(kept / FPS), placed=True)
    for keyframe in direction.keyframes:
        seconds = keyframe.seconds(beats)
        frame = round((seconds - direction.start) * FPS)
        if not 0 <= frame <= frames:
            raise InputError(f"{keyframe.name}: {seconds:.2f} s is outside the dance; give {span}.")
        frame = min(frame, frames - 1)
        pins = pins.adding(slice(frame, frame + 1), keyframe.pose)
    return pins


def expression(brief: Brief, style: str, loudness_db: Float[np.ndarray, " frames"], direction: Direction) -> Brief:
    """`brief`, with how it is to be danced."""
    character = CHARACTERS[style]
    energy = np.interp(loudness_db, list(ENERGY_BY_LOUDNESS), list(ENERGY_BY_LOUDNESS.values()))
    turning = min(character.turning_rad, direction.most_turning)
    return replace(
        brief,
        style=style,
        intensity=energy * character.intensity_m_s,
        accent=float(np.interp(direction.accent, (0, 1), ACCENT_DEPTHS)),
        turning=CALM_TURNING_RAD + energy * (turning - CALM_TURNING_RAD),
    )


def write_brief(song: Song, direction: Direction) -> Brief:
    seconds = span_of(song, direction.start, direction.duration)
    if direction.redo is not None:
        seconds = min(seconds, direction.redo[0].duration)
    if direction.loop and seconds < SHORTEST_LOOP_S:
        raise InputError(f"A loop of {seconds:.1f} s is too short; give it at least {SHORTEST_LOOP_S} s.")
    times = direction.start + np.arange(max(round(seconds * FPS), 1)) / FPS

    def at_frames(values: Float[np.ndarray, "frames ..."], fps: int) -> Float[np.ndarray, "time ..."]:
        return values[np.minimum((times * fps).round().astype(int), len(values) - 1)]

    beats = _all_beats(song, direction)
    if not len(beats):
        log.warning("%s: no beat was heard, so the dance is free; give a tempo or a beat list to set one.", song.name)
    features, danced = music_features(song.samples, beats), _danced_beats(beats, direction.every)
    music = at_frames(standardise(features), FEATURE_FPS)
    pins = _pins(direction, beats, at_frames(song.silence, FPS))
    brief = Brief(len(times), danced - direction.start, music, pins=pins, loop=direction.loop)
    style = direction.style or suited_style(_danced_beats(beats, None), features, upright=direction.upright)
    return expression(brief, style, at_frames(song.loudness_db, FPS), direction)
