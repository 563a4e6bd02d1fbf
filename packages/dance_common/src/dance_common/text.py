"""Text as users type it."""

import math
from pathlib import Path

from dance_common.errors import InputError
from dance_common.files import PathLike, existing_file

LARGEST_TEXT_BYTES = 500_000_000


def read_text(path: PathLike, kind: str) -> tuple[Path, str]:
    file = existing_file(path, kind)
    if file.stat().st_size > LARGEST_TEXT_BYTES:
        raise InputError(f"{file}: larger than {LARGEST_TEXT_BYTES // 10**6} MB; check that it is the {kind}.")
    try:
        return file, file.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{file}: not UTF-8 text; check that it is the {kind}, and save it as UTF-8.") from error


def parse_seconds(value: str | float, name: str) -> float:
    """65, "65.5" or "1:05.5". `name` starts the error's message."""
    try:
        parts = [float(part) for part in str(value).split(":")]
    except ValueError:
        parts = [math.nan]
    if len(parts) > 3 or not all(math.isfinite(part) and math.copysign(1, part) > 0 for part in parts):
        raise InputError(f"{name}: {value!r} is not a time; give seconds from 0 up, such as 65.5 or 1:05.5.")
    return sum(part * 60**place for place, part in enumerate(reversed(parts)))
