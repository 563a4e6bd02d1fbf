"""Train a dance model into a folder. Running the same thing again resumes it."""

import json
import math
from dataclasses import asdict
from pathlib import Path
from typing import Any, cast

import torch
from lightning import Trainer, seed_everything
from lightning.pytorch.callbacks import ModelCheckpoint
from lightning.pytorch.loggers import TensorBoardLogger

from beatit_core.model.checkpoint import WEIGHTS_FILE, load_model, save_model
from beatit_core.model.config import ModelConfig
from beatit_core.model.denoiser import DanceModel
from beatit_core.model.estimator import BeatDistanceEstimator
from beatit_core.training.clips import Clips
from beatit_core.training.config import TrainingConfig
from beatit_core.training.modules import DanceStage, EstimatorStage
from beatit_core.training.recordings import Recording
from dance_common import InputError
from dance_common.files import atomic_write

CLIPS_FOR_STATISTICS = 2000


def _fit(stage: DanceStage | EstimatorStage, folder: Path) -> Trainer:
    config, last = stage.config, folder / "last.ckpt"
    trainer = Trainer(
        accelerator=config.accelerator,
        devices=config.devices,
        num_nodes=config.nodes,
        strategy="ddp_find_unused_parameters_true" if config.devices * config.nodes > 1 else "auto",
        precision=cast(Any, config.precision),
        max_epochs=math.ceil(stage.steps / config.checkpoint_steps),
        reload_dataloaders_every_n_epochs=1,
        callbacks=[ModelCheckpoint(folder, filename=last.stem, enable_version_counter=False)],
        logger=TensorBoardLogger(folder, name="", version="log"),
        log_every_n_steps=min(10, config.checkpoint_steps),
        enable_model_summary=False,
    )
    trainer.fit(stage, ckpt_path=last if last.exists() else None, weights_only=True)
    return trainer


def _start_from(model: DanceModel, name_or_folder: str) -> None:
    """Copy another model's weights. Only the music input may be new, so a deaf model can learn to listen."""
    weights, own = load_model(name_or_folder).state_dict(), model.state_dict()
    fitting = {name: value for name, value in weights.items() if name in own and own[name].shape == value.shape}
    if any("music_in" not in name for name in own.keys() - fitting.keys()):
        raise InputError(f"{name_or_folder}: its sizes differ from this config's; use the config it was trained with.")
    model.load_state_dict(fitting, strict=False)


def _claim(folder: Path, identity: dict[str, Any]) -> None:
    """A folder resumes only the run that began in it."""
    record = folder / "run.json"
    if record.exists() and json.loads(record.read_bytes()) != identity:
        raise InputError(
            f"{folder}: it holds a run with other sizes or data; repeat that command, or choose a new folder."
        )
    if not record.exists() and (folder / WEIGHTS_FILE).exists():
        raise InputError(f"{folder}: it already holds a model; choose a new folder, and start from it with --from.")
    with atomic_write(record) as partial:
        partial.write_text(json.dumps(identity))


def train(
    recordings: list[Recording], config: ModelConfig, training: TrainingConfig, folder: Path, start: str | None = None
) -> None:
    """Write `folder/model.safetensors`, from scratch or from the model named by `start`."""
    seed_everything(training.seed, verbose=False)
    model, estimator = DanceModel(config), BeatDistanceEstimator(training.estimator)
    clips = Clips(recordings, config, training)
    _claim(
        folder,
        {"model": asdict(config), "estimator": asdict(training.estimator), "start": start, "dances": len(recordings)},
    )
    if start:
        _start_from(model, start)
    else:
        model.codec.fit(torch.cat([clips[index].rows for index in range(min(CLIPS_FOR_STATISTICS, len(clips)))]))
    _fit(EstimatorStage(estimator, model.codec, clips), folder / "estimator")
    if _fit(DanceStage(model, estimator, clips), folder / "dance").is_global_zero:
        save_model(model, folder)
