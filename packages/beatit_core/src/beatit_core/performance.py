"""A brief says what to dance, on the dance's own clock; `perform` has the model dance it."""

from dataclasses import dataclass, field, replace

import numpy as np
import torch
from jaxtyping import Float
from scipy.ndimage import gaussian_filter1d

from beatit_core.model.conditions import Conditions, beat_condition, unknown
from beatit_core.model.config import STYLES
from beatit_core.model.denoiser import DanceModel
from beatit_core.model.sampling import Progress, Rows, SamplingConfig, sample
from beatit_core.motion import rotations as rot
from beatit_core.motion import skeleton
from beatit_core.motion.cleanup import clean_up
from beatit_core.motion.contacts import detect_contacts
from beatit_core.motion.motion import FPS, Motion
from beatit_core.motion.pins import Pins

LOOP_RUN_UP_FRAMES = 450  # cleaned before and after a loop, so that its two ends are treated alike
COLOUR_SMOOTHING_S = 0.2
SHORTEST_GAP_S = 0.2  # between the last beat of a loop and its first


@dataclass(frozen=True)
class Brief:
    frames: int
    beats: Float[np.ndarray, " beats"] = field(default_factory=lambda: np.zeros(0))
    """Seconds from the first frame; those just outside the dance count too."""
    music: Float[np.ndarray, "frames features"] | None = None
    """Standardised, at 30 fps."""
    style: str | None = None
    intensity: Float[np.ndarray, " frames"] | float = np.nan
    accent: float = np.nan
    turning: Float[np.ndarray, " frames"] | float = np.nan
    """This and the two before it are `conditions.TRAITS`; NaN leaves one to the model."""
    pins: Pins | None = None
    loop: bool = False


def _timeline_beats(brief: Brief) -> Float[np.ndarray, " beats"]:
    """The beats, repeated before and after the dance if it is a loop."""
    duration = brief.frames / FPS
    inside = brief.beats[(brief.beats >= 0) & (brief.beats < duration)]
    if not brief.loop or not len(inside):
        return brief.beats
    inside = inside[:-1] if len(inside) > 1 and inside[0] + duration - inside[-1] < SHORTEST_GAP_S else inside
    turns = LOOP_RUN_UP_FRAMES // brief.frames + 1
    return (inside + duration * np.arange(-turns, turns + 1)[:, None]).ravel()


def _conditions(model: DanceModel, brief: Brief, pinned_rows: Rows) -> Conditions:
    frames, width = brief.frames, model.config.music_width
    style = unknown(frames, len(STYLES))
    if brief.style:
        style = torch.eye(len(STYLES))[STYLES.index(brief.style)].expand(frames, -1)
    traits = np.stack(np.broadcast_arrays(np.zeros(frames) + brief.intensity, brief.accent, brief.turning), axis=1)
    music = brief.music if brief.music is not None and brief.music.shape[1] == width else None
    return Conditions(
        music=torch.from_numpy(music).float() if music is not None else unknown(frames, width),
        beats=beat_condition(_timeline_beats(brief) * FPS, frames),
        keyframes=pinned_rows,
        style=style,
        traits=torch.from_numpy(traits).float(),
    )


def _decode(model: DanceModel, rows: Rows) -> tuple[Motion, Float[np.ndarray, "time 4"]]:
    rotations, root, _, contacts = (values.cpu().double().numpy() for values in model.codec.decode(rows))
    body = rot.orthonormalise(rotations[:, : skeleton.BODY_JOINTS])
    hands = body[:, skeleton.PARENTS[skeleton.BODY_JOINTS :]]
    return Motion(np.concatenate([body, hands], axis=1), root), contacts


def perform(
    model: DanceModel,
    brief: Brief,
    config: SamplingConfig,
    seed: int,
    progress: Progress | None = None,
    *,
    paste_keyframes: bool = False,
) -> Motion:
    """`paste_keyframes` is EDGE's way with keyframes, there to be compared with: the model is not told of them."""
    pins = brief.pins or Pins.none(brief.frames)
    rows = model.codec.pack(pins.motion, detect_contacts(pins.motion))
    conditions = _conditions(model, brief, rows.where(torch.from_numpy(pins.posed)[:, None], torch.nan))
    # Pasting a lone frame makes a pop, but inside a span it costs nothing and gives the model the true movement.
    in_span = np.convolve(pins.posed, np.ones(3))[1:-1] == 3
    kept = rows.where(torch.from_numpy(in_span)[:, None], torch.nan)
    if paste_keyframes:
        model.codec.pose(kept)[:] = model.codec.pose(conditions.keyframes)
        conditions = conditions.without("keyframes")
    colour = None
    if brief.music is not None:
        colour = torch.from_numpy(gaussian_filter1d(brief.music, COLOUR_SMOOTHING_S * FPS, axis=0)).float()
    sampled = sample(model, conditions, config, seed, kept=kept, loop=brief.loop, colour=colour, progress=progress)

    run_up = LOOP_RUN_UP_FRAMES if brief.loop else 0
    frames = np.arange(-run_up, brief.frames + run_up) % brief.frames
    motion, contacts = _decode(model, sampled[frames])
    if brief.loop:  # a loop must end where it began
        travel = (motion.root[brief.frames] - motion.root[0]) * [1, 1, 0]
        motion = motion.shifted(-np.arange(len(motion))[:, None] * travel / brief.frames)
    motion = replace(motion, beats=_timeline_beats(brief) + run_up / FPS).cut(0, len(motion))
    if config.clean_up:
        motion = clean_up(motion, contacts, pins.taken(frames))
    return motion.cut(run_up, run_up + brief.frames)
