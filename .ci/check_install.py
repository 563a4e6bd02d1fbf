"""Prove that make-dance works as users install it: in a new environment, away from the checkout.

    python .ci/check_install.py            builds a wheel of the working tree
    python .ci/check_install.py SOURCE     takes a wheel's or a git URL

Nothing but that environment is on the PATH, so there is no compiler and no system ffmpeg.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).parents[1]
COMMANDS = ("make-dance", "beatit", "disco")
IMPORT_ALL = """
import importlib, pathlib, sys
for name in sys.argv[1:]:
    assert importlib.import_module(name).__file__.startswith(sys.prefix), name
maps = pathlib.Path("/proc/self/maps")
assert not maps.exists() or "libGL" not in maps.read_text(), "OpenGL was loaded"
"""
COUNT_FRAMES = "import imageio_ffmpeg as f; assert f.count_frames_and_secs('dance.mp4')[0] == 30"


def source_files() -> list[Path]:
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    names = subprocess.check_output(listing, cwd=ROOT, text=True).split("\0")
    return [Path(name) for name in names if (ROOT / name).is_file()]


def installed_name(source: Path) -> Path | None:
    if source.parts[0] == "configs":
        return "make_dance" / source
    return Path(*source.parts[3:]) if source.parts[0] == "packages" else None


class Environment:
    def __init__(self, folder: Path) -> None:
        venv.create(folder / "env", with_pip=True, symlinks=True)
        self.folder, self.programs = folder, folder / "env" / "bin"
        (self.packages,) = folder.glob("env/lib/python*/site-packages")
        # pip needs git to fetch a git URL.
        (self.programs / "git").symlink_to(shutil.which("git") or "git")

    def run(self, *command: object, status: int = 0) -> str:
        settings = {"PATH": str(self.programs), "PYTHONPATH": "", "XDG_CACHE_HOME": str(self.folder / "cache")}
        result = subprocess.run(
            [self.programs / str(command[0]), *map(str, command[1:])],
            cwd=self.folder,
            env=os.environ | settings,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        if result.returncode != status:
            sys.exit(f"{result.stdout}\n{command[:4]} ended with status {result.returncode}, not {status}.")
        return result.stdout

    def install(self, requirement: str) -> None:
        self.run("pip", "install", "--no-compile", "--constraint", ROOT / "constraints.txt", requirement)
        self.run("pip", "check")

    def build_wheel(self) -> str:
        """From a copy, where no earlier build has left files."""
        for file in source_files():
            (self.folder / "source" / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / file, self.folder / "source" / file)
        self.run("pip", "wheel", "--no-deps", "./source")
        shutil.rmtree(self.folder / "source")
        return next(self.folder.glob("*.whl")).as_uri()


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        environment = Environment(Path(scratch))
        source = sys.argv[1] if sys.argv[1:] else environment.build_wheel()
        files = [name for name in map(installed_name, source_files()) if name]
        modules = [
            ".".join(file.with_suffix("").parts).removesuffix(".__init__") for file in files if file.suffix == ".py"
        ]
        studio = [module for module in modules if module.startswith("make_dance.web.")]

        environment.install(f"make-dance @ {source}")
        missing = [str(file) for file in files if not (environment.packages / file).exists()]
        assert not missing, f"pyproject.toml leaves out {missing}"
        environment.run("python", "-c", IMPORT_ALL, *(module for module in modules if module not in studio))
        for command in COMMANDS:
            assert environment.run(command, "--version").startswith("make-dance ")
        environment.run("make-dance", "--demo", "--duration", 1, "--size", "180x320", "--keep", "parts")
        environment.run("python", "-c", COUNT_FRAMES)
        assert ".[web]" in environment.run("make-dance", "--web", status=2)
        assert ".[preview]" in environment.run("beatit", "convert", "parts/dance.npz", "-o", "plot.png", status=2)

        environment.install(f"make-dance[web] @ {source}")
        environment.run("python", "-c", IMPORT_ALL, *studio)
    print(f"A new install works: {len(files)} files, {len(modules)} modules and the main job.")


if __name__ == "__main__":
    main()
