"""Beat lists: a time in seconds at the start of each line.

That covers plain lists, beat_this's two columns, Audacity's labels and a spreadsheet's first column.
"""

import re
from pathlib import Path

import numpy as np

from beatit_core.music.tracker import Beats
from dance_common import InputError
from dance_common.files import PathLike
from dance_common.text import parse_seconds, read_text

NUMBER_START = re.compile(r"[-+.]?\d")


def format_beats(beats: Beats) -> str:
    return "".join(f"{beat:.3f}\n" for beat in beats)


def _first_field(file: Path, number: int, line: str) -> str:
    if re.match(r'"\d+,\d+"|\d+,\d+\s*[\t;]', line):  # quotes or another separator show that the comma is decimal
        line = line.replace(",", ".", 1)
    elif re.fullmatch(r"\d+,\d{2,}", line):
        raise InputError(f"{file}, line {number}: {line!r} could be one number or two; write decimals with a point.")
    fields = re.split(r"\s*[;,]\s*|\s+", line.replace('"', ""))
    if sum("." in field for field in fields) > 2 or (
        "." not in fields[0]
        and ":" not in fields[0]
        and re.fullmatch(r"\d+\.\d*[1-9]\d*", "".join(fields[1:2]))
        and len(fields) == 2
    ):
        raise InputError(
            f"{file}, line {number}: {line[:40]!r} is unclear; put one time on each line, in the first column."
        )
    return fields[0]


def read_beats(path: PathLike) -> Beats:
    """Sorted, without repeats. Blank lines, comments, a heading and Audacity's frequency lines are passed over."""
    file, text = read_text(path, "beat list")
    times: list[float] = []
    for number, line in enumerate(map(str.strip, text.splitlines()), start=1):
        is_heading = not times and not NUMBER_START.match(line.lstrip('"'))
        if line.strip(',;"\t ') and not line.startswith(("#", "\\")) and not is_heading:
            times.append(parse_seconds(_first_field(file, number, line), f"{file}, line {number}"))
    if not times:
        raise InputError(f"{file}: no times in it; put one beat on each line, in seconds.")
    return np.unique(times)
