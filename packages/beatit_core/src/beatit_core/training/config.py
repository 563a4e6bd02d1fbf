"""Training settings. The defaults are the paper's; `configs/dance_training` holds the others."""

from dataclasses import dataclass, field

from beatit_core.model.config import EstimatorConfig


@dataclass(frozen=True)
class Augmentation:
    slowest_tempo: float = 1.0
    fastest_tempo: float = 1.0
    accented_share: float = 0.0
    """Of clips that are slowed on the beat and hurried in between, so that they pause once a beat."""
    mirrored_share: float = 0.0
    music_noise: float = 0.0
    """In standard deviations. With it, the music is also transposed; both keep 50 pieces from being memorised."""
    sparse_keyframe_share: float = 0.0
    """Of clips with keyframes, those that get a few poses or whole spans instead of the paper's 1-30% of frames."""


@dataclass(frozen=True)
class Dropout:
    """The share of clips in which a condition is withheld, so that one model serves any subset."""

    everything: float = 0.25
    music: float = 0.1
    beats: float = 0.1
    keyframes: float = 0.1
    style: float = 0.5
    traits: float = 0.5


@dataclass(frozen=True)
class TrainingConfig:
    steps: int = 200_000
    estimator_steps: int = 20_000
    batch_size: int = 64
    """On each device."""
    optimizer: str = "adam"
    """`adam`, or `muon` for the transformer's matrices with Adam for the rest."""
    learning_rate: float = 2e-4
    weight_decay: float = 0.0
    warmup_steps: int = 0
    decay_share: float = 0.0
    """The last part of the run, in which the learning rate falls linearly to zero."""
    loss_weights: dict[str, float] = field(
        default_factory=lambda: {
            "simple": 1,
            "joint": 1,
            "velocity": 2.5,
            "contact": 10,
            "acceleration": 0.1,
            "beat": 0.5,
        }
    )
    augmentation: Augmentation = field(default_factory=Augmentation)
    dropout: Dropout = field(default_factory=Dropout)
    estimator: EstimatorConfig = field(default_factory=EstimatorConfig)
    checkpoint_steps: int = 1000
    seed: int = 0
    precision: str = "32-true"
    compile: bool = False
    accelerator: str = "auto"
    devices: int = 1
    nodes: int = 1
    loader_workers: int = 0
