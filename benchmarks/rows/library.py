"""Calls in a running program, after a first one. Heavy imports wait until a row runs."""

from functools import partial

from measure import Cost, timed
from rows import Result
from rows.inputs import Inputs, reencoding

EDGE_WINDOWS, EDGE_STEPS = 11, 50  # for 30 s, each step guided


def video(inputs: Inputs, seconds: int, source: str) -> Result:
    from make_dance import make_dance

    make = partial(make_dance, inputs.photo(), output="out.mp4")
    given = {source: inputs.song(seconds) if source == "song" else inputs.new_clip(seconds)}
    make(**given, duration=0.5)
    return Result(timed(partial(make, **given)), *reencoding("out.mp4"))


def _edge() -> Cost:
    """One step of a denoiser of EDGE's size, which is the paper config's, times EDGE's steps."""
    import torch

    from beatit_core.model.config import ModelConfig
    from beatit_core.model.denoiser import Context, DanceModel

    config, batch = ModelConfig(), 2 * EDGE_WINDOWS
    model, tokens = DanceModel(config).eval(), torch.randn(batch, config.window_frames, config.width)
    noisy = torch.randn(batch, config.window_frames, model.codec.channels)
    step = partial(model.denoise, noisy, torch.ones(batch), Context(tokens, tokens, tokens[:, 0]))
    with torch.inference_mode():
        step()
        return timed(step).times(EDGE_STEPS)


def generate(inputs: Inputs) -> Result:
    from beatit_core import BeatIt
    from beatit_core.music.spectra import SAMPLE_RATE
    from make_dance.media.audio import read_song

    dance = partial(BeatIt.from_pretrained().generate, read_song(inputs.song(30)).samples, SAMPLE_RATE)
    dance(duration=1)
    return Result(timed(dance), "sampling at EDGE's size", _edge())


def beats(inputs: Inputs) -> Result:
    import librosa

    from make_dance.media.audio import read_song

    for song in (inputs.song(3), inputs.song(180)):
        ours = timed(lambda song=song: read_song(song).beats)
        theirs = timed(lambda song=song: librosa.beat.beat_track(y=librosa.load(song)[0]))
    return Result(ours, "librosa", theirs)


ROWS = {
    "python/video-3s": partial(video, seconds=3, source="song"),
    "python/video-15s": partial(video, seconds=15, source="song"),
    "python/copy-3s": partial(video, seconds=3, source="video"),
    "python/generate-30s": generate,
    "python/beats-180s": beats,
}
