"""Tracks and draws one episode of a simulation. The trail and the sensors are those of the team's first robot."""

from collections import deque
from typing import Any, cast

import numpy as np

from evobot.sim.core.entities import get_team_color
from evobot.sim.sensors.waypoints import WaypointSensor
from evobot.sim.simulation import Simulation
from evobot.sim.state import EpisodeBatch
from evobot.visualization.rendering.arena import SWEPT_COLOR, ArenaPainter
from evobot.visualization.rendering.canvas import FLOOR_COLOR, blend_colors
from evobot.visualization.rendering.cell_masks import draw_cell_mask
from evobot.visualization.rendering.planner_map import draw_observed_floor, draw_plan

_MAX_TRAIL_STEPS = 3000


class EpisodeView:
    """The poses, readings, trail and contacts of the episode in one slot of a simulation."""

    def __init__(self, simulation: Simulation, slot: int, episode_batch: EpisodeBatch, episode_index: int) -> None:
        """Track `slot`, which runs the episode `episode_index` of `episode_batch`."""
        self.simulation = simulation
        self.slot = slot
        self.world = simulation.world
        self.episode_batch = episode_batch
        self.episode_index = episode_index
        team_sizes = self.world.team_sizes
        team_index = self.world.team_index
        # `poses` starts with the robots of all teams; `robot_index` is the row of the tracked robot.
        self.robot_count = sum(team_sizes)
        self.robot_index = sum(team_sizes[:team_index])
        self.readings = simulation.readings[slot * team_sizes[team_index]]
        self.previous_poses = self.poses = simulation.get_poses(slot)
        self.trail = deque([self.poses[self.robot_index]], _MAX_TRAIL_STEPS)
        self.contacts = deque[np.ndarray]([], _MAX_TRAIL_STEPS)

    def __getitem__(self, measure: str) -> float:
        return float(self.simulation.measures[measure][self.slot])

    def _get_robot_measure(self, measure: str) -> float:
        """Return the built-in `measure` of the tracked robot, instead of the team's aggregate."""
        team = self.simulation.batch.subject_state
        return float(team.measures[measure][self.slot * team.team_size])

    def record_step(self) -> None:
        """Read the poses after a simulation step, and extend the trail and the contacts."""
        self.previous_poses = self.poses
        self.poses = self.simulation.get_poses(self.slot)
        self.trail.append(self.poses[self.robot_index])
        if "touching" in self.world.measures and self._get_robot_measure("touching"):
            self.contacts.append(self.poses[self.robot_index])

    def draw_arena(
        self, painter: ArenaPainter, interpolation: float = 1, dragged_pose: np.ndarray | None = None
    ) -> None:
        """Draw every layer of the arena except the floor. See `Renderer.draw_episode` for the arguments."""
        self.draw_background_layers(painter, interpolation)
        self.draw_foreground_layers(painter, interpolation, dragged_pose)

    def _interpolate_poses(self, interpolation: float) -> np.ndarray:
        return self.previous_poses + (self.poses - self.previous_poses) * interpolation

    def _get_planners(self) -> list[Any]:
        sensors = [component.data for component in self.simulation.batch.subject_sensors]
        return [data.waypoints.planner for data in sensors if isinstance(data, WaypointSensor)]

    def draw_background_layers(self, painter: ArenaPainter, interpolation: float) -> None:
        """Draw the layers between the floor and the bodies: the maps, the static entities, the trail and the walls."""
        poses = self._interpolate_poses(interpolation)
        state = cast(Any, self.simulation.batch.state)
        world = painter.world
        reached_count = int(self._get_robot_measure("waypoints")) if world.route else 0
        waypoint_count = max(self.episode_batch.sample.goal.shape[1], 1)
        waypoint_index = (
            reached_count % waypoint_count if world.goal and world.goal.loop else min(reached_count, waypoint_count - 1)
        )
        painter.set_absence_flags(state.absent[self.slot])
        for planner in self._get_planners()[:1]:
            draw_observed_floor(painter, planner, self.slot * world.robot.count)
        if world.brush_width:
            floors = self.episode_batch.scene.floors
            reachable = floors.masks[self.episode_batch.scene.starts["floor"][self.episode_index]]
            draw_cell_mask(painter, reachable > state.unswept[self.slot], floors.cell_size, (0, 0), SWEPT_COLOR)
        painter.draw_static_entities(
            self.episode_batch.sample, self.episode_index, state.eaten[self.slot], waypoint_index
        )
        trail = np.array(self.trail)
        trail[-1] = poses[self.robot_index]
        painter.draw_trail(trail, blend_colors(get_team_color(world, world.team_index), FLOOR_COLOR, 0.55))
        painter.draw_contact_marks(self.contacts)
        painter.draw_walls(self.episode_batch.sample.get_walls(self.episode_index).shapes)

    def draw_foreground_layers(
        self, painter: ArenaPainter, interpolation: float, dragged_pose: np.ndarray | None = None
    ) -> None:
        """Draw the bodies, the plans, the robots and the sensors, after `draw_background_layers`."""
        poses = self._interpolate_poses(interpolation)
        state = cast(Any, self.simulation.batch.state)
        world = painter.world
        painter.draw_bodies(poses[self.robot_count :])
        for planner in self._get_planners():
            draw_plan(painter, planner, self.slot * world.robot.count, poses[self.robot_index])
        colors = list(
            map(tuple, np.rint(255 * state.multi_robot.colors[state.members[self.slot]]).astype(int).tolist())
        )
        if dragged_pose is not None:
            poses[self.robot_index] = dragged_pose
            painter.draw_robots(poses[: self.robot_count], colors)
            return
        painter.draw_sensors(poses[self.robot_index], self.poses[self.robot_index], self.readings, is_under_robot=True)
        painter.draw_robots(poses[: self.robot_count], colors)
        if world.gripper:
            painter.draw_bodies(poses[self.robot_count :])  # redrawn, because a carried object is above the robot
        painter.draw_sensors(poses[self.robot_index], self.poses[self.robot_index], self.readings, is_under_robot=False)
        if self._get_robot_measure("touching"):
            painter.draw_contact_ring(poses[self.robot_index], "stalled" if self._get_robot_measure("stalled") else "")
