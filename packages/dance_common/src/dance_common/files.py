"""Checks on the paths that users give, and writes that appear whole or not at all."""

import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from dance_common.errors import InputError

PathLike = str | os.PathLike[str]


def existing_file(path: PathLike, kind: str) -> Path:
    """`path`, if it is a readable file with something in it. `kind` says what it should hold, such as "song"."""
    file = Path(path)
    if file.is_dir():
        raise InputError(f"{file}: this is a folder; give the {kind} file itself.")
    if not file.is_file():
        raise InputError(f"{file}: no such file; check the path of the {kind}.")
    if not os.access(file, os.R_OK):
        raise InputError(f"{file}: no permission to read it; change that or give another {kind}.")
    if file.stat().st_size == 0:
        raise InputError(f"{file}: the file is empty; give another {kind}.")
    return file


def writable_file(path: PathLike, inputs: Iterable[PathLike | None] = ()) -> Path:
    """`path`, if a result can be written there without replacing one of `inputs`."""
    file = Path(path)
    if file.is_dir():
        raise InputError(f"{file}: this is a folder; give a file name for the output.")
    if file.exists() and any(given is not None and Path(given).exists() and file.samefile(given) for given in inputs):
        raise InputError(f"{file}: the output would overwrite an input; choose another name.")
    folder = next(parent for parent in file.absolute().parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(f"{file}: cannot write in {folder}; choose another place for the output.")
    return file


def unused_name(path: PathLike) -> Path:
    """`path`, or the first of `name-2`, `name-3`, ... that does not exist."""
    wanted = Path(path)
    free, number = wanted, 1
    while free.exists():
        number += 1
        free = wanted.with_stem(f"{wanted.stem}-{number}")
    return free


@contextmanager
def atomic_write(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path with the same suffix, which replaces `path` only if the block succeeds."""
    final = Path(path)
    final.parent.mkdir(parents=True, exist_ok=True)
    partial = final.with_name(f".partial-{uuid.uuid4().hex[:12]}{final.suffix}")
    try:
        yield partial
        partial.replace(final)
    finally:
        partial.unlink(missing_ok=True)
