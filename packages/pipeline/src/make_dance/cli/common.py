"""What the commands share: their options, and how they end."""

import io
import logging
import signal
import sys
import unicodedata
from importlib.metadata import version
from pathlib import Path
from typing import Annotated

import typer

from beatit_core.model.config import STYLES
from dance_common import InputError

BAD_INPUT = 2
DANCE = "The dance"


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"make-dance {version('make-dance')}")
        raise typer.Exit


Start = Annotated[
    str, typer.Option(metavar="TIME", help="Where in the song to start: 65 or 1:05.", rich_help_panel=DANCE)
]
Duration = Annotated[
    str | None,
    typer.Option(metavar="TIME", help="How long to dance.", show_default="the whole song", rich_help_panel=DANCE),
]
Style = Annotated[
    str | None,
    typer.Option(metavar="NAME", help=", ".join(STYLES) + ".", show_default="the music chooses", rich_help_panel=DANCE),
]
Seed = Annotated[
    int, typer.Option(help="The same seed gives the same dance; change it for another.", rich_help_panel=DANCE)
]
Bpm = Annotated[float | None, typer.Option(help="The tempo, if it is misheard.", rich_help_panel=DANCE)]
BeatsFile = Annotated[
    Path | None, typer.Option("--beats", help="Times to hit, in seconds, one on each line.", rich_help_panel=DANCE)
]
Every = Annotated[int | None, typer.Option(help="Dance to every n-th beat.", rich_help_panel=DANCE)]
Accent = Annotated[
    float | None, typer.Option(help="From 0, smooth, to 1, sharp.", show_default="0.5", rich_help_panel=DANCE)
]
Keyframes = Annotated[Path | None, typer.Option(help="A JSON list of poses to pass through.", rich_help_panel=DANCE)]
DanceModel = Annotated[
    str | None,
    typer.Option(
        metavar="NAME|DIR",
        help="compact, open, or a folder from `beatit train`.",
        show_default="compact",
        rich_help_panel=DANCE,
    ),
]
Device = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="cpu, cuda or mps.", show_default="cpu; for DISCO, cuda if there is any"),
]
DiscoModel = Annotated[
    Path | None,
    typer.Option(
        "--model",
        metavar="DIR",
        help="A DISCO model's folder.",
        show_default="the imported one",
        rich_help_panel="DISCO",
    ),
]
Preset = Annotated[
    str,
    typer.Option(
        metavar="NAME", help="default, fast, or reference for the authors' settings.", rich_help_panel="DISCO"
    ),
]
Overrides = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a setting; may be repeated.")
]
Version = Annotated[bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")]


def new_app(help_text: str) -> typer.Typer:
    return typer.Typer(
        help=help_text, pretty_exceptions_enable=False, context_settings={"help_option_names": ["-h", "--help"]}
    )


class _Notices(logging.Handler):
    """Looks standard error up each time, because the progress bars put their own in its place."""

    def emit(self, record: logging.LogRecord) -> None:
        print(_printable(record.getMessage()), file=sys.stderr)


def _printable(text: str) -> str:
    """On one line, and with no escape codes: a file's name or contents must not steer the terminal."""
    line = " ".join(text.splitlines())
    return "".join(repr(letter)[1:-1] if unicodedata.category(letter) == "Cc" else letter for letter in line)


def run(app: typer.Typer) -> None:
    """Bad input ends in one line and status 2; a kill unwinds like Ctrl-C, so that partial files are removed."""
    for package in ("make_dance", "beatit_core", "disco_core"):
        logging.getLogger(package).setLevel(logging.INFO)
        logging.getLogger(package).handlers = [_Notices()]
    logging.getLogger("PIL").handlers = [logging.NullHandler()]  # it logs some faults as well as raising them
    for ending in (signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)):
        if signal.getsignal(ending) != signal.SIG_IGN:  # as under nohup
            signal.signal(ending, lambda number, _: sys.exit(128 + number))
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors == "strict":
        sys.stdout.reconfigure(errors="backslashreplace")  # finished work must not fail on printing its name
    try:
        app()
    except (InputError, OSError) as error:
        print("Error:", _printable(str(error)), file=sys.stderr)
        sys.exit(BAD_INPUT)
