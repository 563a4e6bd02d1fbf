"""Samples that the project makes itself, and real media where MAKE_DANCE_TEST_DATA names a folder of it."""

import os
from pathlib import Path

import hypothesis
import pytest

from beatit_core import BeatIt, Direction, Song
from make_dance import samples
from make_dance.body.figure import build_figure
from make_dance.body.portrait import analyse
from make_dance.media.photo import read_photo
from make_dance.samples.song import RATE, synthesise

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("MAKE_DANCE_TEST_DATA")
    if not folder:
        pytest.skip("MAKE_DANCE_TEST_DATA is not set")
    return Path(folder)


@pytest.fixture(scope="session")
def photo_file(tmp_path_factory):
    return samples.write_photo(tmp_path_factory.mktemp("samples") / "dancer.png")


@pytest.fixture(scope="session")
def song_file(tmp_path_factory):
    return samples.write_song(tmp_path_factory.mktemp("samples") / "song.wav")


@pytest.fixture(scope="session")
def song():
    return Song(synthesise(), RATE)


@pytest.fixture(scope="session")
def choreographer():
    return BeatIt.from_pretrained()


@pytest.fixture(scope="session")
def dance(choreographer, song):
    return choreographer.dance(song, Direction(duration=10))


@pytest.fixture(scope="session")
def figure(photo_file):
    return build_figure(analyse(read_photo(photo_file)))
