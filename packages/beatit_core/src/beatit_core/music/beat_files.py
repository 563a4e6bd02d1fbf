"""Beat lists: a time in seconds on each line, in the first column or the one that a heading calls the time.

That covers plain lists, beat_this's two columns, Audacity's labels and spreadsheets.
"""

import csv
import re

import numpy as np
from jaxtyping import Float

from dance_common import InputError
from dance_common.files import PathLike
from dance_common.text import LARGEST_LIST_MB, parse_seconds, read_text

# A spreadsheet's error, such as #DIV/0!, is no comment. Audacity starts a label's frequencies with a backslash.
PASSED_OVER = re.compile(r'[,;"\s]*$|\s*(#(?![A-Z/0]+[!?]|N/A)|\\|```)')
NUMBER_FIELD = re.compile(r'(^|[,;\t])\s*"?[-+.]?\d')
TIME_HEADING = re.compile(r"(?<![a-z])(time(s|stamp)?|sec(ond)?s?|onset|start)(?![a-z])", re.I)
UNITS_ROW = re.compile(r"[-(\[s\])]+[,;\t]")
COMMA_COLUMNS = re.compile(r"\s*[\d:]*\.\d+\s*,(?!\d+[;\t])|[^;\t]*$")
DECIMAL_COMMA = re.compile(r"[\d:]+,\d+")
GROUPED_DIGITS = re.compile(r"\d+\s\d{3}(?!\d)")
ONE_NUMBER_OR_TWO = re.compile(r"[\d:]+,\d+($|,|\s)")
MANY_TIMES = re.compile(r"(\d+\.\d+ ){2}\d+\.\d+")
NUMBERED_TIME = re.compile(r"\d+ \d+\.\d*[1-9]\d*")
LONGEST_LINE = 2000


def format_beats(beats: Float[np.ndarray, " beats"]) -> str:
    return "".join(f"{beat:.3f}\n" for beat in beats)


def _cells(line: str) -> list[str]:
    """A comma parts columns only where it cannot be a decimal mark, or nothing else does."""
    delimiter = "," if COMMA_COLUMNS.match(line) else "\t" if "\t" in line else ";"
    return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]


def _time_column(heading: list[str]) -> int | None:
    """None for a title, or a heading that says nothing about it."""
    return next((index for index, name in enumerate(heading) if len(heading) > 1 and TIME_HEADING.search(name)), None)


def _time_cell(line: str, heading: list[str], where: str) -> str:
    cells, column = _cells(line), _time_column(heading)
    if column is not None and len(cells) == len(heading):
        return cells[column]
    if column:
        raise InputError(f"{where}: it has {len(cells)} columns, not the heading's {len(heading)}; make them agree.")
    cells = _cells(line.strip())
    if ONE_NUMBER_OR_TWO.match(line.strip()) and COMMA_COLUMNS.match(line.strip()):
        raise InputError(f"{where}: {line[:40]!r} could be one number or two; write decimals with a point.")
    words = " ".join(cells).replace(",", ".")
    if MANY_TIMES.match(words) or NUMBERED_TIME.fullmatch(words):
        raise InputError(f"{where}: {line[:40]!r} is unclear; put one time on each line, in the first column.")
    return cells[0]


def _is_heading(line: str, above: list[str]) -> bool:
    """Under a heading that names the time, a line with as many columns is a row, even if its time is missing."""
    cells = _cells(line)
    is_row = _time_column(above) is not None and len(cells) == len(above) and _time_column(cells) is None
    return not NUMBER_FIELD.search(line) and (not is_row or bool(UNITS_ROW.match(line)))


def read_beats(path: PathLike) -> Float[np.ndarray, " beats"]:
    """Sorted, without repeats. Blank lines, comments and titles are passed over."""
    file, text = read_text(path, "beat list", LARGEST_LIST_MB, errors="replace")
    times: list[float] = []
    heading: list[str] = []
    for number, whole_line in enumerate(text.split("\n"), start=1):
        line, where = whole_line[:LONGEST_LINE], f"{file}, line {number}"
        if PASSED_OVER.match(line):
            continue
        if not times and _is_heading(line, heading):
            heading = _cells(line)
            continue
        cell = _time_cell(line, heading, where)
        value = cell if GROUPED_DIGITS.match(cell) else "".join(cell.split()[:1])  # a label or a unit may follow
        times.append(parse_seconds(value.replace(",", ".") if DECIMAL_COMMA.fullmatch(value) else value, where))
    if not times:
        raise InputError(f"{file}: no times in it; put one beat on each line, in seconds.")
    return np.unique(times)
