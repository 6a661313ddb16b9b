"""The .h, .py and .js exports validate laser scans, and compute the same wheel speeds as the simulator's drive."""

import json
import math
import runpy
from types import SimpleNamespace

import numpy as np
import pytest
from export_runners import SCRIPT_SUFFIXES, evaluate_javascript, run_c_statements
from helpers import run_commands

import evobot
from evobot.controllers.model import Model

DEGREE = math.radians(1)


def export_scanner(suffix, **sensor):
    """Export a controller with two range inputs of 100 cm, whose commands are its readings."""
    robot = {"sensors": [{"type": "range", "offset": 0, "range": 100} | sensor]}
    controller = {"hidden": [], "output": "linear", "input_center": 0, "input_scale": 1}
    world = evobot.load_world({"size": [200, 200], "robot": robot, "controller": controller})
    evobot.export(Model.from_genes(world, np.array([1, 0, 0, 1, 0, 0])), f"model{suffix}")


def read_scan(suffix, ranges, angle_min, angle_increment, range_min=0.0, range_max=99.0):
    """Return the two readings, or None if the export reports an error."""
    scan = {"ranges": ranges, "angle_min": angle_min, "angle_increment": angle_increment}
    scan |= {"range_min": range_min, "range_max": range_max}
    if suffix == ".js":
        call = f"new Controller().stepLaserScan({json.dumps(scan)})"
        handler = "if (error instanceof RangeError) return null; throw error"
        return evaluate_javascript(f"(() => {{ try {{ return {call} }} catch (error) {{ {handler} }} }})()")
    if suffix == ".py":
        try:
            return runpy.run_path("model.py")["Controller"]().step_laser_scan(SimpleNamespace(**scan))
        except ValueError:
            return None
    statements = f"""float values[2];
        data[2] = (float)PREFIX_read_scan(data + 4, {len(ranges)}, data[0], data[1], data[2], data[3], values);
        PREFIX_scale(values, data);"""
    data = run_c_statements(statements, [angle_min, angle_increment, range_min, range_max, *ranges])
    return None if data[2] else data[:2].tolist()


def test_step_scan_rejects_270_degree_scan_for_360_degree_model():
    export_scanner(".py", count=2)
    with pytest.raises(ValueError, match=r"from -135\.0 to 135\.0 degrees, does not cover the input range-180"):
        runpy.run_path("model.py")["Controller"]().step_scan([0.5] * 271, -135 * DEGREE, DEGREE)


def test_c_sets_uncovered_input_to_obstacle():
    export_scanner(".h", count=2)
    statements = (
        "float values[2]; PREFIX_sectors(data, 271, -2.3561945f, 0.017453f, values); PREFIX_scale(values, data);"
    )
    assert run_c_statements(statements, [0.5] * 271)[:2] == pytest.approx([0, 0.5], abs=1e-4)


@pytest.mark.parametrize("suffix", SCRIPT_SUFFIXES)
def test_scan_must_cover_every_cone(suffix):
    export_scanner(suffix, angles=[0, 120], width=60)
    assert read_scan(suffix, [0.5] * 271, -135 * DEGREE, DEGREE) is None
    assert read_scan(suffix, [0.5] * 181, 150 * DEGREE, -DEGREE) == pytest.approx([0.5, 0.5])
    assert read_scan(suffix, [0.5] * 357, DEGREE, DEGREE) == pytest.approx([0.5, 0.5])


@pytest.mark.parametrize("suffix", SCRIPT_SUFFIXES)
def test_ray_just_beyond_scan_reads_last_beam(suffix):
    export_scanner(suffix, angles=[-135, 135])
    assert read_scan(suffix, [0.2, *[0.1] * 1078, 0.3], -135 * DEGREE, DEGREE / 4) == pytest.approx([0.2, 0.3])


@pytest.mark.parametrize("suffix", SCRIPT_SUFFIXES)
def test_invalid_scan_angles_raise_error(suffix):
    export_scanner(suffix, count=2)
    scans = [([], 0, DEGREE), ([1] * 360, 0, 0), ([1] * 360, math.nan, DEGREE), ([1] * 360, 0, 1)]
    assert [read_scan(suffix, *scan) for scan in scans] == [None] * 4


@pytest.mark.parametrize("suffix", SCRIPT_SUFFIXES)
def test_ranges_outside_scans_limits_are_discarded(suffix):
    export_scanner(suffix, angles=[0, 90], width=30)
    ranges = [0.9] * 360
    ranges[:2] = 0.05, 0.4
    assert read_scan(suffix, ranges, 0, DEGREE, range_min=0.12, range_max=0.8) == pytest.approx([0.4, 1])
    ranges[90] = -math.inf
    assert read_scan(suffix, ranges, 0, DEGREE, range_min=0.12, range_max=0.8) == pytest.approx([0.4, 0], abs=1e-4)


def compute_wheel_speeds(suffix, commands):
    if suffix == ".js":
        return evaluate_javascript(f"{json.dumps(commands)}.map((row) => Controller.wheels(row))")
    if suffix == ".py":
        return list(map(runpy.run_path("model.py")["wheels"], commands))
    statements = f"""for (int i = 0; i < {2 * len(commands)}; i += 2) {{
        float commands[2] = {{data[i], data[i + 1]}};
        PREFIX_wheels(commands, data + i, data + i + 1);
    }}"""
    return run_c_statements(statements, np.ravel(commands)).reshape(-1, 2)


@pytest.mark.parametrize("suffix", SCRIPT_SUFFIXES)
@pytest.mark.parametrize(
    "settings",
    [{"wheel_limit": 22, "max_reverse": 5}, {"command": "wheels", "speed_step": 4, "turn_step": 10}],
    ids=["limits", "rounding"],
)
def test_wheel_speeds_match_simulated_motion(suffix, settings):
    robot = {"max_speed": 20, "axle": 10, "ramp_seconds": 0} | settings
    world = evobot.load_world({"size": [200, 200], "starts": [[100, 100, 0]], "robot": robot})
    commands = [[4.2, -4.2], [1, 1], [-1, 0.3], [0.5, 0.5], [0.33, -0.12], [math.nan, 0.5], [math.inf, math.nan]]
    _, recording = run_commands(world, [[row] for row in commands])
    x, y, heading = recording.poses[:, 1, 0].astype(float).T
    speed = np.copysign(np.hypot(x - 100, y - 100), x - 100) / world.step_seconds
    rim_speed = 5 * np.radians(heading) / world.step_seconds
    evobot.export(Model.from_genes(world, np.zeros(world.gene_count)), f"model{suffix}")
    expected = np.column_stack([speed - rim_speed, speed + rim_speed])
    assert np.array(compute_wheel_speeds(suffix, commands)) == pytest.approx(expected, abs=0.1)
