"""Tests the car with tyres against the single-track equations, which SciPy integrates here, and beyond its grip."""

import math

import numpy as np
import pytest
from helpers import build_commands, run_commands
from scipy.integrate import solve_ivp

import evobot

DT = 0.04
GRIP = 1.0489 * 9.81
FRONT, REAR = 0.15875, 0.17145


def make_world(**robot):
    return {"size": [20000, 20000], "robot": {"model": "f1tenth", **robot}, "starts": [[10000, 10000, 0]]}


def drive(world, *phases):
    """Return the simulation, and the car's complex positions in metres and headings in radians."""
    simulation, recording = run_commands(world, build_commands(*phases))
    x, y, degrees = recording.poses[0, :, 0].T
    return simulation, (x - 10000 + 1j * (y - 10000)) / 100, np.unwrap(np.radians(degrees))


def compute_accelerations(positions):
    return np.abs(np.diff(positions, 2)) / DT**2


def compute_althoff_derivative(time, state, target_speed, target_steering):
    """Althoff's state-space form, in metres, with the F1TENTH benchmark's parameters."""
    _, _, steering, speed, yaw, yaw_rate, slip = state
    acceleration = np.clip((4.755 if target_speed > speed else 19.02) * (target_speed - speed), -9.51, 9.51)
    front = 4.718 * (9.81 * REAR - acceleration * 0.074) * 1.0489 / (FRONT + REAR)
    rear = 5.4562 * (9.81 * FRONT + acceleration * 0.074) * 1.0489 / (FRONT + REAR)
    torque = FRONT * front * steering + (REAR * rear - FRONT * front) * slip
    torque -= (FRONT**2 * front + REAR**2 * rear) * yaw_rate / speed
    force = front * steering - (front + rear) * slip + (rear * REAR - front * FRONT) * yaw_rate / speed
    steering_rate = np.clip(1000 * (target_steering * (time >= 0.02) - steering), -3.2, 3.2)
    velocity = speed * np.exp(1j * (yaw + slip))
    return (
        velocity.real,
        velocity.imag,
        steering_rate,
        acceleration,
        yaw_rate,
        torque * 3.74 / 0.04712,
        force / speed - yaw_rate,
    )


@pytest.mark.parametrize(
    ("speed", "next_speed", "steering"), [(2, 2, 0.3), (4, 4, -0.15), (7, 7, 0.05), (3, 4, 0.1), (4, 3.8, 0.1)]
)
def test_car_below_grip_limit_matches_single_track_equations(speed, next_speed, steering):
    _, positions, headings = drive(make_world(), ((speed / 8, 0), 100), ((next_speed / 8, steering / 0.4), 25))
    expected = solve_ivp(
        compute_althoff_derivative, (0, 1), (0, 0, 0, speed, 0, 0, 0), args=(next_speed, steering), max_step=0.002
    ).y[:, -1]
    assert (
        abs(positions[-1] - positions[100] - complex(*expected[:2])) < 0.016 * speed
    )  # the error of Euler steps at 100 Hz
    assert headings[-1] == pytest.approx(expected[4], rel=0.015)


def test_steady_turn_understeers_as_theory_predicts():
    _, _, headings = drive(make_world(), ((5 / 8, 0), 75), ((5 / 8, 0.08 / 0.4), 75))
    understeer_gradient = (1 / 4.718 - 1 / 5.4562) / GRIP
    expected_yaw_rate = 5 * 0.08 / (FRONT + REAR + understeer_gradient * 25)
    assert (headings[-1] - headings[-2]) / DT == pytest.approx(expected_yaw_rate, rel=1e-3)


@pytest.mark.parametrize("grip", [0.3, 1.0489])
def test_car_above_grip_limit_slides_wide(grip):
    world = make_world(tyres={"grip": grip})
    _, positions, _ = drive(world, ((0.9, 0), 100), ((0.9, 1), 12))
    accelerations = compute_accelerations(positions[100:])
    assert accelerations.max() == pytest.approx(0.95 * grip * 9.81, rel=0.07)  # the linear model gives over 40 m/s²


@pytest.mark.parametrize("seed", range(4))
def test_acceleration_stays_within_friction_circle_for_random_commands(seed):
    rng = np.random.default_rng(seed)
    _, positions, _ = drive(make_world(), *((rng.uniform((0.3, -1), 1), 10) for _ in range(30)))
    is_fast = np.abs(np.diff(positions))[:-1] / DT > 1.5
    assert compute_accelerations(positions)[is_fast].max() < 1.06 * GRIP


def test_braking_distance_follows_grip():
    _, positions, _ = drive(make_world(tyres={"grip": 0.4}), ((0.75, 0), 125), ((0, 0), 100))
    assert (positions[-1] - positions[125]).real == pytest.approx(6**2 / (2 * 0.4 * 9.81), rel=0.02)


@pytest.mark.parametrize(("steering", "is_sliding"), [(0.05, False), (1, True)])
def test_sliding_measure_counts_only_time_beyond_grip(steering, is_sliding):
    def steer_after_start(readings):
        return 0.75, steering * (readings[-1] > 0.74)

    world = make_world(sensors=[{"type": "speed", "turn": False}]) | {"episode": {"seconds": 4}}
    assert (evobot.evaluate(world, steer_after_start).measures["sliding"].item() > 0) == is_sliding


def test_latency_delays_start_by_its_duration():
    prompt, late = (drive(make_world(latency=latency), ((0.5, 0), 100))[1][-1].real for latency in (0, 0.13))
    assert prompt - late == pytest.approx(0.13 * 4, abs=1e-3)


def test_wall_stops_car():
    world = make_world() | {"size": [10500, 20000]}
    _, positions, _ = drive(world, ((1, 0), 100), ((0, 0), 5))
    assert positions[-1].real == pytest.approx(5 - 0.29, abs=0.01)


def test_small_car_scales_chassis_and_control_step():
    world = evobot.load_world({"size": [300, 200], "robot": {"command": "steer", "tyres": True}})
    assert world.step_seconds == 0.04
    assert world.robot.offset == 0
    assert world.robot.tyres.gyration_radius == pytest.approx(100 * math.sqrt(0.04712 / 3.74) * 9 / 33.02, rel=1e-3)


def test_disabled_tyres_survive_round_trip():
    world = evobot.load_world(make_world(tyres=False))
    assert evobot.load_world(world.to_dict()).robot.tyres is None


@pytest.mark.parametrize(
    ("robot", "message"),
    [({"tyres": True}, "apply only to a car"), ({"model": "f1tenth", "lag": 0.1}, "robot.lag: does not apply")],
)
def test_conflicting_settings_are_rejected(robot, message):
    with pytest.raises(evobot.InputError, match=message):
        evobot.load_world({"size": [900, 900], "robot": robot})
