"""A runner's immutable scene and mutable state."""

from dataclasses import dataclass

import numpy as np

from evobot.sim.jit.decorators import inlined
from evobot.sim.jit.lanes import LaneTable
from evobot.sim.jit.native_struct import NativeStruct, Row, make_float_fields, make_record_dtype
from evobot.sim.state import State

# Action indices.
JUMP = 0
DUCK = 1
RUN = 2
# Body indices.
DINO = 0
OBSTACLE = 1

# One variant of a row of the obstacle table: a combination of width, group size and speed offset.
VARIANT = make_record_dtype(
    **make_float_fields("width bottom top offset gap weight from_speed"),
    single_width="f8",  # the width of one obstacle of a group
    group_from_speed="f8",
    single_variant="i8",  # the variant that replaces it below `group_from_speed`
    row="i8",
    name_index="i8",  # the index of the first row with the same name
    first_shape="i8",  # the index range of its boxes among the obstacle body's shapes
    end_shape="i8",
)
SPAWNED_OBSTACLE = make_record_dtype(x="f8", variant="i8")  # an obstacle on the course
GAME = {
    **make_float_fields("y vertical_speed peak_height"),  # the dino's foot height, upward speed, and peak in this jump
    "action": "i8",  # the current action: JUMP until the dino lands
    "key": "i8",  # the action requested in the last frame
    "dropping": "i8",
    "action_queue": "i8",  # pending actions, as RUN - action in two bits each, newest in the lowest bits
    "latency": "i8",
    **make_float_fields("speed distance"),
    "next_gain_frame": "f8",  # the frame at which the speed next rises
    "obstacle_count": "i8",  # the number of obstacles on the course
    "spawn_count": "i8",  # the number of obstacles spawned so far
    "gap": "f8",  # pixels after the last obstacle
    "last_name": "i8",
    "repeats": "i8",  # the number of consecutive obstacles with `last_name`
}


@dataclass(frozen=True)
class RunnerScene(NativeStruct):
    """A runner's settings, mostly named as in the world file, and the course seeds. Threads share one instance."""

    x: float
    width: float  # the maximum of the standing and ducking widths
    height: float
    duck_height: float
    jump: float
    jump_gain: float
    gravity: float
    cut_speed: float  # infinite if a jump cannot be cut
    cut_above: float
    cut_ceiling: float
    drop_speed: float
    drop_factor: float  # 0 if it cannot drop
    first_duck_shape: int
    start: float
    gain: float
    every: int
    max: float
    scroll: float
    lead: float
    lead_jitter: float
    min_gap: float  # 0 for one obstacle at a time
    max_gap: float
    screen: float
    wait: int
    repeats: int
    frames_per_second: float
    whole_pixels: bool
    jitter: float
    late: float
    min_latency: float
    max_latency: float
    points: np.ndarray  # the score per frame of each action
    variants: np.ndarray
    seeds: np.ndarray


@dataclass(frozen=True)
class RunnerState(State):
    """The per-lane game state and obstacles of a runner."""

    games: LaneTable  # a GAME for each lane
    obstacles: np.ndarray  # (lanes, capacity): the first `obstacle_count` are on the course, oldest first


@inlined
def get_dino_height(scene: RunnerScene, game: Row) -> float:
    """Return the dino's height in pixels for its current action."""
    return scene.duck_height if game.action == DUCK else scene.height
