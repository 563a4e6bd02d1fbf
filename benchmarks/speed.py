"""Time each feature as users call it, warm, beside a baseline from the same run.

    python benchmarks/speed.py [--photo FILE] [--song FILE] [--long]

The song is repeated to each length. `--long` adds a five-minute video and a ten-minute dance.
"""

import argparse
import tempfile
import time
from pathlib import Path

import torch
from imageio_ffmpeg import get_ffmpeg_exe

from beatit_core import BeatIt, Direction
from beatit_core.direction import write_brief
from beatit_core.model.config import ModelConfig
from beatit_core.model.denoiser import Context, DanceModel
from beatit_core.performance import perform
from make_dance import make_dance, samples
from make_dance.media.audio import read_song
from measure import run

EDGE_WINDOWS, EDGE_STEPS = 11, 50  # for 30 s, each step guided


def repeated(song: Path, seconds: int, folder: Path) -> Path:
    path = folder / f"{seconds}.flac"
    run(get_ffmpeg_exe(), "-y", "-stream_loop", -1, "-i", song, "-t", seconds, path)
    return path


@torch.inference_mode()
def edge_cpu_seconds() -> float:
    """One step of a denoiser of EDGE's size, which is the paper config's, times EDGE's steps."""
    config = ModelConfig()
    model, batch = DanceModel(config).eval(), 2 * EDGE_WINDOWS
    tokens = torch.randn(batch, config.window_frames, config.width)
    noisy, context = (
        torch.randn(batch, config.window_frames, model.codec.channels),
        Context(tokens, tokens, tokens[:, 0]),
    )
    for _ in range(2):
        started = time.process_time()
        model.denoise(noisy, torch.ones(batch), context)
    return (time.process_time() - started) * EDGE_STEPS


def time_sampling(song: Path) -> None:
    choreographer, brief = BeatIt.from_pretrained(), write_brief(read_song(song), Direction())
    for _ in range(2):
        started = time.process_time()
        perform(choreographer.model, brief, choreographer.sampling, 0)
    ours, edge = time.process_time() - started, edge_cpu_seconds()
    print(
        f"sampling and clean-up, 30 s: {ours:.1f} CPU s; at EDGE's size {edge:.0f} CPU s, {edge / ours:.0f} times that"
    )


def time_video(photo: Path, song: Path, seconds: int, folder: Path, *options: str) -> None:
    video = folder / "video.mp4"
    cost = run("make-dance", "--photo", photo, "--song", repeated(song, seconds, folder), "-o", video, *options)
    encoding = run(get_ffmpeg_exe(), "-y", "-i", video, "-c:v", "libx264", "-preset", "veryfast", folder / "again.mp4")
    ratios = f"{cost.seconds / seconds:.2f} of its length, {cost.seconds / encoding.seconds:.1f} times re-encoding it"
    print(f"make-dance {' '.join(options)}, {seconds} s: {cost}; {ratios}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--photo", type=Path)
    parser.add_argument("--song", type=Path)
    parser.add_argument("--long", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        photo = options.photo or samples.write_photo(folder / "dancer.png")
        song = options.song or samples.write_song(folder / "song.wav")
        run("make-dance", "--photo", photo, "--song", song, "--duration", 1, "-o", folder / "warm.mp4")
        print("make-dance --help:", run("make-dance", "--help"))
        for seconds, more in (
            (3, ()),
            (30, ("--size", "1080x1920")),
            (30, ("--renderer", "pose")),
            *[(300, ())] * options.long,
            (30, ()),
        ):
            time_video(photo, song, seconds, folder, *more)
        print("disco poses, 30 s:", run("disco", "poses", folder / "video.mp4", "-o", folder / "poses.json"))
        for seconds, suffix in ((30, "npz"), (30, "glb"), (10, "mp4"), *[(600, "npz")] * options.long):
            cost = run(
                "beatit", "generate", "--song", repeated(song, seconds, folder), "-o", folder / f"dance.{suffix}"
            )
            print(f"beatit generate -o dance.{suffix}, {seconds} s: {cost}", flush=True)
        print("beatit beats, 30 s:", run("beatit", "beats", folder / "30.flac"))

        time_sampling(folder / "30.flac")
        make_dance(photo, song, folder / "warm.mp4", duration=1)
        started = time.perf_counter()
        make_dance(photo, folder / "30.flac", folder / "video.mp4")
        print(f"make_dance() in a running program, 30 s: {time.perf_counter() - started:.1f} s")


if __name__ == "__main__":
    main()
