"""Where everything that can be made again is kept."""

from pathlib import Path

from platformdirs import user_cache_path


def cache_folder(name: str) -> Path:
    return user_cache_path("make-dance") / name
