"""Scalar and vector math functions and stateless random sampling for compiled code."""

import math

import numpy as np

from evobot.sim.jit.decorators import inlined
from evobot.sim.jit.vector import Vector, maximum, minimum, multiply_add, power_of_two

_COSINE_COEFFICIENTS = tuple((-1) ** n / math.factorial(2 * n) for n in range(10))
_SINE_COEFFICIENTS = tuple((-1) ** n / math.factorial(2 * n + 1) for n in range(10))


@inlined
def clip(value: Vector, low: Vector, high: Vector) -> Vector:
    """Return the scalar or vector `value` limited to [low, high]. NaN maps to `low`."""
    return minimum(maximum(value, low), high)


@inlined
def convert_to_int32(value: float) -> int:
    """Return `int(value)` in 32 bits, so that the loop can be vectorised. AVX2 cannot convert vectors of int64."""
    return np.int32(value)  # type: ignore[return-value]


@inlined
def length(x: Vector, y: Vector) -> Vector:
    """Return the Euclidean norm of (x, y), for scalars or vectors.

    `hypot` guards against overflow, but is many times slower.
    """
    return np.sqrt(x * x + y * y)


@inlined
def cos_sin(angle: Vector) -> tuple[Vector, Vector]:
    """Return the cosine and sine of a scalar or vector `angle` in radians, accurate to 1e-13.

    The function evaluates Taylor series after range reduction by multiples of pi, with no call and no branch.
    """
    half_turns = np.rint(angle * (1 / math.pi))
    x = angle - half_turns * 3.1415926534682512 - half_turns * 1.2154201013012384e-10  # pi as high and low terms
    sign = 1 - 2 * abs(half_turns - 2 * np.rint(half_turns * 0.5))
    return _evaluate_polynomial(x * x, _COSINE_COEFFICIENTS) * sign, _evaluate_polynomial(x * x, _SINE_COEFFICIENTS) * (
        x * sign
    )


@inlined
def _evaluate_polynomial(x: Vector, coefficients: tuple[float, ...]) -> Vector:
    """Return the polynomial with ten `coefficients` at `x`, grouped to shorten the dependency chain."""
    x2 = x * x
    x4 = x2 * x2
    low = (coefficients[0] + x * coefficients[1]) + x2 * (coefficients[2] + x * coefficients[3])
    return low + x4 * (
        (coefficients[4] + x * coefficients[5])
        + x2 * (coefficients[6] + x * coefficients[7])
        + x4 * (coefficients[8] + x * coefficients[9])
    )


@inlined
def _compute_exp_plus(x: Vector, addend: float) -> Vector:
    """Return `exp(x) + addend`, as `2**exponent * exp(remainder)` with a Taylor series for the second factor."""
    x = clip(x, -40.0, 40.0)
    exponent = np.rint(x * 1.4426950408889634)
    remainder = multiply_add(exponent, -0.6931471805599453, x)
    series = multiply_add(multiply_add(multiply_add(remainder, 1 / 720, 1 / 120), remainder, 1 / 24), remainder, 1 / 6)
    series = multiply_add(multiply_add(multiply_add(series, remainder, 1 / 2), remainder, 1), remainder, 1)
    return multiply_add(series, power_of_two(exponent), addend)


@inlined
def exp(x: Vector) -> Vector:
    """Return the exponential of the float32 vector `x`, which is first clipped to [-40, 40]."""
    return _compute_exp_plus(x, 0)


@inlined
def sigmoid(x: Vector) -> Vector:
    """Return `1 / (1 + exp(-x))` for the float32 vector `x`."""
    return 1 / _compute_exp_plus(-x, 1)


@inlined
def tanh(x: Vector) -> Vector:
    """Return the hyperbolic tangent of the float32 vector `x`."""
    return 2 * sigmoid(2 * x) - 1


@inlined
def _hash_counters(seed: int, index: int, channel: int) -> np.uint64:
    """Return the stateless SplitMix64 hash of `seed`, `index` and `channel`, so samples are order-independent."""
    z = np.uint64(seed) + np.uint64(index * 8192 + channel) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@inlined
def sample_uniform(seed: int, index: int, channel: int) -> float:
    """Return a uniform sample in [0, 1) that depends only on the arguments. `channel` must be below 8192."""
    return np.int64(_hash_counters(seed, index, channel) >> np.uint64(11)) * 2.0**-53


@inlined
def sample_gaussian(seed: int, index: int, channel: int) -> float:
    """Return an approximately standard normal sample, with the arguments of `sample_uniform`.

    The sample is the normalized sum of four uniform samples, so its magnitude is below 3.5.
    """
    bits = np.int64(_hash_counters(seed, index, channel))
    total = (bits & 0xFFFF) + ((bits >> 16) & 0xFFFF) + ((bits >> 32) & 0xFFFF) + ((bits >> 48) & 0xFFFF)
    return (total - 2 * 0xFFFF) * (math.sqrt(3) / 0x10000)


@inlined
def sample_episode_value(low: float, high: float, seed: int, index: int) -> float:
    """Return a uniform sample in [low, high) that is constant for an episode. Each parameter has its own `index`."""
    return low + (high - low) * sample_uniform(seed, index, 8188) if low != high else low
