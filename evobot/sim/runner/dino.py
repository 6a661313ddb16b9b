"""The dino's input handling and jump dynamics. An action corresponds to a key that is held down."""

import numpy as np

from evobot.sim.jit.decorators import inlined
from evobot.sim.jit.native_struct import Row
from evobot.sim.jit.vector import maximum, minimum
from evobot.sim.runner.data import DUCK, JUMP, RUN, RunnerScene

_LANDING_TOLERANCE = 0.0005  # pixels; the dino has landed when a frame ends below this height


@inlined
def dequeue_action(game: Row, commands: np.ndarray) -> int:
    """Enqueue the action with the largest command (RUN if any is NaN), and return that of `latency` frames ago."""
    jump = commands[JUMP]
    duck = commands[DUCK]
    run = commands[RUN]
    action = JUMP if jump >= duck and jump >= run else DUCK if duck > jump and duck >= run else RUN
    game.action_queue = (game.action_queue << 2) | (RUN - action)
    return RUN - ((game.action_queue >> (2 * game.latency)) & 3)


@inlined
def apply_action(scene: RunnerScene, game: Row, key: int) -> None:
    """Apply the action `key`. While airborne, only a change of `key` has an effect: a shortened jump or a drop."""
    if game.action != JUMP:
        game.action = key
        game.peak_height = 0.0
        game.dropping = False
        game.vertical_speed = scene.jump + scene.jump_gain * game.speed if key == JUMP else 0.0
    elif key != game.key:
        if game.key == JUMP and game.peak_height > scene.cut_above:
            game.vertical_speed = minimum(game.vertical_speed, scene.cut_speed)
        game.dropping = key == DUCK and scene.drop_factor > 0
        if game.dropping:
            game.vertical_speed = -scene.drop_speed
    game.key = key


@inlined
def integrate_jump(scene: RunnerScene, game: Row, duration: float) -> float:
    """Advance the dino by a frame of `duration`, and return the height to use for collision tests.

    The jump trajectories in `validation/obstacle_feasibility.py` follow the same rules.
    """
    if game.action != JUMP:
        return 0.0
    displacement = game.vertical_speed * (scene.drop_factor if game.dropping else 1.0) * duration
    y = game.y + (np.ceil(displacement - 0.5) if scene.whole_pixels else displacement)
    game.y = y
    game.vertical_speed = game.vertical_speed - scene.gravity * duration
    game.peak_height = maximum(game.peak_height, y)
    if y > scene.cut_ceiling:
        game.vertical_speed = minimum(game.vertical_speed, scene.cut_speed)
    if y < (0.0 if scene.whole_pixels else _LANDING_TOLERANCE):
        game.y = 0.0
        game.vertical_speed = 0.0
        game.action = RUN
    # In the original game, a dino that lands is still below the ground when it is tested for a hit.
    return game.y if scene.whole_pixels or game.dropping else y
