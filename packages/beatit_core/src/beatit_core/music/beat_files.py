"""Beat lists: a time in seconds at the start of each line.

That covers plain lists, beat_this's two columns, Audacity's labels and a spreadsheet's first column.
"""

import re

import numpy as np
from jaxtyping import Float

from dance_common import InputError
from dance_common.files import PathLike
from dance_common.text import parse_seconds, read_text

NUMBER_FIELD = re.compile(r'(^|[,;\t])"?[-+.]?\d')
DECIMAL_COMMA = re.compile(r'"\d+,\d+"|\d+,\d+\s*[\t;]')  # quotes or another separator leave no doubt
ONE_NUMBER_OR_TWO = re.compile(r"\d+,\d{2,}")
MANY_TIMES = re.compile(r"(\d+\.\d+ ){2}\d+\.\d+")
NUMBERED_TIME = re.compile(r"\d+ \d+\.\d*[1-9]\d*")


def format_beats(beats: Float[np.ndarray, " beats"]) -> str:
    return "".join(f"{beat:.3f}\n" for beat in beats)


def _time_on(line: str, where: str) -> float:
    if DECIMAL_COMMA.match(line):
        line = line.replace(",", ".", 1)
    if ONE_NUMBER_OR_TWO.fullmatch(line):
        raise InputError(f"{where}: {line!r} could be one number or two; write decimals with a point.")
    fields = re.split(r"\s*[;,]\s*|\s+", line.replace('"', ""))
    if MANY_TIMES.match(" ".join(fields)) or NUMBERED_TIME.fullmatch(" ".join(fields)):
        raise InputError(f"{where}: {line[:40]!r} is unclear; put one time on each line, in the first column.")
    return parse_seconds(fields[0], where)


def read_beats(path: PathLike) -> Float[np.ndarray, " beats"]:
    """Sorted, without repeats. Blank lines, comments, a heading and Audacity's frequency lines are passed over."""
    file, text = read_text(path, "beat list")
    times: list[float] = []
    for number, line in enumerate(map(str.strip, text.splitlines()), start=1):
        is_heading = not times and not NUMBER_FIELD.search(line)
        if line.strip(',;"\t ') and not line.startswith(("#", "\\")) and not is_heading:
            times.append(_time_on(line, f"{file}, line {number}"))
    if not times:
        raise InputError(f"{file}: no times in it; put one beat on each line, in seconds.")
    return np.unique(times)
