"""The measures of an episode: the definition of each, and what it requires of the world."""

from typing import NamedTuple

_REQUIRED_KEYS = {
    "is_group": "robot.count",
    "brush_width": "robot.brush_width",
    "battery_seconds": "robot.battery_seconds",
    "has_traffic": "pedestrians",
    "tyres": "robot.tyres",
}


class Measure(NamedTuple):
    """The definition of a measure, and the world attribute that must be truthy for it to exist."""

    meaning: str
    requirement: str = ""  # a key or a property of the world

    @property
    def required_key(self) -> str:
        """The key that a world file must set for the measure to exist."""
        return _REQUIRED_KEYS.get(self.requirement, self.requirement)


PERSONAL_SPACE_CM = 45.0  # the outer limit of the intimate zone in Hall's proxemics

ARENA = {
    "displacement": Measure("Centimetres from the start to the end"),
    "path_length": Measure("Centimetres travelled, driven or pushed"),
    "reversing": Measure("Centimetres driven backwards, against its own heading. Being pushed back counts too"),
    "turning": Measure("Degrees turned, left and right together"),
    "seconds": Measure("The duration of the episode"),
    "x": Measure("The robot's final x coordinate"),
    "y": Measure("The robot's final y coordinate"),
    "coverage": Measure("The 10 cm cells that the robot's centre visited"),
    "touched": Measure("1 if it ever had a collision: a contact with anything solid"),
    "touched_wall": Measure("1 if it ever touched a wall"),
    "touched_object": Measure("1 if it ever touched an object"),
    "touched_mover": Measure("1 if it ever touched a mover or a pedestrian"),
    "touched_pedestrian": Measure("1 if it ever touched a pedestrian", "pedestrians"),
    "at_fault": Measure("1 if it was driving towards the first pedestrian or mover that it touched", "has_traffic"),
    "pedestrian_clearance": Measure(
        "The smallest gap in centimetres between its body and a pedestrian's", "pedestrians"
    ),
    "intrusion": Measure(
        f"The fraction of its steps with a gap of under {PERSONAL_SPACE_CM:g} cm to a pedestrian", "pedestrians"
    ),
    "touched_robot": Measure("1 if it ever touched another robot", "is_group"),
    "touching": Measure("1 if it touched anything at the end"),
    "clearance": Measure(
        "The shortest distance that any range sensor measured beyond its offset, in centimetres; 0 with none"
    ),
    "stalled": Measure("1 if it was stalled at the end"),
    "robot_distance": Measure("Centimetres from its centre to the nearest other robot's, at the end", "is_group"),
    "dispersion": Measure(
        "The sum of its team's squared distances from their centroid, over (2 x the robot's radius)²", "is_group"
    ),
    "cluster": Measure(
        "The fraction of its team in the largest group whose centres are chained within 4 radii", "is_group"
    ),
    "reached": Measure("1 if the goal was ever reached", "goal"),
    "goal_distance": Measure(
        "Centimetres from whatever must reach the goal to its centre at the end; the world's diagonal if it is absent",
        "goal",
    ),
    "goal_progress": Measure(
        "The fraction of the initial `goal_distance` covered; down to -1 if it grew. With a `route`, `route_progress`",
        "goal",
    ),
    "route_distance": Measure("Like `goal_distance`, along the shortest path that is wide enough", "goal"),
    "route_progress": Measure("Like `goal_progress`, along that path. On a loop it can exceed 1", "goal"),
    "spl": Measure(
        "Success weighted by path length: if the goal was reached with no collision, the shortest path to its edge "
        "over the length driven until then, at most 1; otherwise 0",
        "goal",
    ),
    "waypoints": Measure("Points of `goal.route` reached, in order and over all laps", "route"),
    "laps": Measure("Complete laps of `goal.route`", "route"),
    "best_lap_seconds": Measure("The time of its fastest lap, or `episode.seconds` if it completed none", "route"),
    "first_lap_seconds": Measure("The same for its first lap, from a standing start", "route"),
    "sliding": Measure("Seconds for which an axle's demand exceeded its grip", "tyres"),
    "carrying": Measure("1 if the gripper holds an object", "gripper"),
    "invalid": Measure("1 if a variable became NaN or infinite, which ends the episode with no score", "variables"),
    "object_distance": Measure(
        "Centimetres between its centre and the nearest object's at the end; the world's diagonal if none is there",
        "objects",
    ),
    "pushed": Measure("The sum of the objects' displacements", "objects"),
    "covered_fraction": Measure("The fraction of the floor that the brush can reach which it has swept", "brush_width"),
    "battery": Measure("The fraction of its charge that is left; at 0 the episode ends", "battery_seconds"),
    "eaten": Measure("Pieces of food eaten", "food"),
    "food_left": Measure("Pieces of food not eaten", "food"),
    "light": Measure("The light at the robot's centre, from 0 to 1, averaged over the full episode", "lights"),
    "light_distance": Measure(
        "Centimetres to the nearest light at the end, or the world's diagonal if none is there", "lights"
    ),
    "on_marking": Measure("The fraction of the full episode with the robot's centre over a marking", "markings"),
    "followed": Measure("The fraction of the line markings that the robot drove over", "markings"),
}

# A variable replaces a measure of one of these names, since worlds of format 2 could have such a variable.
REPLACEABLE = frozenset(
    {"spl", "covered_fraction", "battery", "at_fault", "touched_pedestrian", "pedestrian_clearance", "intrusion",
     "best_lap_seconds", "first_lap_seconds", "sliding"}
)  # fmt: skip

MISSING_MEASURE_HINTS = {
    name: f"the measure {name!r} needs an arena with {measure.required_key!r}, and this world has none"
    for name, measure in ARENA.items()
    if measure.requirement
}

# The values that only per-step formulas can use, besides the commands and the readings.
STEP = {
    "dt": "Seconds in a step",
    "speed": "The robot's actual forward speed in the last step, in centimetres per second",
    "turn": "Its actual turn rate to the left, in degrees per second",
    "heading": "Degrees from +x, from -180 to 180",
    "left_wheel": "The left wheel's speed in centimetres per second, from `speed` and `turn`",
    "right_wheel": "The same at the right wheel",
}

RUNNER = {
    "frames": Measure("Frames survived"),
    "seconds": Measure("The same in seconds"),
    "alive": Measure("1 if nothing hit the dino"),
    "score": Measure("The sum of the points for the dino's action in each frame"),
    "cleared": Measure("Obstacles passed"),
}
