"""What `disco eval` scores: a renderer's frames against real ones, or a model on a prepared set."""

import tempfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from dance_common import InputError
from disco_core import preprocess
from disco_core.config import Runtime, Sampling
from disco_core.metrics import Comparison, Frames
from disco_core.pipeline import DiscoPipeline
from disco_core.training.clip_files import ClipFile
from disco_core.video import Render
from make_dance.media.clip import open_clip
from make_dance.media.photo import read_photo
from make_dance.media.video import Frame
from make_dance.progress import silent
from make_dance.research.footage import pictures_in

MID_GREY = (128, 128, 128)
SAME_SHAPE = 0.02  # the largest difference between two aspect ratios


def _frames_of(path: Path) -> Frames:
    if not path.is_dir():
        return open_clip(path).frames
    files = pictures_in(path / "images") or pictures_in(path)
    if not files:
        raise InputError(f"{path}: no pictures in it; give a video, or a folder with a picture for each frame.")
    return lambda: (read_photo(file).pixels for file in files)


def _sized(picture: Frame, size: tuple[int, ...], source: Path) -> Frame:
    if abs(picture.shape[1] / picture.shape[0] * size[1] / size[0] - 1) > SAME_SHAPE:
        raise InputError(f"{source}: it has another shape than the rendered frames; render with --size photo.")
    return cv2.resize(picture, size, interpolation=cv2.INTER_AREA)


def compare_files(comparison: Comparison, rendered: Path, real: Path, photo: Path | None) -> None:
    """The real frames are scaled to the rendered ones."""
    made, truth = _frames_of(rendered), _frames_of(real)
    size = next(made()).shape[1::-1]
    still = _sized(read_photo(photo).pixels, size, photo) if photo else None
    comparison.add(
        lambda: (_sized(one, size, rendered) for one in made()),
        lambda: (_sized(one, size, real) for one in truth()),
        still,
    )


@dataclass(frozen=True)
class SetShots:
    """The person, the background and the poses, each from a clip of a set."""

    people: ClipFile
    scenery: ClipFile
    poses: ClipFile
    frames: range
    routing: str = "split"

    def __len__(self) -> int:
        return len(self.frames)

    def _whole_photo(self) -> Image.Image:
        return preprocess.pasted(self.people.picture("picture", 0), self.people.picture("matte", 0), self._scene())

    def _scene(self) -> Image.Image:
        if self.scenery.has_plates:
            return self.scenery.picture("plate", 0)
        picture = self.scenery.picture("picture", 0)
        return Image.composite(Image.new("RGB", picture.size, MID_GREY), picture, self.scenery.picture("matte", 0))

    def person(self) -> tuple[Image.Image, Image.Image]:
        if self.routing == "split":
            return self.people.picture("person", 0), self.people.picture("mask", 0)
        whole = self._whole_photo()
        return whole, Image.new("L", whole.size, 255 * (self.routing == "attention"))

    def pose(self, frame: int) -> Image.Image:
        return self.poses.picture("pose", self.frames[frame])

    def view(self, frame: int) -> int:
        return 0

    def background(self, frame: int) -> Image.Image:
        if self.routing == "attention":
            return Image.new("RGB", (1, 1), MID_GREY)
        return self._scene() if self.routing == "split" else self._whole_photo()

    start = background


@dataclass(frozen=True)
class SetRenderer:
    pipeline: DiscoPipeline
    sampling: Sampling
    runtime: Runtime
    seed: int = 0

    def __call__(self, people: ClipFile, scenery: ClipFile, poses: ClipFile, frames: range) -> list[Frame]:
        """The model's own pictures, with nothing matted."""
        shots = SetShots(people, scenery, poses, frames, self.pipeline.config.routing)
        with tempfile.TemporaryDirectory() as folder:
            render = Render(self.pipeline, shots, self.sampling, self.runtime, self.seed, Path(folder))
            render.run(partial(silent, ""))
            return list(render.frames())


def real_frame(clip: ClipFile, frame: int, size: int) -> Frame:
    return np.array(preprocess.square(clip.picture("picture", frame), size))


def compare_clip(comparison: Comparison, renderer: SetRenderer, clip: ClipFile, every: int = 1) -> list[Frame]:
    """The first frame is the photo, and the others are rendered and scored. Returns those."""
    frames, size = range(1, clip.frames, every), renderer.pipeline.resolution
    made, real = renderer(clip, clip, clip, frames), [real_frame(clip, frame, size) for frame in frames]
    given = clip.keypoints(size)[frames]
    comparison.add(made.__iter__, real.__iter__, real_frame(clip, 0, size), given if np.isfinite(given).any() else None)
    return made
