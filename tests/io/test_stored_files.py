"""Models, checkpoints and archives of every format load, and corrupt or foreign files raise an error."""

import contextlib
import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import torch
from helpers import DATA, ROOT, WORLDS, load_world_with_opponents

import evobot
from evobot import InputError
from evobot.controllers.model import open_model
from evobot.evaluation.scoring import compute_success_mask
from evobot.io import serialization
from evobot.training.run_directory import read_checkpoint

STORED = sorted(path.parent for path in DATA.glob("format-*/*/expected.json"))
MAZES = ("maze-medium", "maze-hard")
LEARNING = ("episode", "fitness", "controller", "evolution")  # what a file leaves out of these may improve


def is_within(old, new):
    """Return whether `new` contains every setting of `old` with the same value."""
    if isinstance(old, dict):
        return all(key == "format" or is_within(value, new[key]) for key, value in old.items())
    return len(old) == len(new) and all(map(is_within, old, new, strict=True)) if isinstance(old, list) else old == new


def remove_learning_settings(data):
    physical = {key: value for key, value in data.items() if key not in LEARNING}
    return physical | {"teams": list(map(remove_learning_settings, data["teams"]))} if "teams" in data else physical


@pytest.mark.parametrize("directory", STORED, ids=lambda path: f"{path.parent.name}/{path.name}")
@pytest.mark.filterwarnings("ignore::evobot.validation.emit.WorldWarning")
def test_files_of_every_format_load_and_resume(directory, cli):
    expected = json.loads((directory / "expected.json").read_text("utf-8"))
    model, checkpoint = open_model(directory), read_checkpoint(directory)
    for world in (model.world, checkpoint.world):
        assert is_within(expected["world"], world.to_dict())
    assert is_within(remove_learning_settings(expected["world"]), evobot.load_world(directory / "world.json").to_dict())
    assert model.chromosome.tolist() == checkpoint.champion.tolist() == expected["chromosome"]
    assert checkpoint.history == expected["history"]
    assert evobot.assess(model).fitness == pytest.approx(model.score["fitness"], rel=0.05)
    if (directory / "archive.safetensors").exists():
        assert cli("plot", directory, "--archive")[0] == 0
    else:
        shutil.copytree(directory, "run")
        run = evobot.evolve(directory / "world.json", out="run", resume=True, changes={"evolution.generations": 5})
        assert run.history[:4] == expected["history"] and run.generation == 5


def test_resumed_run_keeps_original_defaults():
    shutil.copytree(DATA / "format-1/khepera", "run")
    overrides = {"evolution.generations": 5}
    run = evobot.evolve("run/world.json", out="run", resume=True, changes=overrides)
    assert (len(run.world.inputs), run.generation, run.evaluations) == (16, 5, 24)
    assert run.world.fitness.formula.startswith("goal_progress + reached * (2 - seconds / 20)")


def test_format_1_cmaes_population_migrates_to_four():
    world = {"format": 1, "size": [60, 60], "evolution": {"algorithm": "cmaes", "population": 2}}
    assert evobot.load_world(world).evolution.population == 4


def test_format_1_khepera_keeps_ray_directions():
    world = {"format": 1, "size": [60, 60], "goal": {}, "robot": {"model": "khepera"}}
    names = [entry.name for entry in evobot.load_world(world).inputs]
    assert names[:4] + names[8:9] == ["range-158", "range-68", "range-43", "range-13", "goal_ahead"]
    world["robot"]["sensors"] = [{"type": "range"}]
    assert len(evobot.load_world(world).inputs) == 16


def test_every_format_has_sample_files():
    assert {directory.parent.name for directory in STORED} == {
        f"format-{n}" for n in range(1, max(serialization.FORMATS.values()) + 1)
    }


class Trap:
    def __reduce__(self):
        return Path("sprung").touch, ()


@pytest.mark.parametrize(("kind", "name"), [("model", "champion"), ("checkpoint", "checkpoint")])
def test_corrupt_or_unrelated_file_raises_error(kind, name, cli):
    valid = (STORED[0] / f"{name}.safetensors").read_bytes()
    torch.save({"a": torch.zeros(2)}, "state.pt")
    invalid = [
        b"",
        valid[:5],
        valid[:200],
        valid[:-1],
        valid[:-1] + bytes([valid[-1] ^ 1]),
        pickle.dumps(Trap()),
        b'{"size": [9, 9]}',
    ]
    invalid += [
        Path("state.pt").read_bytes(),
        safetensors.numpy.save({"a": np.zeros(2)}),
        safetensors.numpy.save({}, {"evobot": "[]"}),
    ]
    invalid += [(STORED[0] / f"{'champion' if kind == 'checkpoint' else 'checkpoint'}.safetensors").read_bytes()]
    Path("run").mkdir()
    for content in invalid:
        Path(f"run/{name}.safetensors").write_bytes(content)
        status, _, stderr = cli("eval", "run") if kind == "model" else cli("train", "arena", "--out", "run", "--resume")
        assert status == 2 and f"{name}.safetensors: is " in stderr
        assert Path(f"run/{name}.safetensors").read_bytes() == content
    assert not Path("sprung").exists()


@pytest.mark.parametrize(("kind", "read"), [("model", open_model), ("checkpoint", read_checkpoint)])
def test_file_with_missing_field_raises_error(kind, read):
    arrays, metadata = serialization.read_file(
        STORED[0] / f"{'champion' if kind == 'model' else kind}.safetensors", kind
    )
    for missing in (*metadata, *(name for name in arrays if not name.startswith("search."))):
        serialization.write_file(
            Path("file"),
            kind,
            *({key: value for key, value in part.items() if key != missing} for part in (arrays, metadata)),
        )
        with pytest.raises(InputError, match="is damaged"):
            read(Path("file"))


def test_byte_corruption_never_loads_different_weights():
    valid, rng = (ROOT / "models/arena.safetensors").read_bytes(), np.random.default_rng(0)
    expected = open_model("arena")
    for at in rng.integers(len(valid), size=300):
        Path("model").write_bytes(valid[:at] + rng.bytes(1) + valid[at + 1 :])
        with contextlib.suppress(InputError):
            model = open_model("model")
            assert model.world == expected.world and (model.chromosome == expected.chromosome).all()


def test_newer_format_error_suggests_upgrade(monkeypatch):
    model = open_model("arena")
    with monkeypatch.context() as patch:
        patch.setitem(serialization.FORMATS, "model", 99)
        model.save("new")
    with pytest.raises(InputError, match=r"has format 99.*upgrade evobot"):
        evobot.load_model("new")


@pytest.mark.parametrize("name", [*WORLDS, "dino-bot"])
def test_bundled_model_reproduces_stored_score(name):
    model, result = open_model(name), evobot.assess(name, episodes=256 if name == "barn" else None)
    if name not in MAZES:  # whose champions were trained on with noise
        assert model.world.to_dict() == load_world_with_opponents(name.removesuffix("-bot")).to_dict(), (
            "run `make models`"
        )
    assert result.fitness == pytest.approx(model.score["fitness"], rel=0.05 if name == "barn" else 0.02)
    assert result.success >= 0.9 or name in ("arena", "notebook", "dino-classic", "chase", "sumo", "soccer")
    row = next(
        line for line in (ROOT / "models/README.md").read_text("utf-8").splitlines() if line.startswith(f"| `{name}` |")
    )
    assert f"| {model.score['fitness']:.5g} |" in row
    assert name != "explore" or result.measures["coverage"] >= 80


# In the first three, any motion scores. `aggregate` has four genes, and one random net in five succeeds.
@pytest.mark.parametrize("name", sorted({*WORLDS} - {"arena", "notebook", "explore", "aggregate"}))
def test_idle_and_random_nets_fail_bundled_tasks(name):
    world = load_world_with_opponents(name)
    nets = np.vstack([np.zeros(world.gene_count), np.random.default_rng(0).standard_normal((20, world.gene_count))])
    rates = compute_success_mask(world, evobot.evaluate(world, nets, seed=99, starts=24).measures).mean(axis=1)
    assert rates[1:].mean() < 0.1 and rates[0] < 0.3


@pytest.mark.parametrize("name", MAZES)
def test_maze_champion_is_robust_to_noise_and_start_offset(name):
    x, y, _ = evobot.load_world(name).starts[0]
    overrides = {"starts": [[x + 1, y, 0], [x - 2, y + 2, 10]], "robot.noise": 0.05, "robot.sensors.0.noise": 0.01}
    assert evobot.assess(name, evobot.load_world(name, overrides), episodes=200).success > 0.97
    assert evobot.assess(name, name).success == 1
