"""Builds a runner's scenes, states, components and Pymunk objects."""

import dataclasses
import itertools
import math
from typing import Any

import numpy as np
import pymunk

from evobot.config import limits
from evobot.config.randomization import get_value_range
from evobot.config.runner.entities import Box, FastFall, JumpCutoff
from evobot.errors import InputError
from evobot.sim.jit.lanes import allocate_aligned, make_lane_table, round_up_to_groups
from evobot.sim.jit.native_struct import make_record_table
from evobot.sim.physics.chipmunk.engine import Engine, EngineOwner, RigidBody
from evobot.sim.physics.chipmunk.spaces import create_space
from evobot.sim.program import NO_DATA, Component, PhaseComponents
from evobot.sim.runner import game
from evobot.sim.runner.data import GAME, SPAWNED_OBSTACLE, VARIANT, RunnerScene, RunnerState
from evobot.sim.runner.sensors import build_sensor_components
from evobot.sim.state import EpisodeBatch, make_shared_state_fields, make_team_state_fields
from evobot.world.runner import Runner

_INSET = 0.001  # pixels; Pymunk reports coincident edges as a contact, and the game does not
_GROUND_DEPTH = 1e5  # pixels


class RunnerBuilder:
    """The builder of runner episodes, which holds the data common to all episodes of one world."""

    has_large_episodes = False
    benefits_from_extra_lanes = False
    write_poses = staticmethod(game.write_poses)

    def __init__(self, world: Runner) -> None:
        self.world = world
        self.bodies = 1 + world.max_active_obstacles
        self.variants, self._boxes = _build_variants(world)
        self._scene = _build_scene(world, self.variants)

    def sample_episodes(
        self, rng: np.random.Generator, count: int, starts: np.ndarray | None, is_pool: bool = False
    ) -> EpisodeBatch:
        """Return a batch of `count` random courses.

        Raises:
            InputError: If `starts` is not None.
        """
        if starts is not None:
            raise InputError(
                "starts must be an integer for a runner, which has random courses, not poses. Pass the episode count, "
                "as in starts=20."
            )
        return EpisodeBatch(dataclasses.replace(self._scene, seeds=rng.integers(2**63, size=count)), count)

    def allocate_slots(self, like: EpisodeBatch, count: int) -> EpisodeBatch:
        """Return a batch with `count` empty slots, into which courses can be copied."""
        return EpisodeBatch(dataclasses.replace(self._scene, seeds=np.zeros(count, np.int64)), count)

    def copy_episode(self, slots: EpisodeBatch, slot: int, source: EpisodeBatch, index: int) -> EpisodeBatch:
        """Copy course `index` of `source` into `slot`, and return the updated batch."""
        slots.scene.seeds[slot] = source.scene.seeds[index]
        return slots

    def has_small_layouts(self) -> bool:
        """Return False: a runner has no layouts."""
        return False

    def create_states(self, slots: int) -> tuple[RunnerState, list[RunnerState]]:
        """Return the full state and the list of team states, whose only element is the same object."""
        lane_count = round_up_to_groups(slots)
        common = make_shared_state_fields(lane_count, np.arange(lane_count)[:, None], self.world.measures, self.bodies)
        obstacles = allocate_aligned((lane_count, self.world.max_active_obstacles), SPAWNED_OBSTACLE)
        state = RunnerState(
            **common,
            **make_team_state_fields(self.world, lane_count),
            games=make_lane_table(GAME, lane_count),
            obstacles=obstacles,
        )
        return state, [state]

    def restore_team_views(self, whole: RunnerState, teams: list[RunnerState]) -> tuple[RunnerState, list[RunnerState]]:
        """Return the states unchanged, because the only team state is the full state."""
        return whole, teams

    def build_team_components(self, lane_count: int) -> PhaseComponents:
        """Return all components except the controller and the Pymunk-dependent frame step."""
        course = Component(NO_DATA, begin=game.reset_game, measure=game.write_measures, measures=self.world.measures)
        return PhaseComponents(sense=build_sensor_components(self.world), physics=[course])

    def build_shared_components(self, slot_count: int) -> PhaseComponents:
        """Return no components, because a runner has one team."""
        return PhaseComponents()

    def build_motion_component(self, engine: Engine) -> Component:
        """Return the component that advances the game by one frame."""
        return Component(engine, step=game.step_games)

    def create_engine_owner(self) -> EngineOwner:
        return EngineOwner(self._create_empty_space(), self._create_rigid_bodies())

    def create_standalone_space(self, setup: EpisodeBatch) -> pymunk.Space:
        """Return a standalone Space with the ground, the running dino, and the first obstacle variant approaching."""
        world = self.world
        space = self._create_empty_space()
        dino, obstacle = self._create_rigid_bodies()
        first_variant = self.variants[0]
        speed = world.speed
        x = world.spawn.screen + first_variant["width"] if world.spawn.gap else world.spawn.lead * speed.start
        dino.body.position = (world.dino.x, 0)
        obstacle.body.position = (x, 0)
        obstacle.body.velocity = (-speed.start * speed.scroll, 0)
        ground = pymunk.Body(body_type=pymunk.Body.STATIC)
        space.add(
            ground,
            _create_box_shape(ground, (world.dino.x - _GROUND_DEPTH, -_GROUND_DEPTH, 3 * _GROUND_DEPTH, _GROUND_DEPTH)),
        )
        space.add(dino.body, *dino.shapes[: self._scene.first_duck_shape])
        space.add(obstacle.body, *obstacle.shapes[: first_variant["end_shape"]])
        return space

    def _create_empty_space(self) -> pymunk.Space:
        """Return an empty Space with the dino's gravity. Its time unit is one frame."""
        space = create_space()
        space.gravity = (0, -self.world.dino.gravity)
        return space

    def _create_rigid_bodies(self) -> list[RigidBody]:
        """Return the dino with its standing and ducking boxes, and one body with the boxes of all obstacle variants."""
        dino = pymunk.Body(1, math.inf)
        obstacle = pymunk.Body(body_type=pymunk.Body.KINEMATIC)
        pose_boxes = (*self.world.dino.get_collision_boxes(), *self.world.dino.get_collision_boxes(ducking=True))
        return [
            RigidBody(dino, [_create_box_shape(dino, box) for box in pose_boxes]),
            RigidBody(obstacle, [_create_box_shape(obstacle, box, _INSET) for box in self._boxes]),
        ]


def _build_variants(world: Runner) -> tuple[np.ndarray, list[Box]]:
    """Return the table of obstacle variants, and the collision boxes of all variants."""
    variants = list[dict[str, Any]]()
    boxes = list[Box]()
    names = [row.name for row in world.obstacles]
    for index, row in enumerate(world.obstacles):
        combinations = list(itertools.product(row.widths, row.speed_offsets, range(1, row.group + 1)))
        for width, offset, group_size in combinations:
            variant = {key: getattr(row, key) for key in ("bottom", "top", "gap", "from_speed", "group_from_speed")}
            variant |= {
                "width": width * group_size,
                "single_width": width,
                "single_variant": len(variants) - group_size + 1,
            }
            variant |= {"offset": offset, "weight": row.chance / len(combinations), "first_shape": len(boxes)}
            boxes += row.get_collision_boxes(width * group_size)
            variants.append(variant | {"row": index, "name_index": names.index(row.name), "end_shape": len(boxes)})
    return make_record_table(VARIANT, variants), boxes


def _build_scene(world: Runner, variants: np.ndarray) -> RunnerScene:
    dino = world.dino
    spawn = world.spawn
    cut = dino.cut or JumpCutoff()
    drop = dino.drop or FastFall()
    settings = dict(dino) | dict(world.speed) | dict(spawn) | dict(world.timing)
    settings |= {
        "width": max(dino.width, dino.duck_width),
        "cut_speed": cut.speed if dino.cut else math.inf,
        "cut_above": cut.above,
        "cut_ceiling": math.inf if cut.ceiling is None else cut.ceiling,
        "drop_speed": drop.speed,
        "drop_factor": drop.factor if dino.drop else 0,
        "first_duck_shape": len(dino.get_collision_boxes()),
        "lead_jitter": spawn.jitter,
        **dict(zip(("min_gap", "max_gap"), spawn.gap or (0, 0), strict=True)),
        **dict(zip(("min_latency", "max_latency"), get_value_range(world.timing.latency), strict=True)),
        "repeats": spawn.repeats or limits.STEPS,
        "points": np.array([getattr(world.score, action) for action in world.outputs], float),
        "variants": variants,
        "seeds": np.zeros(0, np.int64),
    }
    return RunnerScene(**{field.name: settings[field.name] for field in dataclasses.fields(RunnerScene)})


def _create_box_shape(body: pymunk.Body, box: Box, inset: float = 0) -> pymunk.Poly:
    left = box[0] + inset
    bottom = box[1] + inset
    right = box[0] + box[2] - inset
    top = box[1] + box[3] - inset
    return pymunk.Poly(body, [(left, bottom), (right, bottom), (right, top), (left, top)])
