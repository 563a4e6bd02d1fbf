"""Scoring and training. Ten steps show what a run costs to start; docs/training.md has whole runs."""

import shutil
from pathlib import Path

from measure import run
from rows import Result
from rows.commands import STARTING, starting
from rows.inputs import Inputs, ffmpeg, python

FEW_STEPS = ("steps=10", "checkpoint_steps=10", "warmup_steps=0")
LIGHTNING = "starting Python with Lightning"


def _set(group: str, *settings: str) -> list[str]:
    return [f"--set={group}.{setting}" for setting in settings]


def score_dance(inputs: Inputs) -> Result:
    return Result(run("beatit", "eval", inputs.dance(30)), STARTING, starting())


def score_video(inputs: Inputs) -> Result:
    clip = inputs.clip(1)
    cost = run("disco", "eval", clip, "--real", clip, "--no-dino")
    return Result(cost, "ffmpeg's SSIM", ffmpeg("-i", clip, "-i", clip, "-lavfi", "ssim", "-f", "null", "-"))


def _dance_data(inputs: Inputs) -> str:
    Path("data/motions").mkdir(parents=True, exist_ok=True)
    shutil.copy(inputs.dance(30), "data/motions")
    return "data"


def train_dance(inputs: Inputs) -> Result:
    settings = _set("dance_training", *FEW_STEPS, "estimator_steps=10", "compile=false")
    cost = run("beatit", "train", _dance_data(inputs), "-o", "dancer", "--config", "open", *settings)
    return Result(cost, LIGHTNING, python("import lightning"))


def draw_figures(inputs: Inputs) -> Result:
    return Result(run("disco", "figures", _dance_data(inputs), "--clips", 4, "-o", "figures"), STARTING, starting())


def prepare(inputs: Inputs) -> Result:
    cost = run("disco", "prepare", inputs.clip(1), "--config", "compact", "-o", "set")
    return Result(cost, "finding the poses alone", run("disco", "poses", inputs.clip(1), "-o", "out.json"))


def train_disco(inputs: Inputs) -> Result:
    if not Path("set").exists():
        prepare(inputs)
    cost = run("disco", "train", "set", "--config", "compact", "-o", "drawer", *_set("disco_training", *FEW_STEPS))
    return Result(cost, LIGHTNING, python("import lightning"))


ROWS = {
    "cli/score-dance-30s": score_dance,
    "cli/score-video-1s": score_video,
    "long/train-dance-10-steps": train_dance,
    "long/train-figures-4-clips": draw_figures,
    "long/train-prepare-1s": prepare,
    "long/train-disco-10-steps": train_disco,
}
