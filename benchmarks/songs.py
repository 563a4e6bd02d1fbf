"""Score the beat tracker and the dances on real recordings.

    python benchmarks/songs.py FOLDER [--set KEY=VALUE]

The folder holds .ogg files, each with people's annotations in a .beats file beside it.
"""

import argparse
from pathlib import Path

import librosa
import mir_eval
import numpy as np

from beatit_core import BeatIt, Direction, metrics
from beatit_core.evaluation.benchmark import mean_scores
from beatit_core.music.beat_files import read_beats
from make_dance.media.audio import read_song
from make_dance.settings import load_settings

DANCED_BPM = (80, 140)
MATCH_S = 0.07


def report_tracker(name: str, found: list[np.ndarray], true: list[np.ndarray]) -> None:
    scores = np.array([mir_eval.beat.f_measure(*pair) for pair in zip(true, found, strict=True)])
    misses = np.concatenate(
        [ours - theirs[np.abs(ours[:, None] - theirs).argmin(axis=1)] for ours, theirs in zip(found, true, strict=True)]
    )
    halves = f"{scores[::2].mean():.3f} on the odd-numbered files, {scores[1::2].mean():.3f} on the even"
    print(
        f"{name}: F {scores.mean():.3f} ({halves}), bias {1000 * misses[np.abs(misses) < MATCH_S].mean():+.1f} ms",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--set", action="append", default=[])
    options = parser.parse_args()
    files = sorted(options.folder.glob("*.ogg"))
    songs, true = [read_song(file) for file in files], [read_beats(file.with_suffix(".beats")) for file in files]
    report_tracker("our tracker", [song.beats for song in songs], true)
    report_tracker(
        "librosa's", [librosa.beat.beat_track(y=librosa.load(file)[0], units="time")[1] for file in files], true
    )

    danced = [
        pair
        for pair in zip(songs, true, strict=True)
        if DANCED_BPM[0] <= 60 / np.median(np.diff(pair[1])) <= DANCED_BPM[1]
    ]
    for model, group in (("compact", "default"), ("compact", "raw"), ("open", "default")):
        choreographer = BeatIt.from_pretrained(
            model, sampling=load_settings([f"dance_sampling={group}", *options.set]).dance_sampling
        )
        dances = [
            choreographer.dance(song, Direction(duration=30, beats=beats), seed)
            for seed, (song, beats) in enumerate(danced)
        ]
        scores = mean_scores([metrics.score_dance(dance.joints, dance.beats) for dance in dances])
        print(
            f"{model}, {group}, {len(dances)} songs:",
            ", ".join(f"{name} {value:.3f}" for name, value in scores.items()),
            flush=True,
        )


if __name__ == "__main__":
    main()
