"""A photo and a song become a video."""

import logging
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from beatit_core import Direction, Motion, Song
from beatit_core.direction import span_of
from beatit_core.music.beat_files import format_beats
from dance_common import InputError
from dance_common.files import PathLike, atomic_write, unused_name, writable_file
from disco_core.pose.keypoints import write_poses
from make_dance.body.figure import build_figure
from make_dance.body.portrait import analyse
from make_dance.choreography import DanceOptions
from make_dance.media.audio import SoundTrack, read_song
from make_dance.media.photo import read_photo
from make_dance.media.video import VIDEO_SUFFIXES, write_video
from make_dance.progress import Report, counted, silent
from make_dance.renderers import avatar, pose
from make_dance.settings import load_settings
from make_dance.stage.camera import Size
from make_dance.stage.scene import Background, Scene, stage

RENDERERS = {"avatar": avatar.render, "pose": pose.render}
KEPT_FILES = ("dance.npz", "beats.txt", "poses.json", "pose.mp4")
SIDE_LIMITS_PX, FPS_LIMITS = (64, 4096), (1, 120)
log = logging.getLogger(__name__)


def _frame_size(size: str | Size, photo_size: Size) -> Size:
    """H.264 in yuv420p needs even sides, so an odd one loses a pixel."""
    sides: Sequence[int] = photo_size if size == "photo" else ()
    if match := re.fullmatch(
        r"\s*(\d+)\s*[xX\u00d7]\s*(\d+)\s*", size if isinstance(size, str) else "x".join(map(str, size))
    ):
        sides = [int(side) for side in match.groups()]
    if not sides or not all(SIDE_LIMITS_PX[0] <= side <= SIDE_LIMITS_PX[1] for side in sides):
        raise InputError(
            "--size {}: give `photo` or WIDTHxHEIGHT, each side from {} to {} pixels.".format(size, *SIDE_LIMITS_PX)
        )
    return sides[0] // 2 * 2, sides[1] // 2 * 2


def _recorded(path: PathLike, song: Song | None, direction: Direction) -> Motion:
    """A motion file plays from its own beginning, and ends with itself or the song."""
    motion = Motion.load(path)
    seconds = span_of(song, direction.start, direction.duration) if song else direction.duration or motion.duration
    return motion.cut(0, max(round(seconds * motion.fps), 1))


def _write(scene: Scene, renderer: str, path: Path, sound: SoundTrack | None, report: Report) -> None:
    count, name = len(scene.motion), f"Rendering the {renderer}"
    report(name, 0, count)
    write_video(
        path,
        counted(RENDERERS[renderer](scene), count, name, report),
        count,
        scene.camera.size,
        scene.motion.fps,
        sound,
    )


def make_dance(
    photo: PathLike,
    song: PathLike | None = None,
    output: PathLike | None = None,
    *,
    motion: PathLike | None = None,
    background: PathLike | None = None,
    size: str | Size = "720x1280",
    fps: float = 30,
    renderer: str = "auto",
    keep: PathLike | None = None,
    overrides: Sequence[str] = (),
    report: Report = silent,
    **dance_options: Any,
) -> Path:
    """Make the video and return its path. The keywords are the command's options; bad input raises `InputError`.

    `dance_options` are start, duration, style, seed, bpm, beats, every, accent, keyframes, dance_model and device.
    `overrides` are `--set`'s, and `report` is called with each stage's name, its work done and its work in all.
    """
    options, settings = DanceOptions(**dance_options), load_settings(overrides)
    direction = options.direction(turning=settings.stage.turning)
    if song is None and motion is None:
        raise InputError("There is nothing to dance to; give --song, --motion or both.")
    if renderer not in ("auto", *RENDERERS):
        raise InputError(f"--renderer {renderer}: there is no such renderer; choose auto, {' or '.join(RENDERERS)}.")
    if not FPS_LIMITS[0] <= fps <= FPS_LIMITS[1]:
        raise InputError("--fps {:g}: give {} to {} frames a second.".format(fps, *FPS_LIMITS))
    inputs = (
        photo,
        song,
        motion,
        background,
        options.beats,
        options.keyframes,
        *(one.source for one in direction.keyframes),
    )
    video = writable_file(output or unused_name("dance.mp4"), inputs)
    if video.suffix.lower() not in VIDEO_SUFFIXES:
        raise InputError(f"{video}: the output is an mp4 video; end its name with .mp4.")
    kept = [writable_file(Path(keep) / name, inputs) for name in KEPT_FILES] if keep is not None else []
    if video.resolve() in (file.resolve() for file in kept):
        raise InputError(f"{video}: --keep writes a file of that name; choose another for the output.")

    picture = read_photo(photo)
    frame_size = _frame_size(size, picture.size)
    backdrop: Background = "blur" if background == "blur" else None if background is None else read_photo(background)
    music = None if song is None else read_song(song)
    seconds = span_of(music, direction.start, direction.duration) if music else None
    recorded = None if motion is None else _recorded(motion, music, direction)
    portrait = analyse(picture)

    if recorded is None:
        assert music
        dance, staging = options.dance(music, direction, settings.dance_sampling, report), settings.stage
    else:
        dance, staging, seconds = recorded, replace(settings.stage, homing=0), recorded.duration
    if renderer == "auto":
        renderer = "avatar"
        log.info("Using the avatar renderer, which runs on any CPU.")
    report("Fitting the body", 0, 1)
    frames = max(round((seconds or 0) * fps), 1)
    scene = stage(build_figure(portrait), dance, frame_size, fps, frames, backdrop, staging, as_photo=size == "photo")
    report("Fitting the body", 1, 1)

    sound = None if song is None else SoundTrack(Path(song), direction.start)
    _write(scene, renderer, video, sound, report)
    if kept:
        dance_file, beats_file, poses_file, pose_video = kept
        dance.save(dance_file)
        with atomic_write(beats_file) as partial:
            partial.write_text(format_beats(dance.beats + direction.start))
        write_poses(poses_file, scene.poses, frame_size, fps)
        _write(scene, "pose", pose_video, sound, report)
    return video
