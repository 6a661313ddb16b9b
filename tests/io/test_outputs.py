"""No command overwrites a file that evobot did not write, and a failed derived output does not abort a run."""

import errno
import json
import shutil
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import pytest
from helpers import SHORT_RUN_ARGUMENTS, SHORT_RUN_OVERRIDES
from PIL import Image, ImageOps

import evobot
from evobot import InputError
from evobot.controllers.model import open_model
from evobot.training.run_directory import read_checkpoint

WRITERS = [
    *(f"render notebook out.{suffix} --seconds 0.3 --width 200" for suffix in ("png", "gif", "mp4")),
    *(f"export notebook out.{suffix}" for suffix in ("h", "pt", "pt2", "onnx")),
    *(f"compare notebook --plot out.{suffix}" for suffix in ("svg", "pdf")),
    "plot run --out out.PNG",
]


@pytest.mark.parametrize("line", WRITERS)
def test_only_unmodified_output_is_overwritten_without_force(line, cli):
    if line.startswith("plot"):
        evobot.evolve("notebook", out="run")
    words = line.split()
    out = Path(next(word for word in words if word.startswith("out.")))
    out.write_bytes(b"a week of work")
    status, _, stderr = cli(*words)
    assert (status, out.read_bytes()) == (2, b"a week of work") and "--force" in stderr
    assert cli(*words, "--force")[0] == cli(*words)[0] == 0
    content = out.read_bytes()
    if out.suffix in (".pt", ".pt2"):
        assert zipfile.ZipFile(out).testzip() is None
    elif out.suffix == ".svg":
        assert ElementTree.parse(out).getroot().tag.endswith("svg")
    elif out.suffix.lower() == ".png":
        Image.open(out).verify()
    out.write_bytes(edited := content[:99] + bytes([content[99] ^ 1]) + content[100:])
    assert (cli(*words)[0], out.read_bytes()) == (2, edited)


def test_render_does_not_overwrite_floor_plan(cli):
    ImageOps.expand(Image.new("L", (38, 28), 255), border=1, fill=0).save("plan.png")
    before = Path("plan.png").read_bytes()
    assert cli("import", "plan.png", "plan.json", "--width", 400)[0] == 0
    assert cli("render", "plan.json", "plan.png")[0] == 2 and Path("plan.png").read_bytes() == before


def test_sidecar_files_are_protected_from_overwrite(cli):
    Path("robot.h.json").write_text('{"size": [99, 99]}')
    with pytest.raises(InputError, match=r"robot\.h\.json: already exists"):
        evobot.export("notebook", "robot.h")
    assert not Path("robot.h").exists()
    Path("evobot.schema.json").write_text("mine")
    assert cli("new", "room")[0] == 0 and Path("evobot.schema.json").read_text() == "mine"


def test_model_save_overwrites_only_identical_or_empty_file():
    model = evobot.evolve("notebook", out="run").model
    Path("empty").touch()
    for name in ("empty", "empty"):
        model.save(name)
    assert open_model("empty").score == model.score
    for name in ("run/checkpoint.safetensors", "run/history.csv"):
        with pytest.raises(InputError, match="force=True"):
            model.save(name)


def test_older_checkpoint_does_not_overwrite_newer_one():
    def stop_at_generation(generation, seed=0, **options):
        overrides = SHORT_RUN_OVERRIDES | {"evolution.generations": generation, "episode.growth": 0}
        return evobot.evolve("arena", seed, changes=overrides, out="run", **options)

    older = stop_at_generation(3)
    shutil.copytree("run", "backup")
    later = stop_at_generation(9, resume=older)
    for source in (older, "backup"):
        with pytest.raises(InputError, match="contains a run of 10 generations"):
            stop_at_generation(3, resume=source)
    assert read_checkpoint(Path("run")).history == later.history
    other = stop_at_generation(2, seed=1, force=True)
    with pytest.raises(InputError, match="contains a run of 3 generations"):
        stop_at_generation(12, resume=later)
    assert read_checkpoint(Path("run")).history == other.history
    assert (
        stop_at_generation(4, resume=older, force=True).history
        == read_checkpoint(Path("run")).history
        == later.history[:5]
    )


def hold_open(monkeypatch, names, times=10**9):
    """Make `Path.replace` onto `names` fail `times` times, as on Windows while another process has the file open."""
    real, errors = Path.replace, iter(range(times))

    def replace(self, target):
        if Path(target).name in names and next(errors, None) is not None:
            raise PermissionError(errno.EACCES, "Access is denied")
        return real(self, target)

    monkeypatch.setattr(Path, "replace", replace)


def test_unwritable_derived_file_does_not_abort_training(monkeypatch, cli, caplog):
    names = ["history.csv", "fitness.png", "paths.png", "archive.png", "archive.safetensors"]
    hold_open(monkeypatch, names)
    status, output, _ = cli("train", "maze-hard", "--json", *SHORT_RUN_ARGUMENTS)
    assert status == 0 and json.loads(output)["fitness"] == evobot.assess("maze-hard").fitness
    assert [caplog.text.count(f"{name} is not up to date") for name in names] == [1] * len(names)


def test_champion_save_retries_while_file_is_locked(monkeypatch):
    hold_open(monkeypatch, ["champion.safetensors", "checkpoint.safetensors"], times=3)
    assert evobot.evolve("notebook", out="run").model.score == open_model("run").score


@pytest.mark.filterwarnings("ignore::evobot.validation.emit.WorldWarning")
def test_evolve_writes_documented_files():
    evobot.evolve("maze-hard", changes=SHORT_RUN_OVERRIDES, out="run")
    assert all(Image.open(f"run/{name}.png").width > 800 for name in ("fitness", "paths", "archive"))
