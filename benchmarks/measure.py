"""Time and peak memory, of a whole process or of a call."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float | None = None
    gigabytes: float | None = None
    """The peak of its largest process, or this one's size if that is more."""

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s" + (f", {self.gigabytes:.2f} GB" if self.gigabytes else "")

    def times(self, factor: float) -> "Cost":
        return Cost(self.seconds * factor, self.cpu_seconds and self.cpu_seconds * factor)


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
    gigabytes = usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e9 / 1024)
    return Cost(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, gigabytes)


def timed(work: Callable[[], object], *, elsewhere: bool = False) -> Cost:
    """The CPU time includes that of the processes it waits for. Work done `elsewhere`, as by a server, has none."""
    started, cpu_before = time.perf_counter(), sum(os.times()[:4])
    work()
    return Cost(time.perf_counter() - started, None if elsewhere else sum(os.times()[:4]) - cpu_before)
