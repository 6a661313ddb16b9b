"""The runner's extended rules, compared with measurements of Chromium's game. `make conformance` runs that game."""

import itertools

import numpy as np
import pytest
from helpers import build_commands, run_commands, sample_genes

import evobot
from evobot import InputError
from evobot.resolve.loader import load_spec
from evobot.validation.lints import find_warnings
from evobot.validation.obstacle_feasibility import find_clearing_actions

JUMP, DUCK, RUN = np.eye(3)
EXACT = {"timing.jitter": 0, "timing.late": 0, "timing.latency": 0}
CHROME = load_spec("dino-chrome", EXACT).data


def simulate_heights(commands, changes=None):
    return run_commands(evobot.load_world(CHROME, {"speed.gain": 0} | (changes or {})), commands)[1].poses[0, 1:, 0, 1]


@pytest.mark.parametrize(("held", "peak", "frames"), [(30, 91, 35), (4, 62, 28), (1, 91, 35)])
def test_releasing_jump_above_30_pixels_cuts_jump(held, peak, frames):
    y = simulate_heights(build_commands((JUMP, held), (RUN, 45 - held)))
    assert (y.max(), np.argmax(y == 0) + 1) == (peak, frames)


def test_drop_triples_vertical_displacement():
    """From height 47, the dino's fall speeds are 1, 1.6, 2.2, 2.8, 3.4, 4 and 4.6, each tripled and rounded."""
    assert simulate_heights(build_commands((JUMP, 5), (DUCK, 7))).tolist() == [
        11,
        21,
        30,
        39,
        47,
        44,
        39,
        32,
        24,
        14,
        2,
        0,
    ]


def test_latency_delays_action():
    commands = build_commands((JUMP, 4), (RUN, 36))
    assert simulate_heights(commands, {"timing.latency": 3}).tolist() == [0, 0, 0, *simulate_heights(commands)[:-3]]


def test_frame_jitter_scales_displacement():
    overrides = {"timing": {"jitter": 0.2, "late": 0.1}, "speed.gain": 0, "spawn.wait": 9999}
    moves = (
        np.diff(run_commands(evobot.load_world(CHROME, overrides), build_commands((RUN, 3000)))[1].poses[0, :, 0, 0])
        / 6
    )
    late = moves > 1.5
    assert late.mean() == pytest.approx(0.1, abs=0.02)
    assert [(moves - late).min(), (moves - late).max()] == pytest.approx([0.8, 1.2], abs=0.01)


def record_spawns():
    """Return each obstacle's frame, x, width, row and preceding gap, with the dino raised above all obstacles."""
    world = evobot.load_world(CHROME, {"dino.gravity": 0.01, "dino.jump": 100, "dino.cut": None})
    for poses in run_commands(world, np.tile(JUMP, (12, 9000, 1)))[1].poses[:, :, 1:]:
        last = np.maximum((poses[..., 1] > 0).sum(axis=1) - 1, 0)
        newest = poses[np.arange(len(poses)), last]
        frames = np.flatnonzero(np.diff(newest[:, 0]) > 0) + 1
        before = poses[frames, np.maximum(last[frames] - 1, 0)]
        yield np.column_stack([frames, newest[frames], np.where(last[frames], 600 - before[:, :2].sum(1), np.nan)])


def test_obstacle_sampling_matches_chromium_rules():
    courses, fractions = list(record_spawns()), []
    for course in courses:
        frame, x, width, row, gap = course.T
        kind, speed = np.minimum(row, 2).astype(int), np.minimum(6 + 0.001 * frame, 13)
        assert frame[0] == 180 and (x == 600 + np.array([17, 25, 46])[kind]).all()
        assert max(len(list(run)) for _, run in itertools.groupby(kind)) == 2
        assert speed[kind == 2].min() >= 8.5 and speed[(kind == 1) & (width > 25)].min() >= 7
        least = (width * speed + np.where(kind == 2, 90, 72))[:-1]
        assert not ((gap[1:] < least - 0.01) | (gap[1:] > 1.5 * least + 14)).any()
        fractions += (gap[1:] / least)[least < 380].tolist()  # after a longer gap the screen is empty
    late = np.vstack(courses)[np.vstack(courses)[:, 0] > 2500]
    assert np.bincount(late[:, 3].astype(int)) / len(late) == pytest.approx([1 / 3, 1 / 3, *[1 / 9] * 3], abs=0.04)
    assert {*late[:, 2]} == {17, 34, 51, 25, 50, 75, 46} and np.mean(fractions) == pytest.approx(1.27, abs=0.03)


def test_obstacle_group_widens_middle_box():
    large = evobot.load_world(CHROME).obstacles[1]
    assert large.get_collision_boxes(75) == ((0, 0, 7, 38), (8, 1, 58, 49), (65, 2, 10, 38))


@pytest.mark.parametrize(("boxes", "hit_at"), [([], 43), ([[0, 0, 5, 5]], None), ([[10, 20, 5, 5]], 20)])
def test_collisions_use_only_hitboxes(boxes, hit_at):
    """The head hitbox extends to x = 39 above height 31, and the body to x = 31 above 20. The feet are at height 4."""
    row = {"widths": [20], "top": 40, "boxes": boxes}
    overrides = {"obstacles": [row], "speed": {"start": 1, "gain": 0, "scroll": 1}, "spawn": {"lead": 100}}
    overrides |= {"dino.boxes": [] if not boxes else CHROME["dino"]["boxes"][:2]}
    simulation, recording = run_commands(evobot.load_world(CHROME, overrides), build_commands((RUN, 100)))
    assert (None if simulation.measures["alive"][0] else recording.poses[0, -1, 1, 0] - 50) == hit_at


def test_ahead_sensor_reads_nearest_unpassed_obstacle():
    result = evobot.evaluate("dino-chrome", "dino-chrome", starts=1, seconds=100, record=True)
    (x, width, row), readings = np.moveaxis(result.objects[0, 0, 180:-1], -1, 0), result.readings[0, 0, 180:]
    frames, first = np.arange(len(x)), (x + width > 50).argmax(axis=1)
    seen = (x + width > 50).any(axis=1)
    assert (width > 0).sum(axis=1).max() >= 3 and seen.mean() > 0.9
    assert (readings[:, 0] == np.where(seen, np.minimum(x[frames, first] - 50, 400), 400)).all()
    assert (readings[:, 1] == seen * width[frames, first]).all()
    assert (readings[:, 2] == seen * np.array([0, 0, 0, 25, 50])[row[frames, first].astype(int)]).all()
    offsets = readings[:, 3] - (6.18 + 0.001 * frames)
    assert abs(offsets) == pytest.approx(0.8 * (readings[:, 1] == 46), abs=1e-4)


def test_full_physics_matches_default_episodes():
    genes = evobot.flatten(evobot.load_model("dino-chrome")) + sample_genes("dino-chrome", 20) * np.c_[0:2:20j]
    skipped, full = (evobot.evaluate("dino-chrome", genes, seconds=60, full_physics=flag) for flag in (False, True))
    assert 0 < skipped.measures["alive"].mean() < 1 and (skipped.scores == full.scores).all()


def test_feasible_actions_match_expected_for_each_obstacle():
    world = evobot.load_world(CHROME)
    assert find_warnings(world) == []
    assert [sorted(find_clearing_actions(world, row, row.widths[0], 9)) for row in world.obstacles] == [
        *[["jump"]] * 3,
        ["duck", "jump"],
        ["duck", "jump", "run"],
    ]


@pytest.mark.parametrize(("gap", "is_clear"), [(0.7, False), (1.6, True)])
def test_too_short_gap_emits_warning(gap, is_clear):
    """The expected `is_clear` comes from an exhaustive search over pairs of takeoff frames."""
    overrides = {"obstacles": [{"name": "post", "widths": [20], "top": 80}], "dino.drop": None, "dino.cut": None}
    overrides |= {"speed.gain": 0, "spawn": {"gap": [gap, gap], "screen": 300}}
    world = evobot.load_world(CHROME, overrides)
    pairs = np.array(list(itertools.product(range(10, 45), range(45, 95))))
    commands = np.tile(RUN, (len(pairs), 130, 1))
    commands[np.arange(len(pairs))[:, None], pairs] = JUMP
    assert (run_commands(world, commands)[0].measures["cleared"] >= 2).any() == is_clear
    warnings = find_warnings(world)
    assert len(warnings) == (not is_clear)
    assert all("gap after 'post' can be too short" in issue.message for issue in warnings)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"dino.boxes": [[30, 0, 20, 10]]}, r"boxes\[0\] reaches \[50, 10\], outside the bounding box of 44 x 47"),
        ({"spawn.gap": [2, 1]}, "descending order"),
        ({"obstacles": [{"widths": [9], "top": 9, "from_speed": 7}]}, "no obstacle can spawn at speed.start \\(6\\)"),
        ({"obstacles.0.speed_offsets": [-5.5]}, r"obstacles\[0\]: could move 0.5 pixels per frame"),
        ({"spawn.screen": 90_000}, "could be on screen at once"),
        ({"timing.late": 0.1, "speed.max": 31}, "could pass through"),
        ({"dino.boxes": [[0, 0, 2, 40]], "obstacles.0.boxes": [[0, 0, 2, 30]]}, "could pass through"),
    ],
)
def test_invalid_runner_setting_raises_error(overrides, message):
    with pytest.raises(InputError, match=message):
        evobot.load_world(CHROME, overrides)
