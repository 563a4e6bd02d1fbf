"""The paper's loss terms, by name. Their weights are config."""

import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn.functional import mse_loss

from beatit_core.model.codec import Codec, Decoded
from beatit_core.model.denoiser import Sample
from beatit_core.motion.skeleton import FEET

SHRINKAGE_SLOPE, SHRINKAGE_THRESHOLD = 10, 0.2  # the paper gives none; usual for Lu et al.'s shrinkage loss


def beat_loss(estimated: Float[Tensor, "batch time"], beats: Float[Tensor, "batch time 3"]) -> Tensor:
    """Squared error of the beat distance, stressed near beats and muted where it is small or no beats were given."""
    given = ~beats[..., 0].isnan()
    distance, gap = beats[..., 0].nan_to_num(0), beats[..., 1].nan_to_num(1)
    error = estimated - distance
    # The paper's ratio is undefined on the beats themselves.
    relative_error = error.detach().abs() / distance.clamp_min(1)
    shrinkage = torch.sigmoid(SHRINKAGE_SLOPE * (relative_error - SHRINKAGE_THRESHOLD))
    return (given * shrinkage * torch.exp(-2 * distance / gap) * error**2).mean()


def contact_loss(predicted: Decoded) -> Tensor:
    """Feet must not move while the model itself says that they are planted."""
    steps = predicted.joints[..., FEET, :].diff(dim=-3)
    planted = predicted.contacts[..., :-1, :].detach() > 0.5
    return (planted[..., None] * steps).square().mean()


def kinematic_losses(codec: Codec, predicted: Sample, decoded: Decoded, target: Sample) -> dict[str, Tensor]:
    error = codec.movement(predicted - target)
    joint_error = decoded.joints - codec.decode(target).joints
    # Where on the floor a clip ends up is left to the root's own channels: summed velocities would swamp the pose.
    travel_error = joint_error[..., :1, :] * joint_error.new_tensor([1, 1, 0])
    return {
        "simple": mse_loss(predicted, target),
        "joint": (joint_error - travel_error).square().mean(),
        "velocity": error.diff(dim=-2).square().mean(),
        "acceleration": error.diff(n=2, dim=-2).square().mean(),
        "contact": contact_loss(decoded),
    }
