"""Songs in: any file with a sound track."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from beatit_core.music.song import Song
from beatit_core.music.spectra import SAMPLE_RATE
from dance_common import InputError
from dance_common.files import PathLike, existing_file
from make_dance.media.ffmpeg_process import FfmpegError, running, source

LONGEST_SONG_S = 1800


@dataclass(frozen=True)
class SoundTrack:
    """The part of a song that goes with a video."""

    path: Path
    start: float = 0.0


def sound_of(path: Path) -> Any:
    """The first sound track, timed by counting samples, so that the analysis and the video agree on every moment."""
    return source(path)["a:0"].filter("asetpts", "N/SR/TB")


def has_sound(path: Path) -> bool:
    try:
        with running(sound_of(path).output("pipe:", format="null", t=0.1)):
            pass
    except FfmpegError:
        return False
    return True


def read_song(path: PathLike) -> Song:
    file = existing_file(path, "song")
    mono = sound_of(file).output("pipe:", format="f32le", ac=1, ar=SAMPLE_RATE, t=LONGEST_SONG_S + 1)
    try:
        with running(mono) as process:
            samples = np.frombuffer(process.communicate()[0], np.float32)
    except FfmpegError as error:
        raise InputError(
            f"{file}: it has no sound that can be read; give an mp3, m4a, wav, flac or ogg file."
        ) from error
    if len(samples) > LONGEST_SONG_S * SAMPLE_RATE:
        raise InputError(f"{file}: longer than {LONGEST_SONG_S // 60} minutes; cut out the part to dance to.")
    return Song(samples, SAMPLE_RATE, str(file))
