"""The manifest of an export: the meaning, unit and scale of each input and output of the controller."""

import json
import math
from typing import Any, NamedTuple

from evobot.config.inputs import Input
from evobot.controllers.model import Model
from evobot.world import World
from evobot.world.arena import Arena
from evobot.world.runner import Runner

type Manifest = dict[str, Any]

_NO_LIMIT = 1e30  # cm/s; finite, so that it is a literal in every language


def compute_wheel_weights(world: Arena) -> list[list[float]]:
    """Return the 2x2 matrix that maps the first two commands to the left and right wheel speeds in cm/s."""
    robot = world.robot
    if robot.command == "wheels":
        return [[robot.max_speed, 0], [0, robot.max_speed]]
    rim_speed = math.radians(robot.max_turn) * robot.axle / 2
    return [[robot.max_speed, -rim_speed], [robot.max_speed, rim_speed]]


class DriveParameters(NamedTuple):
    """Parameters that map two commands to wheel speeds.

    Speeds are in cm/s. A rim speed is a wheel's speed due to turning.
    """

    by_wheels: bool  # whether the commands are left and right, instead of forward and turn
    max_speed: float
    max_rim_speed: float
    speed_step: float  # 0 disables rounding
    rim_speed_step: float
    max_reverse: float
    wheel_limit: float
    axle: float  # cm


def get_drive_parameters(world: World) -> DriveParameters | None:
    """Return the parameters of a differential drive, or None for any other robot."""
    if not isinstance(world, Arena) or world.robot.command in ("steer", "holonomic"):
        return None
    robot = world.robot
    return DriveParameters(
        by_wheels=robot.command == "wheels",
        max_speed=robot.max_speed,
        max_rim_speed=math.radians(robot.max_turn_rate) * robot.axle / 2,
        speed_step=robot.speed_step,
        rim_speed_step=math.radians(robot.turn_step) * robot.axle / 2,
        max_reverse=_NO_LIMIT if robot.max_reverse is None else robot.max_reverse,
        wheel_limit=robot.wheel_limit or _NO_LIMIT,
        axle=robot.axle,
    )


def build_manifest(model: Model, state_size: int) -> Manifest:
    """Return the JSON-serializable manifest of `model`, whose recurrent state has `state_size` elements."""
    world = model.world
    return {
        "name": world.name,
        "step_seconds": world.step_seconds,
        "inputs": [_describe_input(entry) for entry in world.inputs],
        **_describe_outputs(world),
        "state_size": state_size,
        "score": model.score,
        "world": world.to_dict(),
    }


def build_input_table(world: World) -> list[list[float]]:
    """Return [offset, scale, low, high, blank] per input, plus direction and width in radians for a range input."""
    return [
        [entry.offset, entry.scale, entry.low, entry.high, entry.blank]
        + ([math.radians(entry.ray.degrees), math.radians(entry.ray.width)] if entry.ray else [])
        for entry in world.inputs
    ]


def format_summary_lines(manifest: Manifest, step_function: str) -> list[str]:
    """Return a summary of `manifest` for an export's header comment, as single lines of ASCII."""
    return [
        f"The controller of the evobot world {json.dumps(manifest['name'])}.",
        f"Call {step_function} every {manifest['step_seconds']:.4g} s."
        + (" Reset the state to zeros before each episode." if manifest["state_size"] else ""),
        "A NaN reading is treated as no detection, and any other reading is clipped to its input's range.",
        "",
        *(
            f"{array}[{i}] {entry['name']}: {entry['meaning']}"
            for array, key in (("readings", "inputs"), ("commands", "outputs"))
            for i, entry in enumerate(manifest[key])
        ),
        "",
        *(f"{key}: {json.dumps(value)}" for key, value in manifest.get("drive", {}).items()),
        *(f"score.{key}: {json.dumps(value)}" for key, value in manifest["score"].items() if key != "measures"),
        "The .json file in the same directory contains the measures and the full world configuration.",
    ]


def _describe_input(entry: Input) -> dict[str, Any]:
    fields = {key: value for key, value in entry._asdict().items() if key != "ray"}
    return fields | (entry.ray._asdict() | {"position": list(entry.ray.position)} if entry.ray else {})


def _describe_outputs(world: World) -> dict[str, Any]:
    """Return the keys of the manifest that depend on the kind of world."""
    match world:
        case Arena():
            outputs = [
                {"name": name, "meaning": meaning} | _describe_output_scale(world, name)
                for name, meaning in zip(world.outputs, _get_output_meanings(world), strict=True)
            ]
            return {"outputs": outputs, **_describe_drive(world), **_describe_map_frame(world)}
        case Runner():
            rule = "if this is the largest of the three; a tie goes to the earlier"
            return {"outputs": [{"name": action, "meaning": f"{action} {rule}"} for action in world.outputs]}


def _describe_output_scale(world: Arena, output: str) -> dict[str, Any]:
    """Return the scale and unit of a command of 1, or {} if `output` is not a drive command."""
    if output not in world.drive_outputs:
        return {}
    angular_scales = {"turn": (world.robot.max_turn, "degrees/s"), "steer": (world.robot.max_steer, "degrees")}
    return dict(zip(("scale", "unit"), angular_scales.get(output, (world.robot.max_speed, "cm/s")), strict=True))


def _describe_map_frame(world: Arena) -> dict[str, Any]:
    """Return the manifest's `map_frame` entry, or {} if the world was not imported from a map.

    A world point p is at [x, y] + metres_per_unit * p, rotated by `degrees`, in the source map.
    """
    if not (frame := world.map_frame):
        return {}
    return {"map_frame": dict(zip(("x", "y", "degrees"), frame, strict=True)) | {"metres_per_unit": 0.01}}


def _get_output_meanings(world: Arena) -> list[str]:
    robot = world.robot
    speed = f"from -1 to 1; times {robot.max_speed:g} is"
    meanings = {side: f"{speed} the {side} wheel's speed in cm/s" for side in ("left", "right")}
    meanings |= dict.fromkeys(("forward", "speed"), f"{speed} the forward speed in cm/s")
    meanings |= {
        "turn": f"from -1 to 1; times {robot.max_turn:g} is degrees/s to the left",
        "steer": f"from -1 to 1; times {robot.max_steer or 0:g} is the front wheels' degrees to the left",
        "grip": "above 0 lifts or holds an object, and otherwise sets it down",
    }
    if robot.command == "holonomic":
        meanings["left"] = f"{speed} the speed to the left in cm/s; with `forward`, scale it to a length of at most 1"
    meanings |= {signal.name: "a signal to other robots; clip it to [0, 1]" for signal in robot.signals}
    return [meanings[name] for name in world.outputs]


def _describe_drive(world: Arena) -> dict[str, Any]:
    first_output, second_output = world.outputs[:2]
    wheels: dict[str, Any] = {
        f"{side}_wheel_cm_per_s": f"{a:.6g} * {first_output} {'-' if b < 0 else '+'} {abs(b):.6g} * {second_output}"
        for side, (a, b) in zip(("left", "right"), compute_wheel_weights(world), strict=True)
    }
    wheels["wheel_weights"] = compute_wheel_weights(world)
    if world.robot.command == "steer":
        wheels = {key: getattr(world.robot, key) for key in ("wheelbase", "max_steer")}
    elif world.robot.command == "holonomic":
        wheels = {"holonomic": True}
    limits = {
        key: getattr(world.robot, key) for key in ("axle", "ramp_seconds", "speed_step", "turn_step", "wheel_limit")
    }
    limits |= {} if world.robot.max_reverse is None else {"max_reverse": world.robot.max_reverse}
    return {"drive": wheels | limits | {"wait_seconds": world.episode.wait}}
