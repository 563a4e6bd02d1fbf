"""The manual's examples are checked against the commands, and run, made small, if the samples here will do for them."""

import importlib
import itertools
import re
import shlex
import shutil
from pathlib import Path

import pytest
import typer.main
from PIL import Image

import make_dance
from beatit_core import Motion
from helpers import ffmpeg, read_video, run_command
from make_dance import jobs
from make_dance.cli.make_dance import EXAMPLES
from make_dance.samples.song import RATE, synthesise

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
COMMANDS = ("make-dance", "beatit", "disco")
SAMPLES = ("me.jpg", "jump.jpg", "beach.jpg", "x.mp3", "clip.mp4", "dance.mp4", "mixamo.bvh", "jobs.csv")
SMALL = {"size": "96x128", "fps": 5, "duration": 0.6, "overrides": ["dance_sampling.steps=2"]}
TINY_DISCO = "--size 96x128 --set disco_sampling.steps=1 --model model"
QUICK = {
    "make-dance": "--size 96x128 --fps 5 --duration 0.6 --set dance_sampling.steps=2 --set disco_sampling.steps=1",
    "beatit generate": "--duration 0.2 --set dance_sampling.steps=2",
    "beatit beats": "",
    "beatit convert": "",
    "disco animate": TINY_DISCO,
    "disco edit": TINY_DISCO,
    "disco poses": "",
}
NAMES_NO_INPUT = ("-o", "--keep", "--set")
FILE_OR_PLACEHOLDER = re.compile(r"\.[a-z]|/|^[A-Z]")


def blocks(language, pages=PAGES):
    return [block for page in pages for block in re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.S)]


def command_lines(texts):
    lines = (shlex.split(line, comments=True) for text in texts for line in text.replace("\\\n", " ").splitlines())
    return sorted({tuple(words) for words in lines if words and words[0] in COMMANDS})


def name_of(words):
    return " ".join(words[: 1 if words[0] == "make-dance" else 2])


def is_quick(words):
    inputs = [word for before, word in itertools.pairwise(words) if before not in NAMES_NO_INPUT]
    has_samples = all(word in SAMPLES for word in inputs if FILE_OR_PLACEHOLDER.search(word))
    return name_of(words) in QUICK and has_samples and not {"--web", "--clear-cache"} & set(words)


EXAMPLE_LINES = command_lines([*blocks("sh"), EXAMPLES])


@pytest.fixture(scope="module")
def samples(tmp_path_factory, photo_file, song_file, dance, disco_models):
    folder = tmp_path_factory.mktemp("manual")
    for name in ("me.jpg", "jump.jpg"):
        Image.open(photo_file).reduce(2).save(folder / name)
    Image.new("RGB", (90, 160), "tan").save(folder / "beach.jpg")
    ffmpeg("-stream_loop", -1, "-i", song_file, "-t", 70, folder / "x.mp3")
    make_dance.make_dance(folder / "me.jpg", song_file, folder / "clip.mp4", **SMALL | {"size": "270x480", "fps": 10})
    shutil.copy(folder / "clip.mp4", folder / "dance.mp4")
    dance.cut(0, 10).save(folder / "mixamo.bvh")
    (folder / "jobs.csv").write_text(*blocks("csv", [ROOT / "docs/studio.md"]))
    (folder / "model").symlink_to(disco_models["image"])
    return folder


@pytest.fixture
def among_samples(samples, tmp_path, monkeypatch):
    shutil.copytree(samples, tmp_path, symlinks=True, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def test_the_readmes_examples_are_all_run():
    examples = [words for words in command_lines(blocks("sh", PAGES[:1])) if "--web" not in words]
    assert len(examples) > 3
    assert all(map(is_quick, examples))


@pytest.mark.parametrize("words", EXAMPLE_LINES, ids=" ".join)
def test_an_example_names_only_options_that_exist(words):
    command = typer.main.get_command(importlib.import_module(f"make_dance.cli.{words[0].replace('-', '_')}").app)
    command = command if words[0] == "make-dance" else command.commands[words[1]]
    known = {name for option in command.params for name in (*option.opts, *option.secondary_opts)}
    assert set(re.findall(r"[ \[](--?[a-z][\w-]*)", " ".join(words))) <= known


@pytest.mark.parametrize("words", list(filter(is_quick, EXAMPLE_LINES)), ids=" ".join)
def test_a_quick_example_runs(among_samples, capsys, words):
    model = ["--model", "model"] * ("disco" in words[1:])
    if "--jobs" in words:  # a cell would outrank the options that make it small
        Path("jobs.csv").write_text(Path("jobs.csv").read_text().replace(",15,", ",0.6,"))
    result = run_command(*words, *QUICK[name_of(words)].split(), *model, capsys=capsys)
    assert result.status == 0, result.err
    assert result.out
    for line in result.out.splitlines():
        assert float(line) > 0 if name_of(words) == "beatit beats" else Path(line).stat().st_size > 0


def test_the_python_examples_run(among_samples, monkeypatch):
    whole = make_dance.make_dance
    for module in (make_dance, jobs):
        monkeypatch.setattr(module, "make_dance", lambda *files, **options: whole(*files, **options | SMALL))
    names = {"samples": synthesise(2), "sample_rate": RATE}
    for page in ("videos", "beatit", "studio"):
        exec(blocks("python", [ROOT / f"docs/{page}.md"])[0], names)
    assert len(read_video("dance.mp4")[1]) == 3
    assert len(Motion.load("dance.bvh")) == 60
    assert (names["failed"], len(list(Path("videos").glob("*.mp4")))) == ([], 2)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_make_targets_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
    for target in re.findall(r"^make ([a-z-]+)", "".join(blocks("sh", [page])), re.M):
        assert f"\n{target}:" in (ROOT / "Makefile").read_text()
