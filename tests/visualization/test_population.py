"""A generation's concurrent episodes, and the training window that plays them."""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pygame
import pytest
import torch
from helpers import SHORT_RUN_OVERRIDES

import evobot
from evobot.training.run_directory import read_checkpoint
from evobot.visualization.rendering.canvas import Camera, Canvas
from evobot.visualization.rendering.population import PopulationEpisode
from evobot.visualization.rendering.population_caption import format_population_counts
from evobot.visualization.rendering.population_colors import FAILED_COLOR, compute_tints
from evobot.visualization.rendering.registry import create_renderer
from evobot.visualization.viewer.training import TrainingWindow, evolve_in_window

pytestmark = pytest.mark.filterwarnings("ignore:episode.seconds")  # these episodes are too short to reach a goal

TIMEOUT_SECONDS = 120
ONE_GENERATION = SHORT_RUN_OVERRIDES | {"evolution.generations": 0}
CORRIDOR = {
    "size": [200, 100],
    "starts": [[150, 50, 0]],
    "robot": {"body": {"type": "circle", "radius": 5}, "max_speed": 20},
    "controller": {"type": "dense", "hidden": [], "output": "tanh"},
    "episode": {"seconds": 8, "end_on": ["touch"]},
    "fitness": {"formula": "x"},
}


@pytest.fixture
def no_screen(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    yield
    pygame.display.quit()


def create_corridor_episode(speed_fractions):
    """Return an episode whose individuals drive at constant speeds towards a wall 45 cm from their front."""
    run = evobot.evolve(CORRIDOR, changes={"evolution.generations": 0, "evolution.population": 4})
    population = np.zeros((len(speed_fractions), run.world.gene_count), np.float32)
    population[:, -2] = np.arctanh(speed_fractions)  # the bias of the `forward` output
    return PopulationEpisode(replace(run, population=population), 0)


def step_until(episode, seconds):
    while episode.seconds < seconds - 1e-9:
        episode.step()


def press_key(window, key):
    window.handle_event(pygame.Event(pygame.KEYDOWN, key=key, mod=0))


def test_individuals_terminate_at_their_collision_times():
    episode = create_corridor_episode([0.1, 0.5, 0.9])  # 2, 10 and 18 cm/s: collisions at 22.5, 4.5 and 2.5 s
    states = []
    for seconds in (2, 3, 5, 8):
        step_until(episode, seconds)
        states.append((episode.remaining_count, episode.leader_slot, episode.is_over))
    assert states[:3] == [(3, 2, False), (2, 1, False), (1, 0, False)]
    assert episode.is_over
    assert format_population_counts(episode, 3) == "1 of 3 left"
    assert episode.poses[:, 0, 0] == pytest.approx([166, 195, 195], abs=0.5)


def test_individuals_are_drawn_at_their_positions():
    episode = create_corridor_episode([0.1, 0.4, 0.9])
    step_until(episode, 4)
    canvas = Canvas(828, 428)
    create_renderer(episode.world).draw_population(canvas, canvas.rect, episode, 1)
    pixels = Camera.fit_to_rect((200, 100), canvas.rect)([(158, 53), (195, 53)]).astype(int).tolist()
    colors = [canvas.to_image().getpixel(tuple(pixel)) for pixel in pixels]
    expected = [compute_tints((43, 108, 196))[0], FAILED_COLOR]
    assert np.array(colors) == pytest.approx(np.array(expected), abs=2)


@pytest.mark.parametrize("name", ["race", "dino", "push", "crowd", "crossing", "remember", "navigate"])
def test_trajectories_match_evaluation(name):
    run = evobot.evolve(name, changes=ONE_GENERATION | {"episode.seconds": 4})
    starts = run.world.start_count if run.world.has_fixed_starts else 1
    expected = evobot.evaluate(run.world, run.population, record=True, starts=starts)
    expected_poses = np.concatenate([expected.robots, expected.objects], axis=3)[:, 0]
    episode = PopulationEpisode(run, 0)
    while not episode.is_over:
        episode.step()
        assert np.array_equal(episode.poses, expected_poses[:, episode.step_count])
    assert expected.scores[episode.leader_slot, 0] == expected.scores[:, 0].max()
    episode.restart()
    episode.skip_to_end()
    assert np.array_equal(episode.poses, expected_poses[:, -1])
    canvas = Canvas(400, 300)
    create_renderer(run.world).draw_population(canvas, canvas.rect, episode, 1)


def test_custom_module_trajectories_match_evaluation():
    world = evobot.load_world("arena", ONE_GENERATION)
    module = torch.nn.Sequential(torch.nn.Linear(len(world.inputs), 2), torch.nn.Tanh())
    run = evobot.evolve(world, controller=module)
    episode = PopulationEpisode(run, 0)
    episode.skip_to_end()
    expected = evobot.evaluate(world, run.population, record=True, controller=module)
    assert episode.poses[:, 0] == pytest.approx(expected.poses[:, 0, -1], abs=1e-2)


def test_each_slot_pairs_the_same_row_of_both_teams():
    run = evobot.evolve("chase", changes=ONE_GENERATION)
    episode = PopulationEpisode(run, 0)
    episode.skip_to_end()
    (prey,) = run.others
    for slot in (0, 17):
        world = run.world.replace_team(prey.team, genes=tuple(prey.population[slot].tolist()))
        expected = evobot.evaluate(world, run.population[slot], record=True, starts=1)
        assert np.array_equal(episode.poses[slot], expected.robots[0, 0, -1])


def test_large_population_is_sampled_evenly():
    run = evobot.evolve("notebook", changes=ONE_GENERATION | {"evolution.population": 1500})
    episode = PopulationEpisode(run, 0)
    assert np.array_equal(episode.chromosomes, run.population[::3])
    assert format_population_counts(episode, 1500) == "500 of 500 left (a sample of 1,500)"


def test_training_waits_for_display_until_key_selects_full_speed(no_screen):
    window = TrainingWindow()

    def display_generation(generation):
        while not (window.playback.episode and window.playback.episode.run.generation == generation):
            assert not training.done()
            window.playback.update_state(0.05)
            time.sleep(0.001)

    with ThreadPoolExecutor(1) as pool:
        training = pool.submit(evobot.evolve, "notebook", changes=SHORT_RUN_OVERRIDES, callback=window.publish_run)
        try:
            display_generation(0)
            first_episode = window.playback.episode
            with pytest.raises(TimeoutError):
                training.result(0.3)
            assert window.latest.generation == 0
            display_generation(1)
            assert first_episode.seconds == pytest.approx(2)
            second_episode = window.playback.episode
            press_key(window, pygame.K_n)
            window.playback.speed = 0
            display_generation(2)
            assert second_episode.seconds == 0
            press_key(window, pygame.K_f)
            assert training.result(TIMEOUT_SECONDS).generation == 5
            press_key(window, pygame.K_f)
            assert window.channel.is_blocking
        finally:
            window.channel.set_blocking(False)


@pytest.mark.parametrize(
    ("name", "algorithm"),
    [*(("maze-hard", name) for name in ("ga", "es", "cmaes", "novelty", "map-elites")), ("chase", "es")],
)
def test_real_time_window_shows_every_generation_and_changes_no_result(no_screen, monkeypatch, name, algorithm):
    overrides = SHORT_RUN_OVERRIDES | {"evolution.algorithm": algorithm, "evolution.generations": 2}
    displayed_generations = set()

    def run_long_frame(window):
        window.update_state(1)
        window.present_frame()
        if episode := window.playback.episode:
            displayed_generations.add(episode.run.generation)

    monkeypatch.setattr(TrainingWindow, "run_frame", run_long_frame)
    watched, _ = evolve_in_window(name, {"changes": overrides, "threads": None, "callback": lambda run: None})
    expected = evobot.evolve(name, changes=overrides)
    assert displayed_generations == {0, 1, 2}
    assert watched.history == expected.history
    assert watched.population.tobytes() == expected.population.tobytes()
    assert watched.chromosome.tobytes() == expected.chromosome.tobytes()


def test_interrupt_releases_waiting_training_and_saves_checkpoint(no_screen, monkeypatch, cli):
    def interrupt_first_generation(window):
        window.update_state(0)
        if window.playback.episode:
            raise KeyboardInterrupt

    monkeypatch.setattr(TrainingWindow, "run_frame", interrupt_first_generation)
    assert cli("train", "notebook", "--watch")[0] == 130
    assert len(read_checkpoint(Path("runs/notebook")).history) == 1
