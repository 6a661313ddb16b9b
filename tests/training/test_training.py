"""The trainer: champion selection, held-out scores, resuming, and interruption without data loss."""

import errno
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from helpers import SHORT_RUN_OVERRIDES, run_cli_process, run_python_process

import evobot
from evobot import InputError
from evobot.evaluation.evaluator import Evaluator
from evobot.evaluation.statistics import estimate_mean
from evobot.training.run_directory import read_checkpoint

GROWING = SHORT_RUN_OVERRIDES | {"episode.growth": 0.3, "evolution.islands": 2, "evolution.restart": 3}


def stop_at_generation(generation, **more):
    return GROWING | {"evolution.generations": generation} | more


@pytest.mark.parametrize("name", ["arena", "forage", "dino"])
def test_champion_reproduces_score_at_full_length(name):
    run = evobot.evolve(name, 2, changes=stop_at_generation(4), out="run")
    assert [row["episode_seconds"] for row in run.history[1:]] == [0.3, 0.6, 0.9, 1.2]
    repeated = evobot.assess("run")
    assert (repeated.fitness, repeated.seconds, repeated.unseen) == (run.fitness, 2, name != "arena")
    assert [row["champion"] for row in run.history] == np.maximum.accumulate(
        [row["full_length"] for row in run.history]
    ).tolist()
    assert name != "arena" or evobot.evaluate(run.world, evobot.flatten(run.champion)).fitness[0] == run.fitness


@pytest.mark.parametrize(("algorithm", "training"), [("ga", 6 * 16), ("es", 256)])
def test_training_validation_and_test_episodes_are_disjoint(monkeypatch, algorithm, training):
    episode_batches, real = {}, Evaluator.run_chromosomes

    def spy(self, chromosomes, setup, *rest, **named):
        episode_batches[id(setup)] = setup
        return real(self, chromosomes, setup, *rest, **named)

    monkeypatch.setattr(Evaluator, "run_chromosomes", spy)
    evobot.evolve({"size": [200, 150]}, changes=SHORT_RUN_OVERRIDES | {"evolution.algorithm": algorithm})
    starts = np.concatenate([setup.sample.robot[:, 0, 0] for setup in episode_batches.values()])
    assert len(set(starts)) == len(starts) == training + 8 + 8


def test_sum_and_min_fitness_are_independent_of_episode_count():
    model = evobot.evolve("arena", changes=SHORT_RUN_OVERRIDES).model
    assert evobot.assess(model, episodes=203).fitness == pytest.approx(evobot.assess(model).fitness)
    world = evobot.load_world(
        {"size": [200, 150], "starts": {"random": 4}, "fitness": {"formula": "x", "combine": "min"}}
    )
    result = evobot.assess(model, world, episodes=400, seconds=0.1)
    assert result.fitness == pytest.approx(result.values["x"].reshape(100, 4).min(axis=1).mean())


def test_confidence_intervals_match_reference_values():
    assert estimate_mean(np.ones(100))[2:] == pytest.approx((0.963, 1), abs=1e-3)
    assert estimate_mean(np.array([1.0] * 8 + [0] * 2))[2:] == pytest.approx((0.490, 0.943), abs=1e-3)
    assert estimate_mean(np.tile([4.0, 6.0], 200)) == pytest.approx((5, 1.001, 4.902, 5.098), abs=1e-3)


def test_model_with_mismatched_sensors_raises_error():
    with pytest.raises(InputError, match=r"(?s)different sensors.*input range-157.5: removed; its value was"):
        evobot.assess("arena", "notebook")
    assert (
        evobot.assess("notebook", evobot.load_world("notebook", {"controller.hidden": [9]})).episodes == 5
    )  # the controller settings are inherited


@pytest.mark.parametrize("algorithm", ["ga", "cmaes", "novelty", "map-elites"])
def test_resumed_run_matches_uninterrupted_run(algorithm):
    settings = {"evolution.algorithm": algorithm}
    complete = evobot.evolve("light", 7, changes=stop_at_generation(10, **settings), out="whole")
    part = evobot.evolve("light", 7, changes=stop_at_generation(4, **settings), out="part")
    if algorithm == "ga":
        run_python_process(
            "import evobot; evobot.evolve('light', changes={'evolution.generations': 10}, out='part', resume=True)"
        )
    else:
        evobot.evolve("light", changes={"evolution.generations": 10}, out="part", resume=True)
    for name in ("history.csv", "champion.safetensors", *(["archive.safetensors"] if complete.archive else [])):
        assert Path("part", name).read_bytes() == Path("whole", name).read_bytes()
    assert evobot.evolve("light", changes=stop_at_generation(10, **settings), resume=part).history == complete.history
    assert len(part.history) == 5 and complete.evaluations == 11 * 24


def test_interrupt_after_window_close_saves_checkpoint(monkeypatch, cli):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")

    def close_and_interrupt(window):
        while not window.latest:
            time.sleep(0.01)
        window.is_open = False
        threading.Timer(0.3, signal.raise_signal, [signal.SIGINT]).start()

    monkeypatch.setattr("evobot.visualization.viewer.training.TrainingWindow.run_frame", close_and_interrupt)
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    status = cli("train", "notebook", "--watch", "--set", "evolution.generations=20000")[0]
    signal.signal(signal.SIGINT, handler)
    assert status == 130 and len(read_checkpoint(Path("runs/notebook")).history) < 20000


def test_model_supplies_sensors_omitted_by_world():
    assert evobot.assess("forage", {"size": [150, 150], "food": [{"count": 2}]}, seconds=40).measures["eaten"] > 1.8
    with pytest.raises(InputError, match="different sensors"):
        evobot.assess("forage", {"size": [150, 150]})


def test_resume_accepts_changed_ga_rates():
    first = evobot.evolve("notebook")
    rates = {"crossover.rate": 0.6, "mutation.rate": 0.001, "elites": 0.1, "generations": 20}
    second = evobot.evolve(
        "notebook", resume=first, changes={f"evolution.{key}": value for key, value in rates.items()}
    )
    assert second.history[:11] == first.history and second.generation == 20
    assert np.isin(second.population, first.population).mean() > 0.95


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"changes": {"robot.max_speed": 30}}, "robot.max_speed: changed from 20.0 to 30.0"),
        ({"changes": {"controller.hidden": [5]}}, r"controller.hidden\[0\]: changed from 4 to 5"),
        ({"changes": {"evolution.algorithm": "cmaes"}}, "evolution.algorithm"),
        ({"seed": 1}, "seed: changed from 0 to 1"),
        ({"fitness": lambda measures: measures["x"]}, "custom.fitness"),
    ],
)
def test_resume_rejects_incompatible_changes(arguments, message):
    evobot.evolve("arena", changes=SHORT_RUN_OVERRIDES, out="run")
    before = Path("run/checkpoint.safetensors").read_bytes()
    with pytest.raises(InputError, match=f"(?s)cannot resume.*{message}"):
        evobot.evolve("arena", out="run", resume=True, **arguments)
    assert Path("run/checkpoint.safetensors").read_bytes() == before


def test_existing_run_is_overwritten_only_by_valid_forced_run():
    first = evobot.evolve("arena", changes=SHORT_RUN_OVERRIDES, out="run")
    with pytest.raises(InputError, match="contains an earlier run"):
        evobot.evolve("arena", 1, changes=SHORT_RUN_OVERRIDES, out="run")
    with pytest.raises(InputError, match="population"):
        evobot.evolve("arena", changes={"evolution.population": 0}, out="run", force=True)
    with pytest.raises(ZeroDivisionError):
        evobot.evolve("arena", out="run", force=True, fitness=lambda measures: 1 / 0)
    assert read_checkpoint(Path("run")).history == first.history
    assert (
        evobot.evolve("arena", 1, changes=SHORT_RUN_OVERRIDES, out="run", force=True).history
        == read_checkpoint(Path("run")).history
        != first.history
    )


def test_locked_run_directory_raises_error():
    answers = []
    evobot.evolve(
        "arena",
        changes=stop_at_generation(0),
        out="run",
        callback=lambda run: answers.append(run_cli_process("train", "arena", "--out", "run", "--force")),
    )
    assert answers[0].returncode == 2 and "another run is writing" in answers[0].stderr


@pytest.mark.parametrize("formula", ["1", "-1 - displacement", "log(displacement - 5)", "0 / 0"])
@pytest.mark.parametrize(
    "settings", [{"selection": {"type": "roulette"}}, {"algorithm": "cmaes"}, {"algorithm": "map-elites"}]
)
def test_algorithm_handles_equal_negative_and_non_finite_fitness(formula, settings):
    run = evobot.evolve(
        "arena",
        changes={"evolution": settings} | SHORT_RUN_OVERRIDES | {"fitness.formula": formula, "episode.growth": 0},
        out="run",
    )
    broken = sum(row["not_finite"] for row in run.history)
    assert np.isfinite(run.fitness) == (formula != "0 / 0")
    assert broken == 144 if formula == "0 / 0" else (broken > 0) == ("log" in formula)


@pytest.mark.parametrize("error", [RuntimeError, KeyboardInterrupt])
def test_mid_generation_error_preserves_last_checkpoint(error):
    calls = []

    def compute_fitness(measures):
        calls.append(1)
        if len(calls) == 8:  # in the validation of generation 3, after `tell`
            raise error
        return measures["displacement"]

    with pytest.raises(error):
        evobot.evolve("light", changes=stop_at_generation(6), fitness=compute_fitness, out="run")
    assert 1 < len(read_checkpoint(Path("run")).history) < 6
    resumed = evobot.evolve("light", fitness=compute_fitness, out="run", resume=True)
    assert resumed.history == evobot.evolve("light", changes=stop_at_generation(6), fitness=compute_fitness).history


def test_full_disk_preserves_last_checkpoint(monkeypatch, cli):
    first = evobot.evolve("arena", changes=SHORT_RUN_OVERRIDES, out="run")

    def raise_disk_full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", raise_disk_full)
    status, _, stderr = cli("train", "arena", "--out", "run", "--resume", "--set", "evolution.generations=9")
    assert status == 1 and "checkpoint.safetensors: No space left on device" in stderr
    assert read_checkpoint(Path("run")).history == first.history and not list(Path("run").glob("*.partial"))


# The process trains up to generation 60 and then blocks, so the test always stops it in mid-run. Windows cannot send
# Ctrl-C to one other process, so the process raises it itself once the file `stop` appears.
BLOCK_AT_GENERATION_60 = """
import pathlib, signal, time
from evobot.cli import main
from evobot.training.trainer import Trainer

next_generation = Trainer.train_generation

def block_or_continue(trainer):
    if trainer.run and trainer.run.generation >= 60:
        pathlib.Path("blocked").touch()
        while not pathlib.Path("stop").exists():
            time.sleep(0.01)
        signal.raise_signal(signal.SIGINT)
    return next_generation(trainer)

Trainer.train_generation = block_or_continue
signal.signal(signal.SIGINT, signal.default_int_handler)
main()
"""


@pytest.mark.parametrize(("stop", "expected_status"), [("ctrl-c", 130), ("kill", 1 if os.name == "nt" else -9)])
def test_killed_process_resumes_to_uninterrupted_result(stop, expected_status):
    arguments = ["train", "arena", "--out", "run", "--set", "evolution.generations=150"]
    with subprocess.Popen(
        [sys.executable, "-c", BLOCK_AT_GENERATION_60, *arguments], stderr=subprocess.PIPE, text=True
    ) as process:
        while not Path("blocked").exists() and process.poll() is None:
            time.sleep(0.01)
        process.kill() if stop == "kill" else Path("stop").touch()
        stderr = process.communicate()[1]
    assert process.returncode == expected_status
    assert ("continue with --resume" in stderr) == (stop == "ctrl-c")
    saved_generation_count = len(read_checkpoint(Path("run")).history)
    assert saved_generation_count in (range(1, 62) if stop == "kill" else [61])
    assert evobot.assess("run").fitness > 0
    resumed_generations = []
    resumed = evobot.evolve(
        "arena", out="run", resume=True, callback=lambda run: resumed_generations.append(run.generation)
    )
    assert resumed_generations == list(range(saved_generation_count, 151))
    assert resumed.history == evobot.evolve("arena", changes={"evolution.generations": 150}).history


def test_numpy_settings_and_fitness_function_name_are_saved(cli):
    evobot.evolve(
        "arena", changes=SHORT_RUN_OVERRIDES | {"size": np.array([120, 100])}, out="run", fitness=lambda m: m["x"]
    )
    assert read_checkpoint(Path("run")).changes["size"] == [120, 100]
    assert all("trained for the Python function <lambda>" in cli(name, "run")[2] for name in ("eval", "compare"))


def test_callback_or_target_stops_run():
    assert evobot.evolve("arena", changes=SHORT_RUN_OVERRIDES, callback=lambda run: run.generation == 2).generation == 2
    run = evobot.evolve("arena", changes={"evolution.target": 200})
    assert run.history[-2]["champion"] < 200 <= run.fitness


def test_training_warm_starts_from_model():
    run = evobot.evolve("arena", changes={"evolution.generations": 0, "episode.growth": 0}, start_from="arena")
    assert run.fitness >= evobot.assess("arena").fitness
    with pytest.raises(InputError, match=r"(?s)start_from.*controller.hidden"):
        evobot.evolve("arena", changes={"controller.hidden": [9]}, start_from="arena")


class HillClimber:
    def __init__(self, seed):
        self.rng, self.best = np.random.default_rng(seed), np.zeros(78)

    def ask(self):
        return self.best + 0.3 * self.rng.standard_normal((10, 78))

    def tell(self, chromosomes, fitness):
        self.best = chromosomes[fitness.argmax()]


def test_every_algorithm_trains_and_resumes():
    complete, part = (
        evobot.evolve("arena", changes=stop_at_generation(last), search=HillClimber(0)) for last in (8, 3)
    )
    assert complete.evaluations == 90 and complete.fitness > complete.history[0]["champion"]
    assert (
        evobot.evolve("arena", changes=stop_at_generation(8), search=HillClimber(0), resume=part).history
        == complete.history
    )
    with pytest.raises(InputError, match="different chromosomes for generation 0"):
        evobot.evolve("arena", changes=stop_at_generation(8), search=HillClimber(1), resume=part)


def test_archive_entries_reproduce_their_scores():
    run = evobot.evolve("maze-hard", 1)
    archive, cells = run.archive, run.world.evolution.options.cells
    result = evobot.evaluate("maze-hard", archive["chromosomes"])
    assert run.assessment.measures["reached"] == 1 and (result.fitness == archive["fitness"]).all()
    assert np.hstack([result.measures["x"], result.measures["y"]]) == pytest.approx(archive["behaviours"])
    assert len(np.unique((archive["behaviours"] * cells // 195), axis=0)) >= len(archive["fitness"]) - 1 > 30


def test_recurrent_net_outperforms_feedforward_on_memory_task():
    with_memory, without = (evobot.evolve("remember", changes={"controller.recurrent": flag}) for flag in (True, False))
    assert with_memory.assessment.measures["reached"] > 0.9 and without.assessment.measures["reached"] < 0.65


def test_training_imports_neither_torch_nor_pygame():
    source = "import evobot, sys; evobot.evolve('notebook').model.save('model'); "
    source += "print({'torch', 'pygame', 'matplotlib', 'dask'} & set(sys.modules))"
    assert run_python_process(source) == "set()\n"


def test_warm_start_never_regresses_and_resumes_exactly():
    overrides = {"evolution.population": 8, "evolution.validation": 16, "evolution.mutation.scale": 5}
    first = evobot.evolve("forage", changes=overrides | {"evolution.generations": 0}, start_from="forage")
    assert (first.chromosome == evobot.flatten(evobot.load_model("forage"))).all()
    assert first.history[0]["episode_seconds"] == first.world.episode.seconds
    world = evobot.load_world("forage", overrides | {"evolution.generations": 4, "episode.growth": 1})
    assert evobot.evolve(world, resume=first).history == evobot.evolve(world, start_from="forage").history
    short = evobot.evolve(world, changes={"episode.growth": 0.1}, start_from="forage")
    assert short.history[4]["episode_seconds"] == 0.4 and (short.chromosome == first.chromosome).all()


def test_resume_without_checkpoint_prints_notice(cli):
    assert "has no checkpoint to resume" in cli("train", "notebook", "--resume")[2]
    assert "has no checkpoint to resume" not in cli("train", "notebook", "--resume")[2]


def test_interrupt_in_finalizer_stops_run():
    class Litter:
        def __del__(self):
            raise KeyboardInterrupt

    def drop_one(run):
        if run.generation == 2:
            Litter()

    hook, handler = sys.unraisablehook, signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt) as stop:
        evobot.evolve("notebook", changes={"evolution.generations": 5000}, callback=drop_one)
    signal.signal(signal.SIGINT, handler)
    assert 2 <= stop.value.run.generation < 5000 and sys.unraisablehook is hook
