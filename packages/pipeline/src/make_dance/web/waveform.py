"""The control for choosing a span of a song. Its value has the `start`, the `duration` and the song's `outline`."""

from pathlib import Path
from typing import Any
from urllib.parse import quote

import gradio as gr
import numpy as np

from beatit_core.music.spectra import SAMPLE_RATE
from make_dance.media.audio import read_song
from make_dance.web.highlight import highlight

PEAKS_PER_S, TALLEST_PEAK = 40, 99


def waveform() -> gr.HTML:
    page, script = (Path(__file__).with_suffix(suffix).read_text("utf-8") for suffix in (".html", ".js"))
    return gr.HTML(None, html_template=page, js_on_load=script, elem_classes="waveform")


def suggested_span(file: str) -> dict[str, Any]:
    """The control's first value for an uploaded song."""
    song, hop = read_song(file), SAMPLE_RATE // PEAKS_PER_S
    peaks = song.samples[: len(song.samples) // hop * hop].reshape(-1, hop).std(axis=1)
    outline = {
        "seconds": song.duration,
        "peaks": (peaks / (peaks.max() or 1) * TALLEST_PEAK).round().astype(int).tolist(),
        "beats": song.beats.round(3).tolist(),
        "url": f"gradio_api/file={quote(file)}",
    }
    start, duration = np.round(highlight(song), 2).tolist()
    return {"start": start, "duration": duration, "outline": outline}
