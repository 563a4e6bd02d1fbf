"""Hearing a song: its beats, loudness and features."""
