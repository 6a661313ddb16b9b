"""Worlds and helper functions for the tests of formulas, sensors and measures."""

from helpers import DISC, build_commands, run_commands

# The robot goes 2 cm along +x in each step of (1, 0).
ROOM = {"size": [200, 100], "starts": [[50, 50, 0]], "robot": {"body": DISC, "ramp_seconds": 0}}
AHEAD, BACK, STILL = (1, 0), (-1, 0), (0, 0)
DOCK = {"type": "circle", "center": [70, 50], "radius": 5, "name": "dock"}


def create_sensor_world(*sensors):
    return {"robot": ROOM["robot"] | {"sensors": list(sensors)}}


def get_final_measures(world, *phases):
    simulation, _ = run_commands(ROOM | world, build_commands(*phases))
    return {name: simulation.measures[name][0] for name in simulation.world.measures}


def record_readings(world, *phases):
    return run_commands(ROOM | world, build_commands(*phases))[1].readings[0]
