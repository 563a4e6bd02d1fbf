"""Videos in: upright, with square pixels and an even frame rate, one frame at a time."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial
from pathlib import Path

import numpy as np

from dance_common import InputError
from dance_common.files import PathLike, existing_file
from make_dance.media.ffmpeg_process import FfmpegError, running, source
from make_dance.media.video import Frame

LONGEST_SIDE_PX, HIGHEST_FPS, LONGEST_CLIP_S = 1920, 60, 1800  # larger and faster clips are reduced on reading


@dataclass(frozen=True)
class Clip:
    path: Path
    size: tuple[int, int]
    fps: Fraction

    def frames(self) -> Iterator[Frame]:
        width, height = self.size
        picture = source(self.path)["V:0"].filter("fps", self.fps, start_time=0).filter("scale", width, height)
        try:
            with running(picture.output("pipe:", format="rawvideo", pix_fmt="rgb24")) as process:
                assert process.stdout
                for index, pixels in enumerate(iter(partial(process.stdout.read, width * height * 3), b"")):
                    if index > LONGEST_CLIP_S * self.fps:
                        raise InputError(f"{self.path}: longer than {LONGEST_CLIP_S // 60} minutes; cut out the dance.")
                    yield np.frombuffer(pixels, np.uint8).reshape(height, width, 3)
        except FfmpegError as error:
            raise InputError(f"{self.path}: the video is damaged ({error}); export it again.") from error

    def count_frames(self) -> int:
        """By decoding it, small: containers misstate their length."""
        return sum(1 for _ in replace(self, size=(16, 16)).frames())


def open_clip(path: PathLike) -> Clip:
    """There is no ffprobe, so the size and rate are read from the header of one decoded frame."""
    file = existing_file(path, "video")
    try:
        with running(source(file)["V:0"].output("pipe:", format="yuv4mpegpipe", pix_fmt="gray", vframes=1)) as process:
            header = re.match(rb"YUV4MPEG2 W(\d+) H(\d+) F(\d+):(\d+) I. A(\d+):(\d+)", process.communicate()[0])
    except FfmpegError:
        header = None
    if not header:
        raise InputError(f"{file}: it has no video that can be read; give an mp4, mov or webm file.")
    width, height, frames, seconds, pixel_width, pixel_height = map(int, header.groups())
    size = np.array([width * (pixel_width / pixel_height if pixel_width else 1), height])
    width, height = (size * min(LONGEST_SIDE_PX / size.max(), 1) / 2).round().astype(int).tolist()
    return Clip(file, (2 * width, 2 * height), min(Fraction(frames, seconds), Fraction(HIGHEST_FPS)))
