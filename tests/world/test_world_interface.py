"""Shared code handles every kind of world through `BaseWorld` and one per-kind object in each layer."""

from typing import get_args

import pytest
from pygame import Rect

from evobot.config.sensor_base import FilteredSensor
from evobot.config.sensors import Sensor
from evobot.errors import InputError
from evobot.resolve.loader import load_world
from evobot.sim import sensors
from evobot.visualization.rendering.registry import create_renderer


@pytest.mark.parametrize("name", ["arena", "dino"])
def test_world_without_teams_rejects_team_name(name):
    with pytest.raises(InputError, match="no team named 'red'; it has no teams"):
        load_world(name).get_team_view("red")


@pytest.mark.parametrize("name", ["arena", "dino"])
def test_scene_and_net_do_not_overlap(name):
    scene, panel = create_renderer(load_world(name)).split_area(Rect(0, 0, 1000, 700), show_network=True)
    assert not scene.colliderect(panel)


def test_arena_report_has_evenly_spaced_steps_and_all_final_steps():
    steps = create_renderer(load_world("arena")).select_report_steps(100, max_frames=8)
    assert sorted(steps) == [0, 25, 50, 75, 96, 97, 98, 99, 100]


def test_runner_report_has_only_final_steps():
    world = load_world("dino", {"timing.frames_per_second": 60})
    assert sorted(create_renderer(world).select_report_steps(100, max_frames=3)) == [96, 98, 100]


def test_reported_measures_omit_contact_with_absent_objects():
    world = load_world("arena")
    assert set(world.measures) - set(world.reported_measures) >= {"touched_object", "touched_mover"}


def test_every_sensor_type_is_registered_in_simulator():
    config_classes = get_args(get_args(Sensor)[0])
    types = {name for config in config_classes for name in get_args(config.model_fields["type"].annotation)}
    assert types == set(sensors._SENSOR_BUILDERS)


def test_sensor_with_selector_must_declare_selectable_kinds():
    class IncompleteSensor(FilteredSensor):
        pass

    with pytest.raises(TypeError, match="selectable_kinds"):
        IncompleteSensor()
