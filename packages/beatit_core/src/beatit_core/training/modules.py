"""The two Lightning modules: the beat-distance estimator's pre-training, then the dance model's training."""

import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader

from beatit_core.model.codec import Codec
from beatit_core.model.denoiser import NOISE_LEVELS, DanceModel
from beatit_core.model.estimator import BeatDistanceEstimator
from beatit_core.model.schedule import SCHEDULES
from beatit_core.training.clips import Clips, Example
from beatit_core.training.losses import beat_loss, kinematic_losses
from dance_common.training import Stage


class _Stage(Stage):
    def __init__(self, network: nn.Module, clips: Clips, steps: int) -> None:
        super().__init__(network, clips.training, steps)
        self.clips, self.config = clips, clips.training

    def is_hidden(self, name: str) -> bool:
        return name.startswith(("layers.", "encoder.layers.")) and "film" not in name

    def train_dataloader(self) -> DataLoader[Example]:
        self.clips.epoch = self.current_epoch
        return DataLoader(self.clips, self.config.batch_size, num_workers=self.config.loader_workers)


class EstimatorStage(_Stage):
    def __init__(self, estimator: BeatDistanceEstimator, codec: Codec, clips: Clips) -> None:
        super().__init__(estimator, clips, clips.training.estimator_steps)
        self.codec = codec

    def losses(self, batch: Example) -> dict[str, Tensor]:
        with torch.autocast(self.device.type, enabled=False):
            joints = self.codec.decode(self.codec.normalise(batch.rows)).joints
        distance = batch.conditions.beats[..., 0]
        error = (self.network(joints) - distance.nan_to_num()) * ~distance.isnan()
        return {"loss": error.square().mean(), "error_frames": error.abs().mean()}


class DanceStage(_Stage):
    def __init__(self, model: DanceModel, estimator: BeatDistanceEstimator, clips: Clips) -> None:
        super().__init__(model, clips, clips.training.steps)
        self.codec, self.schedule = model.codec, SCHEDULES[model.config.schedule]
        self.estimator = estimator.requires_grad_(False)
        self.terms = torch.compile(self._terms) if self.config.compile else self._terms

    def losses(self, batch: Example) -> dict[str, Tensor]:
        clean = self.codec.normalise(batch.rows)
        level = (self.spread_evenly(len(clean)) * NOISE_LEVELS).ceil() / NOISE_LEVELS
        signal, noise = self.schedule(level[:, None, None])
        terms = self.terms(signal * clean + noise * torch.randn_like(clean), level, clean, batch)
        weights = self.config.loss_weights
        return terms | {"loss": torch.stack([weights[name] * value for name, value in terms.items()]).sum()}

    def _terms(self, noisy: Tensor, level: Tensor, clean: Tensor, batch: Example) -> dict[str, Tensor]:
        predicted = self.network(noisy, level, batch.conditions)
        with torch.autocast(noisy.device.type, enabled=False):  # half precision cannot resolve a frame's step
            decoded = self.codec.decode(predicted)
            terms = kinematic_losses(self.codec, predicted, decoded, clean)
        return terms | {"beat": beat_loss(self.estimator(decoded.joints), batch.conditions.beats)}
