"""The project's own sample clip against stored references. UPDATE_REFERENCES=1 rewrites them; look at the picture."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from beatit_core import Motion, metrics
from helpers import psnr, read_video
from make_dance import make_dance
from make_dance.samples.song import beat_times

SCORES, FRAMES = Path(__file__).with_name("sample_scores.json"), Path(__file__).with_name("sample_frames.png")
TOLERANCES = {
    "bas": 0.03,
    "bap": 0.05,
    "slower_toe_m_s": 0.01,
    "speed_m_s": 0.04,
    "jerk_per_speed": 0.03,
    "pose_spread_m": 0.01,
}
LEAST_PSNR_DB = 29  # a dancer who is one frame out of step scores less


def test_scores_and_frames_match_the_references(tmp_path, photo_file, song_file):
    video = make_dance(photo_file, song_file, tmp_path / "a.mp4", duration=8, size="180x320", keep=tmp_path)
    scores, frames = (
        metrics.score_dance(Motion.load(tmp_path / "dance.npz").joints, beat_times(8, 116)),
        read_video(video)[1],
    )
    if os.environ.get("UPDATE_REFERENCES"):
        SCORES.write_text(json.dumps({name: round(scores[name], 4) for name in TOLERANCES}, indent=2) + "\n")
        Image.fromarray(np.hstack(frames[15::30])).save(FRAMES)
    for name, expected in json.loads(SCORES.read_text()).items():
        assert scores[name] == pytest.approx(expected, abs=TOLERANCES[name]), name
    reference = np.asarray(Image.open(FRAMES))
    assert psnr(np.hstack(frames[15::30]), reference) > LEAST_PSNR_DB > psnr(np.hstack(frames[16::30]), reference)
