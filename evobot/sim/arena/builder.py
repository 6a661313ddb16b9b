"""Builds an arena's scenes, states, components and Pymunk objects."""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np
import pymunk

from evobot.config.scene import expand_by_count
from evobot.config.sensors import Camera, RangeSensor, Tracker
from evobot.geometry.entities import get_max_robot_radius, get_permanent_walls, list_door_solids
from evobot.geometry.sampling import get_team_slices, sample_arena, sample_preview
from evobot.geometry.walls import Walls, list_segments
from evobot.sim.arena.states import make_states, restore_team_views
from evobot.sim.collision.grid_builder import allocate_grid_slots, copy_layout, fill_grid, plan_grid
from evobot.sim.collision.shapes import build_shapes
from evobot.sim.core.crowd_data import make_walking_routes
from evobot.sim.core.data import POSE, SOURCE, START, ArenaScene, ArenaState
from evobot.sim.core.entities import make_entities
from evobot.sim.core.floors import make_floors
from evobot.sim.core.markings import make_markings
from evobot.sim.core.routes import copy_route, has_routes, has_varying_routes, make_route_slots, make_routes
from evobot.sim.crowd import walking
from evobot.sim.crowd.data import get_wall_horizon
from evobot.sim.drives import build_drive_components
from evobot.sim.jit.native_struct import make_records
from evobot.sim.metrics import build_task_components, termination
from evobot.sim.physics import initialization, motion, multi_robot, space
from evobot.sim.physics.chipmunk.engine import Engine, EngineOwner
from evobot.sim.planning.static_maps import build_static_maps
from evobot.sim.program import NO_DATA, Component, PhaseComponents
from evobot.sim.queries.sources import CUTOFF_WIDTHS
from evobot.sim.rules.phases import build_rule_components, build_visibility_components
from evobot.sim.sensors import build_sensor_components
from evobot.sim.state import EpisodeBatch
from evobot.world.arena import Arena

_SMALL_LAYOUT_SEGMENTS = 500
_MAX_SIGHT_DISTANCE = 250.0  # centimetres; a longer line of sight to a light is tested in segments
_EPISODES_PER_LAYOUT = 8  # in a training pool, because generating a layout costs more than running an episode
_PER_START_FIELDS = ("starts", "poses", "goals", "food", "lights", "pedestrians")  # scene fields with a row per start
_PER_LAYOUT_FIELDS = ("static_maps", "destinations", "walking_distances")


class ArenaBuilder:
    """Holds the data that all episodes of one arena share, and builds their scenes, states and components."""

    benefits_from_extra_lanes = True  # whether a small dense network runs faster with twice as many lanes
    write_poses = staticmethod(initialization.write_poses)
    restore_team_views = staticmethod(restore_team_views)

    def __init__(self, world: Arena) -> None:
        self.world = world
        self._shapes = build_shapes(world, [_compute_sensing_radius(team_view) for team_view in world.team_views])
        self._markings = make_markings(world)
        solids = self._shapes.solids
        self._has_varying_routes = has_routes(world) and has_varying_routes(world)
        self._entities = make_entities(world, len(solids))
        self._door_poses = np.reshape([pose for _, pose in list_door_solids(world)], (-1, 3))
        self.has_large_episodes = bool(world.layout) or self._has_varying_routes
        self.bodies = self._shapes.index_shift + self._shapes.first_door + world.pedestrian_count  # with recorded poses
        query_radii = (solids["radius"] + solids["lookahead"])[: self._shapes.first_mover]
        walls = sample_preview(world).layouts[0] if world.layout else get_permanent_walls(world)
        cell_size = max(get_max_robot_radius(world), 4.0) * (
            3 if world.layout else 1
        )  # each new layout needs a new index
        plan = plan_grid(walls, query_radii[: len(world.team_sizes)].max(), cell_size, generated=bool(world.layout))
        # The full radius is set after planning, so that bodies other than robots do not affect rounding.
        plan = dataclasses.replace(plan, reach=query_radii.max())
        self._layout_data = self._build_layout_data([walls])
        self._grid = plan if world.layout else fill_grid(plan, [walls], solids["radius"][: len(query_radii)].max())

    def _build_layout_data(self, layouts: Sequence[Walls]) -> dict[str, np.ndarray]:
        """Return the scene's `_PER_LAYOUT_FIELDS` for `layouts`."""
        arrays = build_static_maps(self.world, layouts), *make_walking_routes(self.world, layouts)
        return dict(zip(_PER_LAYOUT_FIELDS, arrays, strict=True))

    def sample_episodes(
        self, rng: np.random.Generator, count: int, starts: np.ndarray | None, is_pool: bool = False
    ) -> EpisodeBatch:
        """Return `count` episodes that begin at the (n, 3) poses `starts`, or at the world's starts if None."""
        world = self.world
        layout_count = math.ceil(count / _EPISODES_PER_LAYOUT) if is_pool else None
        sampled = sample_arena(world, rng, count, starts, layout_count)
        door_poses = np.tile(self._door_poses, (count, 1, 1))
        poses = np.concatenate([sampled.robot, sampled.objects, sampled.movers, door_poses], axis=1)
        path_lengths = self._shapes.solids["path_length"][self._shapes.first_mover : self._shapes.first_door]
        path_distances = np.zeros(poses.shape[:2])
        first_mover = self._shapes.index_shift + self._shapes.first_mover
        path_distances[:, first_mover : first_mover + len(world.movers)] = sampled.phases * path_lengths
        waypoints = sampled.goal[..., :2]
        segment_lengths = np.linalg.norm(np.diff(waypoints, axis=1, prepend=waypoints[:, :1]), axis=2)
        food = expand_by_count(world.food)
        layout_indices = np.arange(count) % len(sampled.layouts)
        routes, route_indices = make_routes(world, sampled.layouts, layout_indices, waypoints)
        floors, floor_indices = make_floors(world, sampled.layouts, sampled.robot[:, 0, :2])
        scene = ArenaScene(
            dt=world.step_seconds,
            no_progress_timeout_steps=world.count_steps(world.episode.patience)
            if is_pool and world.episode.patience
            else math.inf,
            goal_radius=world.goal.radius if world.goal else 0.0,
            has_per_robot_goals=world.has_swap_goal,
            entities=self._entities,
            shapes=self._shapes,
            markings=self._markings,
            grid=fill_grid(self._grid, sampled.layouts) if world.layout else self._grid,
            routes=routes,
            floors=floors,
            **(self._build_layout_data(sampled.layouts) if world.layout else self._layout_data),
            pedestrians=_make_position_records(POSE, sampled.pedestrians),
            starts=make_records(
                START,
                count,
                layout=layout_indices,
                route=route_indices,
                floor=floor_indices,
                seed=rng.integers(2**63, size=count),
            ),
            poses=_make_position_records(POSE, poses, angle=np.radians(poses[..., 2]), along=path_distances),
            goals=_make_position_records(POSE, sampled.goal, along=segment_lengths.cumsum(axis=1)),
            food=_make_position_records(
                SOURCE, sampled.food, width=[item.smell for item in food], radius=[item.radius for item in food]
            ),
            lights=_make_position_records(
                SOURCE, sampled.lights, width=[light.brightness for light in expand_by_count(world.lights)]
            ),
        )
        return EpisodeBatch(scene, count, sampled.layouts, sampled)

    def override_robot_pose(
        self, episode_batch: EpisodeBatch, start_index: int, pose: tuple[float, float, float]
    ) -> EpisodeBatch:
        """Return a copy of `episode_batch` in which the team's first robot begins episode `start_index` at `pose`.

        `pose` is (x, y, degrees), and must be collision-free.
        """
        poses = episode_batch.scene.poses.copy()
        body_index = get_team_slices(self.world)[self.world.team_index].start
        poses[start_index, body_index] = (pose[0], pose[1], math.radians(pose[2]), 0)
        return dataclasses.replace(episode_batch, scene=dataclasses.replace(episode_batch.scene, poses=poses))

    def allocate_slots(self, template: EpisodeBatch, count: int) -> EpisodeBatch:
        """Return an episode batch like `template` with `count` slots, for `copy_episode` to fill."""
        per_start_arrays = {
            name: np.repeat(getattr(template.scene, name)[:1], count, axis=0) for name in _PER_START_FIELDS
        }
        grid = allocate_grid_slots(self._grid, count) if self.world.layout else self._grid
        layout_count = count if self.world.layout else 1
        per_layout_arrays = {
            name: np.repeat(getattr(template.scene, name)[:1], layout_count, axis=0) for name in _PER_LAYOUT_FIELDS
        }
        floors = dataclasses.replace(
            template.scene.floors, masks=np.repeat(template.scene.floors.masks[:1], count, axis=0)
        )
        routes = template.scene.routes
        if self._has_varying_routes:
            routes = make_route_slots(routes, count * template.scene.goals.shape[1])
        return EpisodeBatch(
            dataclasses.replace(
                template.scene, grid=grid, routes=routes, floors=floors, **per_layout_arrays, **per_start_arrays
            ),
            count,
            [template.layouts[0]] * layout_count,
        )

    def copy_episode(self, slots: EpisodeBatch, slot: int, source: EpisodeBatch, index: int) -> EpisodeBatch:
        """Copy episode `index` of `source` into `slot`, without affecting the episodes running in other slots.

        The caller must replace `slots` with the returned episode batch, which may be a new object.
        """
        for name in _PER_START_FIELDS:
            getattr(slots.scene, name)[slot] = getattr(source.scene, name)[index]
        slots.scene.floors.masks[slot] = source.scene.floors.masks[source.scene.starts["floor"][index]]
        slots.scene.starts["floor"][slot] = slot
        if self._has_varying_routes:
            routes = slots.scene.routes
            waypoint_count = slots.scene.goals.shape[1]
            for waypoint_index in range(waypoint_count):
                source_index = source.scene.starts["route"][index] + waypoint_index
                routes = copy_route(routes, slot * waypoint_count + waypoint_index, source.scene.routes, source_index)
            if routes is not slots.scene.routes:
                slots = dataclasses.replace(slots, scene=dataclasses.replace(slots.scene, routes=routes))
            slots.scene.starts["route"][slot] = slot * waypoint_count
        if not self.world.layout:
            return slots
        slots.scene.starts["layout"][slot] = slot
        for name in _PER_LAYOUT_FIELDS:
            getattr(slots.scene, name)[slot] = getattr(source.scene, name)[index]
        scene = dataclasses.replace(slots.scene, grid=copy_layout(slots.scene.grid, slot, source.scene.grid, index))
        return EpisodeBatch(
            scene, slots.count, [*slots.layouts[:slot], source.layouts[index], *slots.layouts[slot + 1 :]]
        )

    def has_small_layouts(self) -> bool:
        """Return whether a sample layout has fewer than `_SMALL_LAYOUT_SEGMENTS` segments.

        Below that limit, a few hundred additional layouts use little memory.
        """
        return len(list_segments(sample_preview(self.world).layouts[:1])[0]) < _SMALL_LAYOUT_SEGMENTS

    def create_states(self, slot_count: int) -> tuple[ArenaState, list[ArenaState]]:
        """Return the state of `slot_count` concurrent episodes, and each team's view of it."""
        return make_states(self.world, self._shapes, slot_count)

    def build_team_components(self, lane_count: int) -> PhaseComponents:
        """Return the components of the team `world.team_index`, except its controller."""
        actuate = build_drive_components(self.world, lane_count)
        task = build_task_components(self.world, lane_count)
        sense = build_sensor_components(self.world, lane_count)
        return build_rule_components(self.world)._replace(sense=sense, actuate=actuate, task=task)

    def build_shared_components(self, slot_count: int) -> PhaseComponents:
        """Return the components that all teams share, except the motion component, which needs Pymunk."""
        physics = [Component(NO_DATA, begin=initialization.initialize_bodies, restart=initialization.reset_robot)]
        if self.world.is_group:
            physics.append(
                Component(
                    NO_DATA, begin=initialization.initialize_robot_grid, restart=initialization.rebuild_robot_grid
                )
            )
        if self.world.pedestrians:
            physics.append(walking.build_component(self.world, slot_count))
        synchronization = [Component(NO_DATA, termination.synchronize_termination)] if self.world.is_multi_robot else []
        return PhaseComponents(
            physics=physics, activation=build_visibility_components(self.world), termination=synchronization
        )

    def build_motion_component(self, engine: Engine) -> Component:
        """Return the component that moves the bodies, which solves contacts with `engine`."""
        if self.world.is_multi_robot:
            return Component(engine, step=multi_robot.move_multi_robot_bodies)
        return Component(engine, step=motion.move_bodies if len(self._shapes.solids) > 1 else motion.move_robots)

    def create_engine_owner(self) -> EngineOwner:
        """Return new Pymunk objects for one thread's contact solver."""
        pymunk_space = space.create_arena_space()
        pymunk_space.damping = 0  # no body is added for Pymunk to damp, and 0 is the fastest value to evaluate
        return EngineOwner(pymunk_space, space.create_rigid_bodies(self.world), space.WALL_TEMPLATE)

    def create_standalone_space(self, episode_batch: EpisodeBatch) -> pymunk.Space:
        """Return an independent Space with the initial state of the first episode of `episode_batch`."""
        return space.create_populated_space(self.world, episode_batch.sample)


def _compute_sensing_radius(world: Arena) -> float:
    """Return the distance in cm from the robot's centre within which the wall grid must list walls for sensing."""
    ray_sensors = [sensor for sensor in world.robot.sensors if isinstance(sensor, RangeSensor | Camera)]
    ray_radii = [getattr(sensor, "offset", 0) + sensor.range + math.hypot(*sensor.position) for sensor in ray_sensors]
    light_radii = [
        min(CUTOFF_WIDTHS * light.brightness, _MAX_SIGHT_DISTANCE) for light in world.lights if not world.layout
    ]
    walking_radii = [group.max_radius + group.max_speed * get_wall_horizon(world) for group in world.pedestrians]
    tracking_radii = [
        sensor.range for sensor in world.robot.sensors if isinstance(sensor, Tracker) and sensor.occlusion
    ]
    return max(
        [0.0, *ray_radii, *light_radii, *walking_radii, min(max(tracking_radii, default=0), _MAX_SIGHT_DISTANCE)]
    )


def _make_position_records(dtype: np.dtype, positions: np.ndarray, **columns: object) -> np.ndarray:
    """Return (starts, items) records of `dtype`, with x and y from the last axis of `positions`."""
    return make_records(dtype, positions.shape[:2], x=positions[..., 0], y=positions[..., 1], **columns)
