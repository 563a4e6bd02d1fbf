import shutil

import numpy as np
import pytest
from PIL import Image

from dance_common import InputError
from helpers import ffmpeg, psnr, read_video
from make_dance.media.audio import SoundTrack, read_song
from make_dance.media.photo import read_photo
from make_dance.media.video import write_video
from make_dance.samples.song import RATE, write_wav


def test_a_photo_is_turned_upright_and_16_bits_are_scaled(tmp_path):
    pixels = np.arange(6, dtype=np.uint8).reshape(2, 3) * 40
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(pixels)).save(tmp_path / "turned.png", exif=exif)
    Image.fromarray(pixels.astype(np.uint16) * 257).save(tmp_path / "deep.png")
    for name in ("turned.png", "deep.png"):
        assert np.array_equal(read_photo(tmp_path / name).pixels[..., 1], pixels)


def test_real_pictures_of_every_kind_are_read(real_data):
    photos = {file.name: read_photo(file).pixels for file in (real_data / "media/formats/image").iterdir()}
    assert all(pixels.dtype == np.uint8 and pixels.shape[2] == 3 and pixels.std() > 1 for pixels in photos.values())
    assert (
        min(psnr(photos[f"exif_orientation_{number}.jpg"], photos["exif_orientation_1.jpg"]) for number in range(2, 9))
        > 18
    )


@pytest.mark.parametrize(
    "name", ["My Song (Live).mp3", "café.aac", "歌.m4a", "-a.flac", "mix:2.opus", "a=b,${c}%d.wav"]
)
def test_a_song_gives_the_same_beats_in_any_format_and_under_any_name(tmp_path, monkeypatch, song_file, song, name):
    monkeypatch.chdir(tmp_path)
    ffmpeg("-i", song_file, "-ac", 2, f"file:{name}")
    assert np.allclose(read_song(name).beats[: len(song.beats)], song.beats, atol=0.01)


def test_a_playlist_cannot_open_another_file(tmp_path, song_file):
    shutil.copy(song_file, tmp_path / "other.wav")
    (tmp_path / "list.mp3").write_text("ffconcat version 1.0\nfile other.wav\n")
    with pytest.raises(InputError, match="no sound"):
        read_song(tmp_path / "list.mp3")


@pytest.mark.parametrize("fps", [24, 30, 60])
def test_a_flash_and_a_click_stay_together_in_a_standard_mp4(tmp_path, fps):
    samples = np.zeros(4 * RATE)
    samples[int(1.5 * RATE) :][:200] = 0.9
    sound, video = SoundTrack(write_wav(tmp_path / "click.wav", samples), start=1), tmp_path / "100%d.mp4"
    colours = np.where(np.arange(2 * fps)[:, None] == fps // 2, 255, [200, 40, 60]).astype(np.uint8)
    write_video(video, (np.full((64, 96, 3), colour) for colour in colours), 2 * fps, (96, 64), fps, sound)
    facts, frames = read_video(video)
    assert (len(frames), frames.mean(axis=(1, 2, 3)).argmax()) == (2 * fps, fps // 2)
    assert np.abs(frames[0, 9, 9].astype(int) - colours[0]).max() <= 3
    heard = read_song(video)
    assert (heard.samples > 0.3).argmax() / 30_720 == pytest.approx(0.5, abs=0.003)
    assert facts["duration"] == pytest.approx(2, abs=1 / fps)
    assert (facts["codec"], facts["pix_fmt"][:7], facts["audio_codec"]) == ("h264", "yuv420p", "aac")
    stored = video.read_bytes()
    assert stored.index(b"moov") < stored.index(b"mdat")
    assert b"elst" not in stored
    assert b"AI-generated" in stored


def test_an_earlier_video_survives_a_failed_run(tmp_path):
    def frames():
        yield np.zeros((64, 64, 3), np.uint8)
        raise KeyboardInterrupt

    (tmp_path / "a.mp4").write_text("earlier")
    with pytest.raises(KeyboardInterrupt):
        write_video(tmp_path / "a.mp4", frames(), 9, (64, 64), 30, None)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]
