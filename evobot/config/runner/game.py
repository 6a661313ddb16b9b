"""The settings of a world of kind `runner`: the dino game, in its own pixels and frames."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from evobot.config import limits
from evobot.config.base import (
    ConfigModel,
    Coordinate,
    Length,
    NonNegative,
    Number,
    UnitFraction,
    constrain_integer,
    derive_default,
)
from evobot.config.randomization import allow_randomization
from evobot.config.runner.entities import Dino, Obstacle, Pixels
from evobot.config.world import WorldConfig

Frames = Annotated[Number, Field(ge=0, le=30)]
Factor = Annotated[Number, Field(ge=0.01, le=100)]


class Timing(ConfigModel):
    """The frame timing. Speeds and gravity are per frame of nominal length."""

    frames_per_second: Annotated[Number, Field(ge=1, le=1000)] = 30
    """The controller acts in every frame."""
    whole_pixels: bool = False
    """Whether the dino's moves are rounded, and the obstacles' rounded down. A jump then ends on passing the ground."""
    jitter: Annotated[Number, Field(ge=0, le=0.9)] = 0
    """Each frame's length varies by up to this fraction, and movement is scaled to match."""
    late: UnitFraction = 0
    """The probability that a frame is late, and so lasts one more frame."""
    latency: Annotated[Frames, *allow_randomization(Frames)] = 0
    """The frames from a reading to its action taking effect, rounded. A range is sampled for each course."""

    @property
    def longest_frame(self) -> float:
        return 1 + self.jitter + (self.late > 0)


class Speed(ConfigModel):
    """The game's speed, which rises in steps."""

    start: Length = 20
    """The speed in the first frame."""
    gain: NonNegative = 1
    """Added at each step."""
    every: Annotated[int, *constrain_integer(1, 10**7)] = 300
    """Frames between steps."""
    max: Length = derive_default("40, or `start` if that is more")
    """The maximum speed."""
    scroll: Length = 0.9
    """Obstacles move `scroll` x speed pixels per frame."""

    @model_validator(mode="after")
    def _validate_max(self) -> Self:
        if self.max is not None and self.max < self.start:
            raise ValueError(f"'max' is {self.max:g}, which is less than 'start', {self.start:g}")
        return self

    def list_levels(self, max_count: int = 50) -> np.ndarray:
        """Return the speeds of the ramp, subsampled evenly to at most `max_count`."""
        step_count = np.ceil((self.max - self.start) / max(self.gain, 1e-9)) if self.gain else 0
        return np.minimum(self.start + self.gain * np.unique(np.linspace(0, step_count, max_count).round()), self.max)


class Spawn(ConfigModel):
    """Obstacle spawning. Without `gap`, each obstacle spawns only after the previous one has left the screen."""

    lead: Length = 55
    """Without `gap`, it appears at x = `lead` x speed."""
    jitter: NonNegative = 0
    """Adds a random amount, up to this, to `lead`."""
    gap: tuple[Factor, Factor] | None = None
    """Allows several on screen. The gap after each is sampled between these two multiples of its width x speed + its
    own `gap`. Once that gap is all on screen, or the screen is empty, the next appears, one of its `widths`
    beyond the edge."""
    screen: Pixels = 1100
    """The width of the screen."""
    wait: Annotated[int, *constrain_integer(0, 10**7)] = 0
    """Frames before the first obstacle appears."""
    repeats: Annotated[int, *constrain_integer(1, 1000)] | None = None
    """The maximum consecutive obstacles with one name, where another could be sampled."""

    @model_validator(mode="after")
    def _validate_gap(self) -> Self:
        if self.gap and self.gap[0] > self.gap[1]:
            raise ValueError(f"'gap' must be [minimum, maximum], but {list(self.gap)} is in descending order")
        return self


class Score(ConfigModel):
    """The points for one frame."""

    run: Coordinate = 1
    """While running."""
    jump: Coordinate = 0.01
    """While in the air."""
    duck: Coordinate = 0.01
    """While ducking."""


class Courses(ConfigModel):
    """Random courses, sampled for each generation and shared by its whole population."""

    random: Annotated[int, *constrain_integer(1, limits.STARTS)] = 8
    """The number of courses."""


def _create_default_obstacles() -> tuple[Obstacle, ...]:
    rows = [
        ("small cactus", (34, 68, 105), 8, 79, 8),
        ("large cactus", (48, 99, 102), 9, 104, 8),
        ("low bird", (97,), 36, 104, 1),
        ("mid bird", (97,), 71, 139, 1),
        ("high bird", (97,), 136, 204, 1),
        ("higher bird", (97,), 161, 229, 1),
        ("giant bird", (194,), 68, 204, 4),
    ]
    return tuple(
        Obstacle(name=name, widths=widths, bottom=bottom, top=top, chance=chance)
        for name, widths, bottom, top, chance in rows
    )


class Game(ConfigModel):
    """The content of a runner, which its file and its resolved world share."""

    kind: Literal["runner"]
    """The kind of world."""
    timing: Timing = Field(default_factory=Timing)
    dino: Dino = Field(default_factory=Dino)
    speed: Speed = Field(default_factory=Speed)
    spawn: Spawn = Field(default_factory=Spawn)
    obstacles: Annotated[tuple[Obstacle, ...], Field(min_length=1, max_length=limits.ENTITIES)] = Field(
        default_factory=_create_default_obstacles, json_schema_extra={"x-default": "the original game's"}
    )
    """The table from which obstacles are sampled."""
    score: Score = Field(default_factory=Score)
    starts: Courses = Field(default_factory=Courses)


class RunnerConfig(Game, WorldConfig):
    """A runner world, in pixels and frames. The defaults reproduce the original game."""
