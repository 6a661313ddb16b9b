"""The descriptions of controller inputs."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple


class Ray(NamedTuple):
    """The direction and cone width in degrees, and the origin in centimetres, of one range reading."""

    degrees: float  # from straight ahead, with left positive
    width: float
    position: tuple[float, float]


class Input(NamedTuple):
    """The description of one controller input."""

    name: str
    meaning: str  # with its unit and scale; two inputs that read the same have the same meaning
    low: float = 0
    high: float = 1
    blank: float = 0  # the reading when nothing is detected, or on dropout
    offset: float = 0  # the reading is (raw value - offset) / scale, clipped to [low, high]
    scale: float = 1
    unit: str = ""  # of the raw value
    ray: Ray | None = None  # of a range reading


ENGAGED_INPUT = Input("engaged", "1 while the robot must drive to the waypoint without avoiding obstacles, else 0")


def deduplicate_input_names(inputs: Iterable[Input]) -> tuple[Input, ...]:
    """Return `inputs` with the suffixes `#2`, `#3` and so on added to repeated names."""
    seen: Counter[str] = Counter()
    result = []
    for entry in inputs:
        seen[entry.name] += 1
        result.append(entry if seen[entry.name] == 1 else entry._replace(name=f"{entry.name}#{seen[entry.name]}"))
    return tuple(result)


def list_bearing_inputs(target: str, max_distance: float) -> list[Input]:
    """Return the inputs for the direction of `target` and for its distance, where `max_distance` cm reads 1."""
    return [
        Input(f"{target}_ahead", f"cosine of the bearing to the {target}", -1),
        Input(f"{target}_left", f"sine of the bearing to the {target}", -1),
        Input(f"{target}_distance", f"cm to the {target} / {max_distance:g}, at most 1", scale=max_distance, unit="cm"),
    ]
