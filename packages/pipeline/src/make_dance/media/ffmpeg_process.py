"""Running the bundled ffmpeg. Paths reach it as `file:` names, so none is taken for an option or an address."""

import re
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import ffmpeg
import numpy as np
from imageio_ffmpeg import get_ffmpeg_exe

from dance_common import InputError

# Playlists are left out: they would make ffmpeg open other files.
CONTAINERS = "mp3,mov,aac,flac,ogg,wav,w64,aiff,caf,matroska,asf,avi,ac3,eac3,mpeg,mpegts,flv,wv,ape,amr,au,gif"
MOST_FRAME_PIXELS = 8192 * 4608  # 8K, with the padding that decoders add
GUARDS = {"protocol_whitelist": "file", "format_whitelist": CONTAINERS, "max_pixels": MOST_FRAME_PIXELS}
LONGEST_MEDIA_S = 3600
FIRST_SOUND, FIRST_PICTURE = "a:0", "V:0"  # the capital leaves out cover art


class FfmpegError(OSError):
    pass


def source(path: Path, **options: object) -> Any:
    return ffmpeg.input(f"file:{path}", **GUARDS, **options)


def describe(path: Path) -> str:
    """What ffmpeg prints about a file, less the tags, which anyone can write. The bundle has no ffprobe."""
    guards = [word for option, value in GUARDS.items() for word in (f"-{option}", str(value))]
    command = [get_ffmpeg_exe(), "-nostdin", "-hide_banner", *guards, "-i", f"file:{path}"]
    printed = subprocess.run(command, capture_output=True, check=False).stderr.decode(errors="replace")
    return "\n".join(
        re.findall(r"^Input #0, \S+|^  (?:Duration:|Stream #).*|Picture size \d+x\d+ exceeds", printed, re.M)
    )


def has_moving_picture(description: str) -> bool:
    """Cover art does not count."""
    return bool(re.search(r"Video: (?!.*attached pic)", description))


@contextmanager
def running(output: Any) -> Iterator[subprocess.Popen[bytes]]:
    """Run an ffmpeg-python graph with piped input and output. The process never outlives the block."""
    command = output.global_args("-nostdin", "-loglevel", "error").compile(get_ffmpeg_exe(), overwrite_output=True)
    with tempfile.TemporaryFile() as messages:  # an unread pipe would fill up and hang it
        process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=messages)
        try:
            with suppress(BrokenPipeError):  # ffmpeg has died, and its own message says why
                yield process
            process.communicate()
        finally:
            process.kill()
            process.communicate()
        if process.returncode:
            messages.seek(0)
            first_line = re.sub(r"\[[^]]* @ \w+\] ", "", messages.readline().decode(errors="replace")).strip()
            was_killed = process.returncode < 0 or not first_line
            raise FfmpegError(f"ffmpeg stopped with status {process.returncode}" if was_killed else first_line)


def read_pieces(stream: Any, piece_bytes: int, **options: object) -> Iterator[bytes]:
    """What ffmpeg makes of a stream, as it comes. Only the last piece may be shorter."""
    with running(stream.output("pipe:", **options)) as process:
        assert process.stdout
        yield from iter(partial(process.stdout.read, piece_bytes), b"")


def feed(output: Any, arrays: Iterable[np.ndarray]) -> None:
    """Run a graph whose input is `pipe:`. If this process is killed, the pipe ends, and ffmpeg with it."""
    with running(output) as process:
        assert process.stdin
        for array in arrays:
            process.stdin.write(np.ascontiguousarray(array).data)


def first_moment(path: Path, stream: str, after_s: float = 0) -> float | None:
    """When a stream's first frame from `after_s` on is due, in seconds from then; None if it has none."""
    chosen = (source(path, ss=after_s) if after_s else source(path))[stream]
    with suppress(FfmpegError):
        listing = b"".join(read_pieces(chosen, 4096, format="framecrc", frames=1))
        if found := re.search(rb"^#tb 0: (\d+)/(\d+).*^0, *-?\d+, *(-?\d+),", listing, re.M | re.S):
            numerator, denominator, ticks = map(int, found.groups())
            return ticks * numerator / denominator
    return None


def too_long(path: Path) -> InputError:
    return InputError(f"{path}: longer than {LONGEST_MEDIA_S // 60} minutes; cut out the part with the dance.")


def check_length(path: Path, stream: str, description: str) -> None:
    """Refuse at once what would take long to decode. A stated length may be a guess, so a seek has the last word."""
    stated = re.search(r"Duration: (\d+):(\d+)", description)
    seems_short = stated and int(stated[1]) * 3600 + int(stated[2]) * 60 < LONGEST_MEDIA_S
    if not seems_short and first_moment(path, stream, LONGEST_MEDIA_S + 1) is not None:
        raise too_long(path)
