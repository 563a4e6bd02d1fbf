"""The two Lightning modules: the beat-distance estimator's pre-training, then the dance model's training."""

from typing import Any

import torch
from lightning import LightningModule
from torch import Tensor, nn
from torch.optim import AdamW, Muon, Optimizer
from torch.optim.lr_scheduler import LambdaLR
from torch.utils.data import DataLoader

from beatit_core.model.codec import Codec
from beatit_core.model.denoiser import NOISE_LEVELS, DanceModel
from beatit_core.model.estimator import BeatDistanceEstimator
from beatit_core.model.schedule import SCHEDULES
from beatit_core.training.clips import Clips, Example
from beatit_core.training.losses import beat_loss, kinematic_losses

LARGEST_GRADIENT_NORM = 1.0


class _Stage(LightningModule):
    """What both stages share: the data, the optimisers and their schedule."""

    def __init__(self, network: nn.Module, clips: Clips, steps: int) -> None:
        super().__init__()
        self.network, self.clips, self.steps, self.config = network, clips, steps, clips.training
        self.automatic_optimization = False  # Lightning asks this of modules with two optimisers

    def losses(self, batch: Example) -> dict[str, Tensor]:
        """Named terms, and their weighted sum as `loss`."""
        raise NotImplementedError

    def train_dataloader(self) -> DataLoader[Example]:
        self.clips.epoch = self.current_epoch
        return DataLoader(self.clips, self.config.batch_size, num_workers=self.config.loader_workers)

    def training_step(self, batch: Example) -> None:
        terms = self.losses(batch)
        self.log("loss", terms["loss"], prog_bar=True)
        self.log_dict({name: value for name, value in terms.items() if name != "loss"})
        self.zero_grad()
        self.manual_backward(terms["loss"])
        nn.utils.clip_grad_norm_(self.network.parameters(), LARGEST_GRADIENT_NORM)
        optimizers = self.optimizers()
        for optimizer in optimizers if isinstance(optimizers, list) else [optimizers]:
            optimizer.step()
        for scheduled in self.trainer.lr_scheduler_configs:
            scheduled.scheduler.step()  # type: ignore[call-arg]

    def configure_optimizers(self) -> Any:
        config = self.config
        matrices: list[nn.Parameter] = []
        rest: list[nn.Parameter] = []
        for name, parameter in self.network.named_parameters():
            hidden = parameter.ndim == 2 and name.startswith(("layers.", "encoder.layers.")) and "film" not in name
            (matrices if hidden and config.optimizer == "muon" else rest).append(parameter)
        optimizers: list[Optimizer] = [AdamW(rest, config.learning_rate, betas=(0.9, 0.98), weight_decay=0, fused=True)]
        if matrices:
            optimizers.append(Muon(matrices, config.learning_rate, config.weight_decay, adjust_lr_fn="match_rms_adamw"))

        def rate(step: int) -> float:
            decay = (self.steps - step) / (config.decay_share * self.steps) if config.decay_share else 1
            return max(min((step + 1) / (config.warmup_steps + 1), 1, decay), 0)

        return optimizers, [LambdaLR(optimizer, rate) for optimizer in optimizers]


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
        # One level from each equal slice of the range makes the gradient less noisy than independent draws.
        spread = (torch.randperm(len(clean), device=self.device) + torch.rand(len(clean), device=self.device)) / len(
            clean
        )
        level = (spread * NOISE_LEVELS).ceil() / NOISE_LEVELS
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
