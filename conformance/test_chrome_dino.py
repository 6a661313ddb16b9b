"""Compares `dino-chrome` with chrome://dino: jump heights, collisions, and full games by the exported champion."""

import contextlib
import sys
from pathlib import Path

import numpy as np
import pytest
from chromium import launch_chromium
from playwright.sync_api import Error

import evobot
from evobot.sim.builders import get_builder, sample_episodes
from evobot.sim.runner.data import DUCK, JUMP, RUN
from evobot.sim.simulation import Simulation

ROOT = Path(__file__).parents[1]
sys.path.append(str(ROOT / "tests"))
from helpers import run_commands  # noqa: E402

PLAYER_SCRIPT = (ROOT / "examples/chrome_dino.js").read_text("utf-8")
EXACT_TIMING = {"timing.jitter": 0, "timing.late": 0, "timing.latency": 0}
# Time advances only in `frames(n)`. Each frame is 1e-7 ms over 1/60 s, so that rounding cannot make it shorter.
FAKE_CLOCK_SCRIPT = """() => {
  let now = 1000, lastId = 0, pending = new Map();
  performance.now = () => now;
  window.requestAnimationFrame = (callback) => (pending.set(++lastId, callback), lastId);
  window.cancelAnimationFrame = (id) => pending.delete(id);
  window.frames = (count) => {
    for (let i = 0; i < count; i++) {
      const callbacks = pending;
      pending = new Map();
      now += 1000 / 60 + 1e-7;
      callbacks.forEach((callback) => callback(now));
    }
  };
  window.game = Runner.getInstance();
}"""


@pytest.fixture(scope="module")
def chromium():
    with launch_chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def controller_source(tmp_path_factory):
    path = tmp_path_factory.mktemp("dino") / "controller.js"
    evobot.export("dino-chrome", path)
    return path.read_text("utf-8")


def evaluate_in_console(page, source):
    """Evaluate `source` with console semantics: `var` is global. Return the exception's description, or None."""
    reply = page.context.new_cdp_session(page).send("Runtime.evaluate", {"expression": source, "replMode": True})
    return reply.get("exceptionDetails", {}).get("exception", {}).get("description")


def open_dino_page(chromium):
    page = chromium.new_page()
    with contextlib.suppress(Error):  # the game is an error page
        page.goto("chrome://dino")
    page.wait_for_function("typeof Runner !== 'undefined' && !!Runner.getInstance().tRex", polling=100)
    return page


def start_game_with_fake_clock(chromium, controller_source):
    page = open_dino_page(chromium)
    page.evaluate(FAKE_CLOCK_SCRIPT)
    page.wait_for_timeout(200)  # for the game's last real frame
    assert evaluate_in_console(page, controller_source) is evaluate_in_console(page, PLAYER_SCRIPT) is None
    page.evaluate("frames(120)")
    page.wait_for_function("game.activated && !game.playingIntro", polling=50)  # the intro runs in real time
    return page


def generate_key_sequences():
    """Yield key sequences: a held jump, a release and a duck after each frame count, and random keys."""
    rng = np.random.default_rng(0)
    yield [JUMP] * 30 + [RUN] * 15
    for frame_count in range(1, 26):
        yield [JUMP] * frame_count + [RUN] * (45 - frame_count)
        yield [JUMP] * frame_count + [DUCK] * (45 - frame_count)
    for _ in range(50):
        yield [JUMP, *np.repeat(rng.integers(3, size=11), 4).tolist()]


@pytest.mark.parametrize("speed", [6, 13])
def test_jump_heights_match_chromium(chromium, controller_source, speed):
    page = start_game_with_fake_clock(chromium, controller_source)
    keys = list(generate_key_sequences())
    expected = np.array(page.evaluate(
        """([speed, sequences]) => (chromeDino.stop(), sequences.map((keys) => {
          const frame = () => { game.runningTime = 0; frames(1); game.currentSpeed = speed; };
          chromeDino.holdKey(null);
          for (let i = 0; i < 50; i++) frame();
          return keys.map((key) => (chromeDino.holdKey([38, 40, null][key]), frame(), 93 - game.tRex.yPos));
        }))""",
        [speed, keys],
    ))  # fmt: skip
    world = evobot.load_world("dino-chrome", EXACT_TIMING | {"speed.start": speed, "speed.gain": 0})
    actual = run_commands(world, np.eye(3)[keys])[1].poses[:, 1:, 0, 1]
    print(f"speed {speed}: {len(keys)} sequences of keys differ by at most {abs(actual - expected).max():g} pixels")
    assert abs(actual - expected).max() <= 1
    assert expected[0].max() >= 90 > expected[7].max() > 50  # a held key jumps higher than a short press


def test_collisions_match_chromium(chromium, controller_source):
    """Compare collisions for the game's obstacles, each positioned with its bounding box near the dino's."""
    page = start_game_with_fake_clock(chromium, controller_source)
    placements = page.evaluate(
        """(samples) => samples.map(([dx, y, stance]) => {
          const { horizon, tRex } = game;
          horizon.addNewObstacle(13);
          const obstacle = horizon.obstacles.pop();
          tRex.ducking = stance < 0.25;
          const height = stance < 0.5 ? 0 : Math.floor(y * 70);
          tRex.yPos = 93 - height;
          obstacle.xPos = tRex.xPos - obstacle.width + Math.floor(dx * (obstacle.width + 59));
          const bottom = 140 - obstacle.yPos - obstacle.typeConfig.height;
          const isHit = !!game.checkForCollision(obstacle, tRex);
          return [obstacle.xPos - tRex.xPos, obstacle.width, bottom, height, tRex.ducking, isHit];
        })""",
        np.random.default_rng(1).random((1000, 3)).tolist(),
    )
    x, width, bottom, height, ducking, expected = np.array(placements).T
    actual = simulate_collisions(x, width, bottom, height, ducking)
    print(f"{(actual == expected).sum()} of 1,000 agree; the game has {expected.sum()} hits")
    assert (actual == expected).mean() >= 0.99
    assert 0.2 < expected.mean() < 0.8


def simulate_collisions(x, width, bottom, height, ducking):
    """Return whether each placement collides in evobot, simulated as the end state of one frame in one lane."""
    world = evobot.load_world("dino-chrome", EXACT_TIMING)
    simulation = Simulation(world, sample_episodes(world, 0, 1), len(x), 1)
    variants = get_builder(world).variants
    simulation.restart_episodes(np.zeros(len(x)))
    games = np.asarray(simulation.batch.state.games)
    obstacles = simulation.batch.state.obstacles[: len(x), 0]
    obstacles["variant"] = ((variants["width"] == width[:, None]) & (variants["bottom"] == bottom[:, None])).argmax(
        axis=1
    )
    obstacles["x"] = world.dino.x + x + np.floor(world.speed.start + variants["offset"][obstacles["variant"]])
    for field, values in (("obstacle_count", 1), ("y", height), ("action", np.where(height > 0, JUMP, RUN))):
        games[field].flat[: len(x)] = values
    simulation.step(np.eye(3)[np.where(ducking, DUCK, RUN)])
    return simulation.measures["alive"] == 0


def test_champion_survives_twenty_games_with_fake_clock(chromium, controller_source):
    games = []
    for _ in range(20):
        page = start_game_with_fake_clock(chromium, controller_source)
        games.append(page.evaluate("() => (frames(20000), [game.crashed, game.distanceRan])"))
        page.close()
    crashed, distances = np.array(games).T
    print(f"survived {20 - crashed.sum():g} of 20, each at least {distances.min():,.0f} pixels")
    assert not crashed.any()
    assert distances.min() > 230_000


def test_champion_survives_five_minutes_in_real_time(chromium, controller_source):
    page = open_dino_page(chromium)
    assert evaluate_in_console(page, controller_source) is evaluate_in_console(page, PLAYER_SCRIPT) is None
    page.wait_for_timeout(300_000)
    crashed, seconds, score, x = page.evaluate(
        "(game => [game.crashed, game.runningTime / 1000, game.distanceRan / 40, game.tRex.xPos])(Runner.getInstance())"
    )
    print(f"ran for {seconds:.0f} s and scored {score:.0f}, standing at x = {x}")
    assert not crashed
    assert seconds > 295


def test_player_script_reports_each_failed_precondition(chromium, controller_source, tmp_path):
    assert "not the dino game" in evaluate_in_console(chromium.new_page(), controller_source + PLAYER_SCRIPT)
    page = open_dino_page(chromium)
    assert "no controller" in evaluate_in_console(page, PLAYER_SCRIPT)
    evobot.export("dino", tmp_path / "other.js")
    assert "another world" in evaluate_in_console(page, (tmp_path / "other.js").read_text("utf-8") + PLAYER_SCRIPT)
    page.evaluate("Runner.getInstance().tRex.config.gravity = 0.25")
    assert "different rules" in evaluate_in_console(page, controller_source + PLAYER_SCRIPT)
