"""Time and peak memory of a whole process."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Cost:
    seconds: float
    gigabytes: float
    """The peak of its largest process, or this one's size if that is more."""

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.gigabytes:.2f} GB"


def run(program: str, *arguments: object) -> Cost:
    """`program` is a path, or the name of one beside this Python."""
    started = time.perf_counter()
    process = subprocess.Popen(
        [Path(sys.executable).parent / program, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    )
    messages = process.stderr.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(messages.decode())
    return Cost(time.perf_counter() - started, usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e9 / 1024))
