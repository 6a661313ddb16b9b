"""An arena's constant scene and mutable state. Units are centimetres, radians and seconds."""

from dataclasses import dataclass

import numpy as np

from evobot.sim.collision.shapes import Shapes
from evobot.sim.collision.wall_grid import WallGrid
from evobot.sim.core.crowd_data import Crowd
from evobot.sim.core.entities import Entities
from evobot.sim.core.floors import Floors
from evobot.sim.core.markings import Markings
from evobot.sim.core.physics_data import MultiRobotData, Physics, RayScratch
from evobot.sim.core.routes import Routes
from evobot.sim.jit.lanes import LaneTable
from evobot.sim.jit.native_struct import NativeStruct, make_float_fields, make_record_dtype
from evobot.sim.state import State

START = make_record_dtype(layout="i8", route="i8", floor="i8", seed="i8")
# `along` is a mover's distance along its path, or a waypoint's distance along its route.
POSE = make_record_dtype(**make_float_fields("x y angle along"))
# A food item or a light. `width` is the standard deviation of its intensity, and `radius` its physical size.
SOURCE = make_record_dtype(**make_float_fields("x y width radius"))

ROBOT = {
    **make_float_fields("commanded_speed commanded_lateral commanded_turn"),  # the drive's outputs
    "wheel_speed": "f8",  # of a car with tyres, at the end of the step
    **make_float_fields("moved turned"),  # the distance and the absolute angle of the last step
    **make_float_fields("touched_wall touched_object touched_mover touched_robot"),  # 1 after a contact in the episode
    **make_float_fields("touching_wall touching_body"),  # 1 during a contact
    **make_float_fields("touched_pedestrian touching_pedestrian"),  # likewise; the first also sets `touched_mover`
    **make_float_fields("pedestrian_dx pedestrian_dy"),  # the offset of the nearest
    "stuck": "f8",  # 1 if walls prevented all motion for the whole step
    **make_float_fields("goal_x goal_y"),  # the goal, or the route's next waypoint; infinite if there is none
    **make_float_fields("error_x error_y error_angle"),  # the estimated pose minus the true pose
    "shortest_path_length": "f8",  # from the start to the centre of the goal, through all the waypoints of a route
    "cargo": "i8",  # the entity index of the carried object, or 0
    "best_goal_distance": "f8",  # the distance to the goal that the detour sensor stores
}


@dataclass(frozen=True)
class ArenaScene(NativeStruct):
    """An arena's constant arrays, with the starts of one episode batch. All threads share it."""

    dt: float  # the duration of a control step
    no_progress_timeout_steps: float  # an episode ends after this long with no new cell; infinite outside training
    goal_radius: float
    has_per_robot_goals: bool  # whether `goals` holds one goal per robot, rather than a route
    entities: Entities
    shapes: Shapes
    markings: Markings
    grid: WallGrid
    routes: Routes
    floors: Floors
    static_maps: np.ndarray  # (layouts, cells): the distance fields from which the path sensors' maps start
    destinations: np.ndarray  # (layouts, destinations, 2), of the pedestrians
    walking_distances: np.ndarray  # (layouts, destinations, rows, columns): the distance grid of each
    pedestrians: np.ndarray  # (starts, pedestrians) of POSE
    starts: np.ndarray  # (starts,) of START
    poses: np.ndarray  # (starts, bodies) of POSE, indexed by each body's `index`
    goals: np.ndarray  # (starts, waypoints) of POSE
    food: np.ndarray  # (starts, food) of SOURCE
    lights: np.ndarray  # (starts, lights) of SOURCE


@dataclass(frozen=True)
class ArenaState(State):
    """The mutable state of a batch of arena episodes, or one team's view of it."""

    robots: LaneTable  # a ROBOT for each lane
    bodies: LaneTable  # a BODY for each lane's robot
    all_bodies: LaneTable  # every team's robots, then the other bodies; in the physics' state, this is `bodies`
    rows: np.ndarray  # (lanes, solids): each solid's row in `all_bodies`; for a team's solid, the lane's own row
    slots: np.ndarray  # (lanes,): the slot of each lane
    eaten: np.ndarray  # (slots, food): 1 + the `index` of the robot that ate each item, or 0
    unswept: np.ndarray  # (slots, rows, columns): 1 for each reachable floor cell that no brush has swept
    absent: np.ndarray  # (slots, entities): HIDDEN and CARRIED bits
    condition_failed: np.ndarray  # (slots, entities): 1 where `when` was just false for any robot
    touched: np.ndarray  # (lanes, entities): 1 for each team, body and named wall that the robot has touched
    shared: np.ndarray  # (slots, values): the teams' values that formulas read as TEAM.NAME
    clearances: np.ndarray  # (lanes, WIDTH): the minimum distances measured by the robot's rays
    crowd: Crowd
    physics: Physics
    multi_robot: MultiRobotData
    rays: RayScratch
