"""The schemas of a runner's dino and obstacles. Heights are measured from the ground."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from evobot.config.base import ConfigModel, Coordinate, Length, NonNegative, Number, constrain_integer, derive_default
from evobot.config.python_sensor import PythonSensors, create_python_sensors_field
from evobot.config.runner.sensors import GameSensor, RunnerSensor
from evobot.config.shapes import Colored

Pixels = Annotated[Length, Field(ge=1)]
VerticalRate = Annotated[Length, Field(le=1000)]
Box = tuple[float, float, float, float]  # left, bottom, width and height
Boxes = Annotated[tuple[tuple[NonNegative, NonNegative, Pixels, Pixels], ...], Field(max_length=16)]
MIN_BIRD_HEIGHT = 20


def _validate_box_bounds(key: str, boxes: tuple[Box, ...], width: float, height: float) -> None:
    """Raise ValueError if one of `boxes` extends beyond `width` x `height`."""
    for index, (x, y, box_width, box_height) in enumerate(boxes):
        if x + box_width > width + 1e-9 or y + box_height > height + 1e-9:
            raise ValueError(
                f"{key}[{index}] reaches [{x + box_width:g}, {y + box_height:g}], outside the bounding box of "
                f"{width:g} x {height:g}. A box is [x, y, width, height], from the bottom left"
            )


class JumpCutoff(ConfigModel):
    """Early termination of a jump when the action is no longer `jump`, as on a key release."""

    speed: NonNegative = 5
    """Its maximum upward speed after the cutoff."""
    above: NonNegative = 30
    """The height that it must exceed before the cutoff applies."""
    ceiling: NonNegative | None = None
    """The height above which the cutoff is automatic."""


class FastFall(ConfigModel):
    """A fast fall, which begins when the action becomes `duck` while airborne, and lasts until the action changes."""

    speed: NonNegative = 1
    """Its initial downward speed."""
    factor: Annotated[Number, Field(ge=1, le=100)] = 3
    """The multiplier of each vertical move."""


class Dino(Colored):
    """The player, which runs, ducks and jumps."""

    x: NonNegative = 80
    """From the left of the screen to its back."""
    width: Pixels = 87
    """Its width when it runs or jumps."""
    height: Pixels = 94
    """Its height when it runs or jumps."""
    duck_width: Pixels = derive_default("`width`")
    """Its width when it ducks."""
    duck_height: Pixels = 54
    """Its height when it ducks."""
    boxes: Boxes = ()
    """Collision boxes, each `[x, y, width, height]` from its bottom left. By default, its bounding box."""
    duck_boxes: Boxes = ()
    """The collision boxes when it ducks."""
    jump: VerticalRate = 34
    """Its initial upward speed, in pixels per frame."""
    jump_gain: Annotated[Number, Field(ge=0, le=10)] = 0
    """Adds this times the game's speed to `jump`."""
    gravity: VerticalRate = 3.2
    """The upward speed that it loses in each frame."""
    cut: JumpCutoff | None = None
    drop: FastFall | None = None
    sensors: Annotated[tuple[RunnerSensor, ...], Field(min_length=1)] = Field(
        default_factory=lambda: (GameSensor(type="game"),), json_schema_extra={"default": [{"type": "game"}]}
    )
    """The source of its controller's inputs."""
    python_sensors: PythonSensors = create_python_sensors_field()
    """The sensors that Python functions compute, whose inputs follow those of `sensors`. `sensors=` sets this."""

    @model_validator(mode="after")
    def _validate_boxes(self) -> Self:
        _validate_box_bounds("boxes", self.boxes, self.width, self.height)
        _validate_box_bounds("duck_boxes", self.duck_boxes, self.duck_width or self.width, self.duck_height)
        return self

    def get_collision_boxes(self, ducking: bool = False) -> tuple[Box, ...]:
        """Return the collision boxes of the standing or ducking dino, relative to its bottom left."""
        if ducking:
            return self.duck_boxes or ((0, 0, self.duck_width, self.duck_height),)
        return self.boxes or ((0, 0, self.width, self.height),)


class Obstacle(Colored):
    """One row of the table of obstacles."""

    name: str = "obstacle"
    """Used in messages. Rows with the same name count as one for `spawn.repeats`."""
    widths: Annotated[tuple[Pixels, ...], Field(min_length=1, max_length=20)]
    """One is sampled uniformly."""
    bottom: NonNegative = 0
    """Its lowest height above the ground."""
    top: Pixels
    """Its greatest height."""
    boxes: Boxes = ()
    """Collision boxes, each `[x, y, width, height]` from its bottom left, at its minimum width. By default, its
    bounding box. In a wider obstacle they all widen; but of three or more, the first stays, the last moves to the right
    edge, and the others fill the remaining width."""
    chance: NonNegative = 1
    """Its sampling weight."""
    from_speed: NonNegative = 0
    """The minimum game speed at which it appears."""
    group: Annotated[int, *constrain_integer(1, 10)] = 1
    """The maximum number of adjacent copies that form one obstacle. The number is sampled uniformly."""
    group_from_speed: NonNegative = 0
    """The minimum game speed at which it forms groups."""
    speed_offsets: Annotated[tuple[Coordinate, ...], Field(min_length=1, max_length=8)] = (0,)
    """One is sampled, and added to the game's speed for this obstacle."""
    gap: NonNegative = 0
    """Adds to the gap after it; see `spawn.gap`."""
    look: Literal["cactus", "bird"] = derive_default(f'"bird" if `bottom` is {MIN_BIRD_HEIGHT} or more, else "cactus"')
    """How it is rendered."""

    @model_validator(mode="after")
    def _validate_extent(self) -> Self:
        if self.top < self.bottom + 1:
            raise ValueError(f"'top' is {self.top:g}; it must be at least 1 above 'bottom', {self.bottom:g}")
        _validate_box_bounds("boxes", self.boxes, min(self.widths), self.top - self.bottom)
        return self

    def get_collision_boxes(self, width: float) -> tuple[Box, ...]:
        """Return the collision boxes of an obstacle of `width` pixels, relative to its left edge and the ground."""
        min_width = min(self.widths)
        boxes = [(x, self.bottom + y, w, h) for x, y, w, h in self.boxes or [(0, 0, min_width, self.top - self.bottom)]]
        if width == min_width or len(boxes) < 3:
            return tuple((x, y, w + width - min_width, h) for x, y, w, h in boxes)
        first, *others, (_, last_y, last_width, last_height) = boxes
        middle = [(x, y, min(max(width - first[2] - last_width, w), width - x), h) for x, y, w, h in others]
        return (first, *middle, (width - last_width, last_y, last_width, last_height))
