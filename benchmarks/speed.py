"""Time every feature through the command line, Python and the studio, each beside a baseline from the same run.

    python benchmarks/speed.py [NAME ...] [--photo FILE] [--song FILE] [--clip FILE] [--list]

A NAME picks every row whose name begins with it, such as `studio` or `cli/video`. Rows that begin with `long` take
minutes each, and run only if picked. The result is a Markdown table.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from measure import Cost
from rows import Result, commands, library, research, studio
from rows.inputs import Inputs

# The library's come last, since a process that starts after torch is loaded here would count this one's memory.
ROWS = commands.ROWS | research.ROWS | studio.ROWS | library.ROWS
HEADINGS = ("Row", "Seconds", "CPU s", "GB", "Baseline", "Its seconds", "Its CPU s", "Ratio")


def figures(cost: Cost) -> list[str]:
    return ["" if value is None else f"{value:.2f}" for value in (cost.seconds, cost.cpu_seconds, cost.gigabytes)]


def cells(result: Result) -> list[str]:
    ratio = result.cost.seconds / result.baseline.seconds
    return [*figures(result.cost), result.baseline_name, *figures(result.baseline)[:2], f"{ratio:.2f}"]


def print_line(*texts: str) -> None:
    print("|", " | ".join(texts), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME")
    for name in ("photo", "song", "clip"):
        parser.add_argument(f"--{name}", type=lambda text: Path(text).absolute(), help="by default, a sample")
    parser.add_argument("--list", action="store_true", help="name the rows")
    options = parser.parse_args()
    if options.list:
        print(*ROWS, sep="\n")
        return
    for name in options.names:
        if not any(row.startswith(name) for row in ROWS):
            parser.error(f"no row begins with {name}; --list names them")
    picked = [row for row in ROWS if row.startswith(tuple(options.names) or ("cli", "studio", "python"))]

    failed = False
    with tempfile.TemporaryDirectory() as scratch, Inputs(options.photo, options.song, options.clip) as inputs:
        os.chdir(scratch)
        inputs.warm_up()
        print_line(*HEADINGS)
        print_line(*["---"] * len(HEADINGS))
        for row in picked:
            try:
                print_line(f"`{row}`", *cells(ROWS[row](inputs)))
            except RuntimeError as error:
                failed = True
                print(f"{row} failed: {error}", file=sys.stderr)
    sys.exit(failed)


if __name__ == "__main__":
    main()
