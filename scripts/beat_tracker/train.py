"""Train the beat tracker on music that it composes itself, so that no recording's licence reaches the weights.

    pip install --no-deps tinysoundfont && python scripts/beat_tracker/train.py FluidR3_GM.sf2 runs/beat_tracker

FluidR3 (Frank Wen, MIT) is in Debian's fluid-soundfont-gm. Running it again resumes.
"""

import sys
from pathlib import Path

import lightning
import numpy as np
import tinysoundfont
import torch
from lightning.pytorch.callbacks import ModelCheckpoint
from safetensors.torch import save_file
from scipy.ndimage import gaussian_filter1d
from scipy.signal import lfilter
from torch.utils.data import DataLoader, Dataset

from beatit_core.music.beat_network import BANDS, WEIGHTS, BeatNetwork, band_magnitudes, compress
from beatit_core.music.spectra import FEATURE_FPS, SAMPLE_RATE
from compose import DRUMS, Piece, compose

PIECES, PIECE_S, CLIP_FRAMES = 3000, 16, 720
EPOCHS, BATCH_SIZE, LEARNING_RATE = 24, 12, 4e-3
BLOCK_SAMPLES = 128  # notes start on these boundaries
NO_BEAT_SHARE, CLICK_SHARE = 0.03, 0.04
CLEAN_SHARE = 0.15
TARGET_SPREAD_FRAMES, BEAT_WEIGHT = 1.3, 3.0


def render(synth: tinysoundfont.Synth, font: int, piece: Piece, random: np.random.Generator) -> np.ndarray:
    synth.sounds_off()
    synth.generate(SAMPLE_RATE // 4)
    for channel, program in piece.programs.items():
        synth.program_select(channel, font, 0, program, is_drums=channel == DRUMS)
        synth.control_change(channel, 7, int(random.uniform(75, 127)))
    events = [(start, 1, *note) for start, _, *note in piece.notes if start >= 0]
    events += [(end, 0, *note) for _, end, *note in piece.notes]
    blocks, done = [], 0
    for time, is_on, channel, pitch, velocity in [
        *sorted(event for event in events if event[0] < PIECE_S),
        (PIECE_S, 0, 0, 0, 0),
    ]:
        due = round(time * SAMPLE_RATE / BLOCK_SAMPLES) * BLOCK_SAMPLES
        if due > done:
            blocks.append(np.frombuffer(synth.generate(due - done), np.float32).reshape(-1, 2).mean(axis=1))
            done = due
        synth.noteon(channel, pitch, velocity) if is_on else synth.noteoff(channel, pitch)
    samples = np.concatenate(blocks)
    return np.tanh(samples / (samples.std() + 1e-9) * random.uniform(0.05, 0.6))


def metronome(piece: Piece, random: np.random.Generator) -> np.ndarray:
    times = np.arange(SAMPLE_RATE // 5) / SAMPLE_RATE
    tone = np.sin(2 * np.pi * 10 ** random.uniform(1.8, 3.5) * times)
    click = (tone if random.random() < 0.7 else random.normal(size=len(times))) * np.exp(
        -times * 10 ** random.uniform(1.3, 2.6)
    )
    samples = np.zeros((PIECE_S + 1) * SAMPLE_RATE)
    for beat in piece.beats[(piece.beats >= 0) & (piece.beats < PIECE_S)]:
        samples[round(beat * SAMPLE_RATE) :][: len(click)] += click
    return samples


def make_pieces(soundfont: str) -> dict[str, np.ndarray]:
    synth = tinysoundfont.Synth(samplerate=SAMPLE_RATE)
    font, frames = synth.sfload(soundfont, max_voices=48), np.arange(PIECE_S * FEATURE_FPS)
    magnitudes, targets = [], []
    for seed in range(PIECES):
        random = np.random.default_rng(seed)
        piece = compose(random, PIECE_S)
        samples = metronome(piece, random) if random.random() < CLICK_SHARE else render(synth, font, piece, random)
        magnitudes.append(band_magnitudes(samples)[frames].astype(np.float16))
        distances = [
            np.abs(frames[:, None] - beats * FEATURE_FPS).min(axis=1)
            for beats in (piece.beats, piece.beats[:: piece.beats_per_bar])
        ]
        targets.append(np.exp(-((np.array(distances) / TARGET_SPREAD_FRAMES) ** 2) / 2).astype(np.float16))
    return {"magnitudes": np.array(magnitudes), "targets": np.array(targets)}


def wobble(random: np.random.Generator, length: int, smoothness: float) -> np.ndarray:
    noise = gaussian_filter1d(random.standard_normal(length, np.float32), smoothness)
    return noise / noise.std()


def sing(random: np.random.Generator, voices: np.ndarray) -> np.ndarray:
    """The band powers of a gliding voice with syllables, vowels and consonants, none of them in time."""
    syllable = np.cumsum(random.random(CLIP_FRAMES) < 1 / random.uniform(10, 30))
    count = syllable[-1] + 1
    pitch = (
        random.uniform(20, 100)
        + gaussian_filter1d(random.normal(0, 9, count)[syllable], 2)
        + wobble(random, CLIP_FRAMES, 2)
    )
    level = np.exp(random.normal(size=count))[syllable] * (wobble(random, CLIP_FRAMES, 40) > -0.4)
    level *= (
        np.diff(syllable, prepend=0) + np.roll(np.diff(syllable, prepend=0), 1) < random.choice([1, 9], count)[syllable]
    )
    vowels = np.exp(6 * gaussian_filter1d(random.standard_normal((count, BANDS), np.float32), 4, axis=1))
    hisses = np.convolve(np.diff(syllable, prepend=0) * (random.random(CLIP_FRAMES) < 0.3), np.ones(5), "same")
    voiced = voices[pitch.clip(0, len(voices) - 1).astype(int)] * vowels[syllable]
    return (
        gaussian_filter1d(
            level[:, None] * (voiced + 0.01 * voiced.mean() * hisses[:, None] * (np.arange(BANDS) > 55)), 1, axis=0
        )
        + 1e-9
    )


class Recordings(Dataset):
    """The pieces as if really recorded: in a room, through an equaliser, with noise and a voice out of time."""

    def __init__(self, magnitudes: np.ndarray, targets: np.ndarray) -> None:
        self.magnitudes, self.targets = magnitudes, targets
        times = np.arange(SAMPLE_RATE // 5) / SAMPLE_RATE
        harmonics = np.geomspace(100, 500, 120)[:, None] * np.arange(1, 26)
        tones = (np.sin(2 * np.pi * times[:, None] * hertz) @ (1 / (1 + (hertz / 900) ** 2)) for hertz in harmonics)
        self.voices = np.array([band_magnitudes(tone)[6] ** 2 for tone in tones], np.float32)

    def __len__(self) -> int:
        return len(self.targets)

    def __getitem__(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        random = np.random.default_rng(torch.randint(2**31, ()).item())
        start = random.integers(self.targets.shape[-1] - CLIP_FRAMES)
        power = self.magnitudes[index, start : start + CLIP_FRAMES].astype(np.float32) ** 2
        target = self.targets[index, :, start : start + CLIP_FRAMES].astype(np.float32)
        if random.random() < CLEAN_SHARE:
            return compress(np.sqrt(power)), target
        spectrum = gaussian_filter1d(power.mean(axis=0), 4) + 1e-12

        decay, grain = random.uniform(0.8, 0.97), np.exp(0.45 * random.standard_normal(power.shape, np.float32))
        power += 10 ** random.uniform(-2.8, -0.2) * lfilter([0, 1 - decay], [1, -decay], power, axis=0) * grain
        power *= np.exp(random.uniform(0, 1) * wobble(random, CLIP_FRAMES, random.uniform(15, 90)))[:, None]
        voice = sing(random, self.voices)
        babble = (
            10 ** random.uniform(-2, 0.3)
            * (random.random() < 0.7)
            * spectrum[4:30].mean()
            * voice
            / voice[:, 4:30].mean()
        )
        hiss = 10 ** random.uniform(-4.5, -1) * (spectrum + spectrum.mean() / 300) * grain[::-1] ** 1.5
        if random.random() < NO_BEAT_SHARE:
            power, target = spectrum * grain * 10 ** random.uniform(-3, 0), 0 * target
        gain = np.exp(np.interp(np.arange(BANDS), np.linspace(0, BANDS, 7), random.normal(size=7) * 0.55))
        transposed = np.clip(np.arange(BANDS) + random.integers(-1, 2), 0, BANDS - 1)
        return compress(np.sqrt(power + babble + hiss)[:, transposed] * gain).astype(np.float32), target


class Training(lightning.LightningModule):
    def __init__(self) -> None:
        super().__init__()
        self.network = BeatNetwork()

    def training_step(self, batch: tuple[torch.Tensor, torch.Tensor]) -> torch.Tensor:
        bands, targets = batch
        errors = torch.nn.functional.binary_cross_entropy_with_logits(
            self.network(bands).float(), targets, pos_weight=torch.tensor(BEAT_WEIGHT), reduction="none"
        ).mean(dim=(0, 2))
        self.log("beat_loss", errors[0], on_epoch=True)
        return errors[0] + errors[1] / 2

    def configure_optimizers(self) -> dict:
        optimizer = torch.optim.AdamW(self.parameters(), weight_decay=0.05, fused=True)
        schedule = torch.optim.lr_scheduler.OneCycleLR(
            optimizer, LEARNING_RATE, self.trainer.estimated_stepping_batches, pct_start=0.1
        )
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}


def main(soundfont: str, folder: Path) -> None:
    lightning.seed_everything(0)
    folder.mkdir(parents=True, exist_ok=True)
    pieces, last = folder / "pieces.npz", folder / "last.ckpt"
    if not pieces.exists():
        np.savez(pieces, **make_pieces(soundfont))
    training = Training()
    saving = ModelCheckpoint(folder, filename=last.stem, enable_version_counter=False)
    trainer = lightning.Trainer(max_epochs=EPOCHS, default_root_dir=folder, callbacks=[saving], precision="bf16-mixed")
    loader = DataLoader(Recordings(**np.load(pieces)), BATCH_SIZE, shuffle=True)
    trainer.fit(training, loader, ckpt_path=last if last.exists() else None, weights_only=True)
    save_file({name: value.contiguous() for name, value in training.network.state_dict().items()}, WEIGHTS)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
