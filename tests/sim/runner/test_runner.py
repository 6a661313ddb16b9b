"""The dino game, compared with measurements of the original."""

import numpy as np
import pytest
from helpers import build_commands, run_commands, sample_genes

import evobot
from evobot import InputError
from evobot.validation.lints import find_warnings
from evobot.validation.obstacle_feasibility import find_clearing_actions

JUMP, DUCK, RUN = np.eye(3)
CLEARED_BY = {
    "small cactus": {"jump"},
    "large cactus": {"jump"},
    "low bird": {"jump"},
    "mid bird": {"duck", "jump"},
    "high bird": {"run", "duck"},
    "higher bird": {"run", "duck"},
    "giant bird": {"duck"},
}
OBSTACLES = [(obstacle, width) for obstacle in evobot.load_world("dino").obstacles for width in obstacle.widths]


def find_surviving_actions(obstacle, width, speed):
    """Return whether running and ducking clear the obstacle, and the count of feasible jump frames."""
    world = {
        "kind": "runner",
        "speed": {"start": speed, "gain": 0},
        "obstacles": [obstacle.model_dump() | {"widths": [width]}],
    }
    commands = np.tile(RUN, (72, 80, 1))
    commands[1] = DUCK
    commands[np.arange(2, 72), np.arange(70)] = JUMP
    simulation, recording = run_commands(world, commands)
    (x, _, _), (_, y, _) = recording.poses[2:, :, 1].T, recording.poses[2:, :, 0].T
    in_the_air = ((y > 0) | (x > 167) | (x + width < 80)).all(axis=0)  # for the whole pass
    alive = simulation.measures["alive"] == 1
    return alive[0], alive[1], (alive[2:] & in_the_air).sum()


@pytest.mark.parametrize("speed", [20, 40])
@pytest.mark.parametrize(("obstacle", "width"), OBSTACLES, ids=lambda value: str(getattr(value, "name", value)))
def test_feasible_actions_match_reference(obstacle, width, speed):
    ran, ducked, jumps = find_surviving_actions(obstacle, width, speed)
    actions = {action for action, is_valid in (("run", ran), ("duck", ducked), ("jump", jumps)) if is_valid}
    assert (
        actions == CLEARED_BY[obstacle.name] == find_clearing_actions(evobot.load_world("dino"), obstacle, width, speed)
    )


@pytest.mark.parametrize(("speed", "window"), [(20, 15 - 11 + 1), (40, 15 - 5 + 1)])
def test_minimum_jump_window_matches_reference(speed, window):
    """A jump is above a large cactus for 15 frames, and the widest passes in 11 or 5 frames, depending on `speed`."""
    assert (
        min(
            find_surviving_actions(obstacle, width, speed)[2]
            for obstacle, width in OBSTACLES
            if CLEARED_BY[obstacle.name] == {"jump"}
        )
        == window
    )


def test_jump_height_inputs_and_score_match_reference():
    world = {"kind": "runner", "obstacles": [{"widths": [48], "bottom": 9, "top": 104}]}
    simulation, recording = run_commands(world, build_commands((RUN, 3), (DUCK, 2), (JUMP, 1), (DUCK, 22), (RUN, 2)))
    frames = np.arange(23)
    assert recording.poses[0, 5:29, 0, 1] == pytest.approx([*(34 * frames - 1.6 * frames * (frames - 1)), 0])
    assert recording.readings[0, 0] == pytest.approx([310, 1100, 300, np.hypot(1124 - 80, 10), 20])
    assert recording.readings[0, 4, :2].tolist() == [350, 1100 - 4 * 18]
    assert simulation.measures["score"].item() == pytest.approx(5 + 25 * 0.01)


def test_speed_ramp_and_spawn_distribution_match_config():
    result = evobot.evaluate("dino", evobot.load_model("dino"), starts=40, record=True)
    x, _, row = np.moveaxis(result.objects[0, :, :, 0], -1, 0)
    speed, spawned = result.readings[0, :, :, 4], np.diff(x[:, :-1]) > 0
    assert speed[0, [0, 299, 300, 5999, 6000, 7100]].tolist() == [20, 20, 21, 39, 40, 40]
    assert (x[:, 1:-1][spawned] == 55 * speed[:, 1:][spawned]).all()
    assert np.bincount(row[:, 1:-1][spawned].astype(int)) / spawned.sum() == pytest.approx(
        np.array([8, 8, 1, 1, 1, 1, 4]) / 24, abs=0.025
    )


def test_runner_rays_detect_obstacle():
    rays = [{"type": "range", "angles": [0, 3, 10], "position": [20, 45], "range": 2000}]
    world = {"kind": "runner", "dino": {"sensors": rays}, "obstacles": [{"widths": [300], "bottom": 100, "top": 150}]}
    assert 2000 * run_commands(world, build_commands((RUN, 1)))[1].readings[0, 0] == pytest.approx(
        [2000, 55 / np.sin(np.radians(3)), 2000], abs=0.01
    )


def test_full_physics_matches_default_episodes():
    chromosomes = np.vstack([sample_genes("dino", 60), evobot.flatten(evobot.load_model("dino"))])
    skipped, full = (
        evobot.evaluate("dino", chromosomes, seconds=40, record=True, full_physics=flag) for flag in (False, True)
    )
    assert 0 < skipped.measures["alive"].mean() < 1
    assert (skipped.poses == full.poses).all() and (skipped.fitness == full.fitness).all()


def test_bot_survives_twenty_long_courses():
    assert evobot.assess("dino-bot", episodes=20, seconds=667).measures["alive"] == 1


def test_classic_run_stops_at_target_score():
    run = evobot.evolve("dino-classic", seed=0)
    assert len(run.chromosome) == 128 and run.reached_target
    assert all(row["best"] < 50_000 for row in run.history[:-1])


def test_infeasible_obstacle_emits_warning():
    (warning,) = find_warnings(
        evobot.load_world({"kind": "runner", "obstacles": [{"name": "wall", "widths": [260], "top": 104}]})
    )
    assert str(warning) == "obstacles[0]: no action clears 'wall' at speed 20 to 25"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"obstacles": []}, "obstacles: list length must be at least 1"),
        ({"obstacles": [{"widths": [9], "top": 9, "chance": 0}]}, "obstacles: every 'chance' is 0"),
        ({"dino": {"gravity": 0}}, "dino.gravity"),
        ({"speed": {"max": 200}}, "speed.max: .*could pass through"),
    ],
)
def test_invalid_course_raises_error(change, message):
    with pytest.raises(InputError, match=message):
        evobot.load_world({"kind": "runner"} | change)
