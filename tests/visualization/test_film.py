"""The film of a run, from training and from a saved run."""

from dataclasses import replace
from pathlib import Path

import imageio_ffmpeg
import numpy as np
import pytest
from helpers import SHORT_RUN_ARGUMENTS, SHORT_RUN_OVERRIDES
from PIL import Image, ImageSequence

import evobot
from evobot.visualization.film.recorder import FilmRecorder

TWO_GENERATIONS = SHORT_RUN_OVERRIDES | {"evolution.generations": 1, "episode.seconds": 0.6}


def measure_gif_seconds(path):
    with Image.open(path) as image:
        return sum(frame.info["duration"] for frame in ImageSequence.Iterator(image)) / 1000


@pytest.mark.parametrize("name", ["dino", "chase"])
def test_recording_changes_no_result(name):
    filmed = evobot.evolve(name, changes=TWO_GENERATIONS, film="learning.gif", out="filmed")
    expected = evobot.evolve(name, changes=TWO_GENERATIONS, out="plain")
    assert filmed.history == expected.history
    assert filmed.population.tobytes() == expected.population.tobytes()
    assert Path("filmed/champion.safetensors").read_bytes() == Path("plain/champion.safetensors").read_bytes()


def test_short_episodes_play_in_real_time():
    evobot.evolve("notebook", changes=TWO_GENERATIONS, film="learning.mp4")
    assert imageio_ffmpeg.count_frames_and_secs("learning.mp4")[1] == pytest.approx(2 * (0.6 + 0.5), abs=0.25)


def test_long_run_gives_film_of_bounded_duration():
    evobot.evolve("notebook", changes={"evolution.generations": 30, "episode.seconds": 100}, film="learning.gif")
    assert 15 < measure_gif_seconds("learning.gif") <= 24


def test_recorder_keeps_few_generations_and_selects_early_ones_densely():
    run = evobot.evolve("notebook", changes=TWO_GENERATIONS)
    recorder = FilmRecorder("learning.gif", force=False)
    for generation in range(10_000):
        recorder.record_generation(replace(run, generation=generation))
    generations = [snapshot.run.generation for snapshot in recorder.select_snapshots()]
    assert len(recorder.snapshots) < 50
    assert (generations[0], generations[-1], len(generations)) == (0, 9999, 7)
    assert (np.diff(generations, 2) > 0).all()


@pytest.mark.parametrize(
    ("path", "message"),
    [("mine.gif", "already exists"), ("film.avi", "use .gif, .mp4"), ("mine.gif/film.gif", "is a file")],
)
def test_invalid_output_is_refused_before_training(cli, path, message):
    Path("mine.gif").write_bytes(b"a user's file")
    status, _, stderr = cli("train", "notebook", "--film", path)
    assert status == 2
    assert message in stderr
    assert not Path("runs").exists()
    assert Path("mine.gif").read_bytes() == b"a user's file"


@pytest.mark.parametrize("arguments", [(), ("--from", "arena")])
def test_film_of_saved_run_equals_film_from_training(cli, arguments):
    Path("during.gif").write_bytes(b"a user's file")
    arguments = (*SHORT_RUN_ARGUMENTS, "--set", "episode.seconds=0.3", "--seed", 3, *arguments)
    assert cli("train", "arena", *arguments, "--film", "during.gif", "--force")[0] == 0
    assert cli("film", "arena", "after.gif")[0] == 0
    assert Path("after.gif").read_bytes() == Path("during.gif").read_bytes()


def test_run_resumed_with_other_rates_is_refused():
    evobot.evolve("notebook", out="run")
    evobot.evolve("notebook", out="run", resume=True, changes={"evolution.generations": 12, "evolution.elites": 0.5})
    with pytest.raises(evobot.InputError, match="differs from the stored history"):
        evobot.film("run", "learning.gif")
    assert not Path("learning.gif").exists()


def test_resuming_finished_run_warns_that_no_film_is_written():
    run = evobot.evolve("notebook")
    with pytest.warns(UserWarning, match="no generations left"):
        evobot.evolve("notebook", resume=run, film="learning.gif")
