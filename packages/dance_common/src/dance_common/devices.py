"""The device that a user names, and this process's place among torchrun's."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

import torch
from torch import distributed

from dance_common.errors import InputError

LONGEST_WAIT = timedelta(days=7)  # for the other processes


def checked_device(name: str) -> torch.device:
    """Under torchrun, `cuda` is a GPU of this process's own."""
    local_rank = os.environ.get("LOCAL_RANK")
    try:
        probe = torch.zeros(1, device=f"cuda:{local_rank}" if name == "cuda" and local_rank else name)
        probe.item()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(f"The device {name!r} is not available here; use cpu.") from error
    return probe.device


def place() -> tuple[int, int]:
    """This process's rank, and the number of processes that share the work."""
    return int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))


def is_leader() -> bool:
    """Whether this is the process that writes the outputs."""
    return place()[0] == 0


@contextmanager
def teamwork() -> Iterator[distributed.Store | None]:
    """Join torchrun's other processes, and wait for them at the end. Yields what they share, or None if alone."""
    rank, processes = place()
    if processes == 1:
        yield None
        return
    # torchrun's store outlives a failed attempt, whose keys must not count.
    attempt = os.environ.get("TORCHELASTIC_RESTART_COUNT", "0")
    store = distributed.PrefixStore(attempt, next(distributed.rendezvous("env://", timeout=LONGEST_WAIT))[0])
    distributed.init_process_group("gloo", store=store, rank=rank, world_size=processes, timeout=LONGEST_WAIT)
    yield store
    distributed.barrier()
    distributed.destroy_process_group()


@contextmanager
def working_alone() -> Iterator[None]:
    """Within the block this process shares no work and writes its own outputs. It keeps its GPU."""
    hidden = {name: os.environ.pop(name) for name in ("RANK", "WORLD_SIZE") if name in os.environ}
    try:
        yield
    finally:
        os.environ.update(hidden)
