"""The `make-dance` command."""

import tempfile
from pathlib import Path
from typing import Annotated

import typer

from dance_common import InputError
from make_dance.cli import common

PICTURE = "The picture"
EXAMPLES = """Examples:\n
make-dance --photo me.jpg --song x.mp3\n
make-dance --photo me.jpg --song x.mp3 --start 1:05 --duration 15 --style house -o chorus.mp4\n
make-dance --demo"""

app = common.new_app("Turn a photo and a song into a video of that person dancing on the beat.")


@app.command(epilog=EXAMPLES, no_args_is_help=True)
def command(
    photo: Annotated[Path | None, typer.Option(help="One person, ideally standing and seen from head to toe.")] = None,
    song: Annotated[Path | None, typer.Option(help="Any file with a sound track.")] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The video.", show_default="dance.mp4, or the next free name")
    ] = None,
    motion: Annotated[
        Path | None, typer.Option(help="Play this .npz, .bvh, .glb or .pkl file instead of making a dance.")
    ] = None,
    demo: Annotated[
        bool, typer.Option("--demo", help="Use a drawn dancer and a synthesised song for whichever is not given.")
    ] = False,
    keep: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Also write dance.npz, beats.txt, poses.json and pose.mp4 there.")
    ] = None,
    start: common.Start = "0",
    duration: common.Duration = None,
    style: common.Style = None,
    seed: common.Seed = 0,
    bpm: common.Bpm = None,
    beats: common.BeatsFile = None,
    every: common.Every = None,
    accent: common.Accent = None,
    keyframes: common.Keyframes = None,
    dance_model: common.DanceModel = None,
    device: common.Device = None,
    background: Annotated[
        str | None, typer.Option(metavar="IMAGE|blur", help="Replace or blur the scene.", rich_help_panel=PICTURE)
    ] = None,
    size: Annotated[
        str,
        typer.Option(metavar="WxH|photo", help="`photo` keeps the photo's size and framing.", rich_help_panel=PICTURE),
    ] = "720x1280",
    fps: Annotated[float, typer.Option(help="Frames a second.", rich_help_panel=PICTURE)] = 30,
    renderer: Annotated[
        str,
        typer.Option(metavar="NAME", help="auto, avatar, disco, or pose for stick figures.", rich_help_panel=PICTURE),
    ] = "auto",
    model: common.DiscoModel = None,
    preset: common.Preset = "default",
    overrides: common.Overrides = None,
    version: common.Version = False,
) -> None:
    """Turn a photo and a song into a video of that person dancing on the beat."""
    if photo is None and not demo:
        raise InputError("There is nobody to dance; give --photo, or try --demo.")
    from make_dance import samples
    from make_dance.dance import make_dance
    from make_dance.progress import progress_bars

    with tempfile.TemporaryDirectory() as scratch, progress_bars() as report:
        video = make_dance(
            photo or samples.write_photo(Path(scratch) / "dancer.png"),
            samples.write_song(Path(scratch) / "song.wav") if demo and song is None else song,
            output,
            motion=motion,
            background=background,
            size=size,
            fps=fps,
            renderer=renderer,
            model=model,
            preset=preset,
            keep=keep,
            overrides=overrides or (),
            report=report,
            start=start,
            duration=duration,
            style=style,
            seed=seed,
            bpm=bpm,
            beats=beats,
            every=every,
            accent=accent,
            keyframes=keyframes,
            dance_model=dance_model,
            device=device,
        )
    print(video)


def main() -> None:
    common.run(app)
