"""Running the bundled ffmpeg. Paths reach it as `file:` names, so none is taken for an option or an address."""

import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import ffmpeg
from imageio_ffmpeg import get_ffmpeg_exe

# Playlists are left out: they would make ffmpeg open other files.
CONTAINERS = "mp3,mov,aac,flac,ogg,wav,w64,aiff,caf,matroska,asf,avi,ac3,eac3,mpeg,mpegts,flv,wv,ape,amr,au"


class FfmpegError(OSError):
    pass


def source(path: Path) -> Any:
    return ffmpeg.input(f"file:{path}", protocol_whitelist="file", format_whitelist=CONTAINERS)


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
            lines = messages.read().decode(errors="replace").splitlines()
            raise FfmpegError(lines[0] if lines else f"ffmpeg stopped with status {process.returncode}")
