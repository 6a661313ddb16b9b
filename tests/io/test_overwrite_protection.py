"""No sweep, run or save replaces or deletes a file that evobot did not write, or that was subsequently modified."""

import errno
import shutil
from pathlib import Path

import pytest

import evobot
from evobot import InputError
from evobot.controllers.model import open_model

TINY = {"evolution.population": 4, "evolution.generations": 1}
TINY_OPTIONS = [part for key, value in TINY.items() for part in ("--set", f"{key}={value}")]
SWEEP_FILES = ["runs.csv", "summary.csv", "comparisons.csv", "curves.csv", "curves.png"]
USER_CONTENT = b"my own data\n"


def run_small_sweep(seeds=1, **options):
    vary = {"evolution.mutation.rate": [0.1, 0.5]}
    return evobot.sweep("notebook", seeds=seeds, vary=vary, changes=TINY, out="sweep", **options)


def resume_run(**options):
    return evobot.evolve("notebook", changes={"evolution.generations": 3}, out="run", resume=True, **options)


@pytest.mark.parametrize("name", SWEEP_FILES)
def test_sweep_does_not_overwrite_user_file(name, cli):
    Path("runs").mkdir()
    Path(name).write_bytes(USER_CONTENT)
    status, _, stderr = cli("sweep", "notebook", "--seeds", 1, "--out", ".", *TINY_OPTIONS)
    assert status == 2
    assert name in stderr
    assert Path(name).read_bytes() == USER_CONTENT


def test_sweep_requires_force_to_overwrite_edited_file():
    first = run_small_sweep()
    for name in SWEEP_FILES:
        path = Path("sweep", name)
        edited_content = path.read_bytes() + b"my note\n"
        path.write_bytes(edited_content)
        with pytest.raises(InputError, match=f"would replace {name}"):
            run_small_sweep()
        assert path.read_bytes() == edited_content
        path.unlink()
        assert run_small_sweep().runs == first.runs  # with the same wall times, so nothing was trained again
    Path("sweep/summary.csv").write_bytes(USER_CONTENT)
    run_small_sweep(force=True)
    assert Path("sweep/summary.csv").read_bytes().startswith(b"world,")


def test_table_edited_during_sweep_is_preserved():
    with pytest.raises(InputError, match=r"would replace summary\.csv"):
        run_small_sweep(callback=lambda done, total, text: Path("sweep/summary.csv").write_bytes(USER_CONTENT))
    assert Path("sweep/summary.csv").read_bytes() == USER_CONTENT


def test_finished_runs_are_matched_by_content():
    """An earlier version wrote no manifest, and had other hashes in its directory names."""
    first = run_small_sweep()
    table = Path("sweep/runs.csv").read_text("utf-8")
    for index, row in enumerate(first.runs):
        Path("sweep", row["folder"]).rename(f"sweep/runs/old-{index}")
        table = table.replace(row["folder"], f"runs/old-{index}")
    Path("sweep/runs.csv").write_text(table, "utf-8", newline="")
    Path("sweep/.evobot-tables.json").unlink(missing_ok=True)
    extended = run_small_sweep(seeds=2)
    assert [row["folder"] for row in extended.runs[::2]] == ["runs/old-0", "runs/old-1"]


@pytest.mark.parametrize("name", ["runs.csv", "curves.png"])
def test_sweep_write_failure_raises_and_preserves_runs(name, cli, monkeypatch):
    arguments = ("sweep", "notebook", "--seeds", 1, *TINY_OPTIONS)
    replace = Path.replace

    def replace_unless_open(source, target):
        if Path(target).name == name:
            raise PermissionError(errno.EACCES, "Access is denied")
        return replace(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", replace_unless_open)
        status, _, stderr = cli(*arguments)
    assert status == 1
    assert f"{name}: cannot be written" in stderr
    status, _, stderr = cli(*arguments)
    assert status == 0
    assert "1 finished already" in stderr


@pytest.mark.parametrize("target", ["other.safetensors", "run/champion.safetensors"])
def test_model_save_requires_force_to_overwrite(target):
    other_model = evobot.evolve("notebook", changes=TINY, out="run").model
    other_model.save("other.safetensors")
    model = evobot.evolve("notebook", 1, changes=TINY).model
    with pytest.raises(InputError, match="force=True"):
        model.save(target)
    assert open_model(target).seed == 0
    model.save(target, force=True)
    assert open_model(target).seed == 1


@pytest.mark.parametrize("name", ["history.csv", "fitness.png", "paths.png"])
def test_resume_does_not_overwrite_edited_file(name):
    evobot.evolve("notebook", changes=TINY, out="run")
    path = Path("run", name)
    edited_content = path.read_bytes() + b"my note\n"
    path.write_bytes(edited_content)
    with pytest.raises(InputError, match=f"would replace {name}"):
        resume_run()
    assert path.read_bytes() == edited_content
    assert resume_run(force=True).generation == 3
    assert b"my note" not in path.read_bytes()


def test_resume_does_not_overwrite_other_champion():
    evobot.evolve("notebook", changes=TINY, out="run")
    shutil.copy(open_model("forage").path, "run/champion.safetensors")
    with pytest.raises(InputError, match=r"would replace champion\.safetensors"):
        resume_run()


def test_history_edited_during_run_is_preserved(caplog):
    def edit_history(run):
        Path("run/history.csv").write_bytes(USER_CONTENT)

    evobot.evolve("notebook", changes=TINY, out="run", callback=edit_history)
    assert Path("run/history.csv").read_bytes() == USER_CONTENT
    assert "edited during the run" in caplog.text


@pytest.mark.parametrize("name", [".lock", "archive.png"])
def test_force_preserves_unrelated_user_file(name):
    Path(name).write_bytes(USER_CONTENT)
    evobot.evolve("notebook", changes=TINY, out=".", force=True)
    assert Path(name).read_bytes() == USER_CONTENT
