"""The schema of a car's tyres, chassis and actuators, with which it is simulated as a single-track model."""

from typing import Annotated

from pydantic import Field

from evobot.config.base import ConfigModel, Delay, Length, NonNegative, Number, derive_default
from evobot.config.randomization import allow_randomization

_Grip = Annotated[Number, Field(ge=0.02, le=5)]
_Stiffness = Annotated[Number, Field(ge=1, le=40)]
_Rate = Annotated[Number, Field(gt=0, le=100)]


class Tyres(ConfigModel):
    """Tyres that slip, and that slide beyond their grip. The car's pose is then its centre of mass.

    The defaults are those of an F1TENTH car, scaled to the wheelbase. docs/racing.md has the equations.
    """

    grip: Annotated[_Grip, *allow_randomization(_Grip)] = 1.0489
    """The friction coefficient: the car's greatest acceleration in any direction, as a multiple of gravity."""
    front_stiffness: _Stiffness = 4.718
    """The front axle's lateral force per radian of slip, as a fraction of its greatest force."""
    rear_stiffness: _Stiffness = 5.4562
    """The same for the rear axle."""
    front_weight: Annotated[Number, Field(ge=0.2, le=0.8)] = 0.519231
    """The fraction of the weight that is on the front axle at rest."""
    center_height: NonNegative = derive_default("22% of `wheelbase`")
    """The height of the centre of mass, which shifts the load between the axles in braking and accelerating."""
    gyration_radius: Length = derive_default("34% of `wheelbase`")
    """The square root of the yaw inertia over the mass."""
    steering_rate: Annotated[Number, Field(gt=0, le=100_000)] = derive_default("183, or more for a smaller car")
    """The degrees per second at which the front wheels turn."""
    steering_delay: Delay = 0.02
    """Seconds until a steering command takes effect, besides `robot.latency`."""
    throttle_gain: _Rate = 4.755
    """The acceleration per unit of speed below the target, per second. `robot.ramp_seconds` sets its limit."""
    brake_gain: _Rate = 19.02
    """The deceleration per unit of speed above the target, per second."""
    power_fraction: Annotated[Number, Field(gt=0, le=1)] = 0.914875
    """Above this fraction of `robot.max_speed`, the acceleration limit is inversely proportional to the speed."""
