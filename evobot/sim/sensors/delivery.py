"""What the two methods of the delivery sensor share: the selection of the object to deliver.

`carrying.py` and `pushing.py` turn that object into the robot's waypoint.
"""

import math

import numpy as np

from evobot.sim.core.data import ArenaScene, ArenaState
from evobot.sim.jit.decorators import compiled, inlined
from evobot.sim.jit.maths import length
from evobot.sim.physics.bodies import get_body
from evobot.sim.queries.nearest import is_entity_present
from evobot.sim.sensors.waypoints import get_goal_position

_STANDOFF_RADII = 1.35  # of the robot, between its centre and the object's bounding circle before a push
_TRANSPORT_WEIGHT = 2.0  # of the distance from an object to the goal, relative to that from the robot to the object


@compiled
def select_object(scene: ArenaScene, state: ArenaState, lane: int, objects: np.ndarray, previous_entity: int) -> int:
    """Return the one of the entity indices `objects` to deliver, or 0.

    `previous_entity` stays selected until it is absent or in the goal.
    """
    robot = state.bodies[lane]
    goal_x, goal_y = get_goal_position(scene, state, lane)
    best_entity = 0
    min_cost = math.inf
    for entity in objects:
        body = get_body(state, lane, entity)
        goal_distance = length(goal_x - body.x, goal_y - body.y)
        cost = _TRANSPORT_WEIGHT * goal_distance + length(body.x - robot.x, body.y - robot.y)
        if is_entity_present(scene, state, lane, entity) and scene.goal_radius < goal_distance < math.inf:
            cost = 0.0 if entity == previous_entity else cost
            if cost < min_cost:
                best_entity = entity
                min_cost = cost
    return best_entity


@inlined
def compute_standoff(scene: ArenaScene, entity: int, robot_radius: float) -> float:
    """Return the distance in cm between the centres of the robot and the object `entity` before they touch."""
    return scene.shapes.solids[entity].radius + _STANDOFF_RADII * robot_radius
