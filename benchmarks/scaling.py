"""Time and peak memory at the usual length and at ten times it.

    python benchmarks/scaling.py [--seconds 30] [--size 720x1280] [--photo FILE] [CASE ...]

Each case is also run on one second, which is taken as its start-up. "Growth" is the time for each further second at
ten times the length, over that at the usual length: 1 is linear, and 10 would be quadratic.
"""

import argparse
import tempfile
from collections.abc import Callable
from pathlib import Path

from measure import Cost, run

FACTOR, SHORTEST_S = 10, 1
CLEAR_OF_START_UP = 1.2  # times it; any nearer, and the difference is mostly noise
CASES = ("beats", "generate", "convert", "make-dance", "poses")
NEEDS = {"convert": "generate", "poses": "make-dance"}  # the case whose output it reads


def write_sample(call: str, *arguments: object) -> None:
    """In another process: a child's peak memory cannot read below this one's size."""
    code = f"import sys; from pathlib import Path; from make_dance import samples; samples.{call}"
    run("python", "-c", code, *arguments)


def cases(folder: Path, photo: Path, size: str, seconds: int) -> dict[str, Callable[[], Cost]]:
    song, dance, video = (folder / f"{seconds}.{suffix}" for suffix in ("wav", "bvh", "mp4"))
    write_sample("write_song(Path(sys.argv[1]), int(sys.argv[2]))", song, seconds)
    return {
        "beats": lambda: run("beatit", "beats", song),
        "generate": lambda: run("beatit", "generate", "--song", song, "-o", dance),
        "convert": lambda: run("beatit", "convert", dance, "-o", folder / "dance.glb"),
        "make-dance": lambda: run("make-dance", "--photo", photo, "--song", song, "--size", size, "-o", video),
        "poses": lambda: run("disco", "poses", video, "-o", folder / "poses.json"),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="CASE", help=f"any of {', '.join(CASES)}; by default all")
    parser.add_argument("--seconds", type=int, default=30)
    parser.add_argument("--size", default="720x1280")
    parser.add_argument("--photo", type=Path)
    options = parser.parse_args()
    if set(options.names) - set(CASES) or options.seconds <= SHORTEST_S:
        parser.error(f"give cases from {', '.join(CASES)}, and more than {SHORTEST_S} s")
    wanted = {*(options.names or CASES), *map(NEEDS.get, options.names)}
    lengths = SHORTEST_S, options.seconds, FACTOR * options.seconds
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        photo = options.photo or folder / "dancer.png"
        if not options.photo:
            write_sample("write_photo(Path(sys.argv[1]))", photo)
        by_length = [cases(folder, photo, options.size, seconds) for seconds in lengths]
        print("| Case | {} s | {} s | {} s | Growth | Memory, times |\n|---|---|---|---|---|---|".format(*lengths))
        for name in (name for name in CASES if name in wanted):
            by_length[0][name]()  # fills the caches
            start_up, usual, long = (commands[name]() for commands in by_length)
            usual_pace, long_pace = (
                (cost.seconds - start_up.seconds) / (seconds - SHORTEST_S)
                for cost, seconds in zip((usual, long), lengths[1:], strict=True)
            )
            growth = f"{long_pace / usual_pace:.2f}" if usual.seconds > CLEAR_OF_START_UP * start_up.seconds else "-"
            memory = long.gigabytes / usual.gigabytes
            print(f"| {name} | {start_up} | {usual} | {long} | {growth} | {memory:.2f} |", flush=True)


if __name__ == "__main__":
    main()
