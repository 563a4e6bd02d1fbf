"""A dancer and a song that the project makes itself, for the demo and the tests."""

from make_dance.samples.dancer import write_photo
from make_dance.samples.song import write_song

__all__ = ["write_photo", "write_song"]
