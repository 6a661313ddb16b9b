"""A runner's sensors, with the default centre and scale of each input."""

from typing import Annotated, Literal, Protocol

from pydantic import Field

from evobot.config import limits
from evobot.config.base import Angle, ConfigModel, Length, Point
from evobot.config.inputs import Input

GROUND_Y = 404  # the game's inputs count y down from the top of its screen
# What the original game reads for a standing dino with no obstacle: one of no size at the right edge of the screen.
_STANDING_Y = 310
_SCREEN_WIDTH = 1100
_EDGE_DISTANCE = 1024
_MAX_DISTANCE = 1e11  # beyond any distance that the limits allow


class DinoShape(Protocol):
    """The settings of a dino from which the scale of an input is derived."""

    width: float
    height: float
    jump: float
    jump_gain: float
    gravity: float


class SpeedRamp(Protocol):
    """The settings of the game's speed from which the scale of an input is derived."""

    start: float
    max: float
    scroll: float


class GameSensor(ConfigModel):
    """The original game's five inputs, in screen pixels with y down. Its obstacle is the first on screen."""

    type: Literal["game"]

    def list_inputs(self) -> list[Input]:
        distance = "pixels from the dino's top left to the middle of the obstacle's top"
        return [
            Input(
                "dino_y",
                f"pixels: {GROUND_Y} - the height of the dino's top",
                -_MAX_DISTANCE,
                GROUND_Y,
                blank=_STANDING_Y,
            ),
            Input(
                "obstacle_x",
                "pixels from the left of the screen to the obstacle",
                -_MAX_DISTANCE,
                _MAX_DISTANCE,
                blank=_SCREEN_WIDTH,
            ),
            Input(
                "obstacle_y",
                f"pixels: {GROUND_Y} - the height of the obstacle's top",
                -_MAX_DISTANCE,
                GROUND_Y,
                blank=GROUND_Y,
            ),
            Input("distance", distance, 0, _MAX_DISTANCE, blank=_EDGE_DISTANCE),
            Input("speed", "the game's speed", 0, limits.LENGTH),
        ]

    def get_input_scaling(self, dino: DinoShape, speed: SpeedRamp) -> list[tuple[float, float]]:
        """Return the default `input_center` and `input_scale` of each input."""
        return [(330, 20), (400, 300), (265, 50), (400, 300), (30, 10)]


class AheadSensor(ConfigModel):
    """Five inputs, in pixels: the nearest obstacle that the dino has not passed, and the dino's own height."""

    type: Literal["ahead"]
    range: Length = 400
    """The maximum distance reading. With no obstacle, the inputs are `range`, 0, 0, the speed and the height."""

    def list_inputs(self) -> list[Input]:
        distance = f"pixels from the dino's back to the obstacle, at most {self.range:g}"
        return [
            Input("ahead", distance, -_MAX_DISTANCE, self.range, blank=self.range),
            Input("ahead_width", "pixels across the obstacle", 0, _MAX_DISTANCE),
            Input("ahead_bottom", "pixels from the ground up to the obstacle", 0, _MAX_DISTANCE),
            Input("ahead_speed", "the game's speed plus the obstacle's offset", 0, _MAX_DISTANCE),
            Input("height", "pixels from the ground up to the dino's feet", 0, _MAX_DISTANCE),
        ]

    def get_input_scaling(self, dino: DinoShape, speed: SpeedRamp) -> list[tuple[float, float]]:
        mean_speed = (speed.start + speed.max) / 2
        # The horizontal distance of half a jump.
        ascent_distance = (dino.jump + dino.jump_gain * mean_speed) / dino.gravity * mean_speed * speed.scroll
        pairs = [
            (0.75 * ascent_distance, ascent_distance / 3),
            (dino.width, dino.width),
            (0, dino.height / 2),
            (mean_speed, mean_speed / 3),
        ]
        return [
            (round(min(center, 1e5), 1), round(min(max(spread, 1), 1e5), 1))
            for center, spread in (*pairs, (0, dino.height))
        ]


class RaySensor(ConfigModel):
    """Rays that move with the dino. Each reads the distance to an obstacle's bounding box / `range`, up to 1."""

    type: Literal["range"]
    angles: Annotated[tuple[Angle, ...], Field(min_length=1, max_length=limits.INPUTS)] = (0,)
    """Degrees above the horizontal."""
    position: Point = (0, 45)
    """Pixels forward of the dino's back, and above its feet."""
    range: Length = 600
    """The maximum distance, in pixels."""

    def list_inputs(self) -> list[Input]:
        x, y = self.position
        meaning = f"pixels from [{x:g}, {y:g}] / {self.range:g}, at most 1"
        return [Input(f"range{y:g}{angle:+g}", f"{meaning}, at {angle:g} degrees", blank=1) for angle in self.angles]

    def get_input_scaling(self, dino: DinoShape, speed: SpeedRamp) -> list[tuple[float, float]]:
        return [(1, 0.5)] * len(self.angles)


class GameSpeedSensor(ConfigModel):
    """The game's speed."""

    type: Literal["speed"]

    def list_inputs(self) -> list[Input]:
        return [Input("speed", "the game's speed", 0, limits.LENGTH)]

    def get_input_scaling(self, dino: DinoShape, speed: SpeedRamp) -> list[tuple[float, float]]:
        return [(30, 10)]


RunnerSensor = Annotated[GameSensor | AheadSensor | RaySensor | GameSpeedSensor, Field(discriminator="type")]
