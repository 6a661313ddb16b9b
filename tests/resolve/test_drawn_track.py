"""`"route": "track"` in worlds with their own walls."""

import numpy as np
import pytest
import shapely

from evobot.controllers.model import Model, open_model
from evobot.issues import WorldError
from evobot.resolve.loader import load_world


def create_circle_line(radius):
    points = shapely.get_coordinates(shapely.Point(300, 300).buffer(radius)).round(2).tolist()
    return {"type": "line", "points": points}


RING = {
    "size": [600, 600],
    "walls": [create_circle_line(150), create_circle_line(230)],
    "goal": {"route": "track", "loop": True},
}
BLOCK = RING | {"size": [600, 400], "walls": [{"type": "box", "center": [300, 200], "size": [400, 200]}]}
POND = {"type": "circle", "center": [300, 300], "radius": 40}
FRAME = {"type": "line", "points": [[10, 10], [590, 10], [590, 590], [10, 590], [10, 10]]}


@pytest.mark.parametrize("scenery", [[], [POND], [FRAME]])
def test_route_is_midway_between_two_closed_lines(scenery):
    goal = load_world(RING | {"walls": RING["walls"] + scenery}).goal
    assert np.hypot(*(np.array(goal.route) - 300).T) == pytest.approx(190, abs=2)
    assert goal.radius == pytest.approx(0.6 * 80, abs=0.5)


def test_route_runs_anticlockwise_between_block_and_border():
    route = shapely.LinearRing(load_world(BLOCK).goal.route)
    assert route.bounds == pytest.approx((50, 50, 550, 350), abs=1)
    assert route.is_ccw


def test_starts_default_to_the_route():
    assert load_world(RING).starts.on_route


def test_explicit_radius_and_starts_are_preserved():
    world = load_world(BLOCK | {"goal": BLOCK["goal"] | {"radius": 33}, "starts": {"on_route": False}})
    assert world.goal.radius == 33
    assert not world.starts.on_route


@pytest.mark.parametrize(("heading", "direction"), [(0, 1), (170, -1)])
def test_route_leads_from_the_first_pose_back_to_it(heading, direction):
    route = load_world(BLOCK | {"starts": [[300, 40, heading]]}).goal.route
    assert route[-1] == pytest.approx((300, 50), abs=7)
    assert 20 < direction * (route[0][0] - 300) < 110


def test_single_lap_starts_at_its_finish():
    world = load_world(BLOCK | {"goal": {"route": "track"}})
    assert world.starts[0][:2] == world.goal.route[-1]


@pytest.mark.parametrize("walls", [[], [{"type": "line", "points": [[0, 200], [300, 200]]}], [POND | {"radius": 5}]])
def test_walls_without_loop_are_an_error(walls):
    with pytest.raises(WorldError, match="enclose no loop"):
        load_world(RING | {"walls": walls})


def test_start_in_the_infield_is_an_error():
    with pytest.raises(WorldError, match=r"\[300, 300\] is not on one"):
        load_world(RING | {"starts": [[300, 300, 0]]})


@pytest.mark.parametrize("data", [RING, BLOCK | {"goal": {"route": "track"}}])
def test_resolved_world_resolves_to_itself(data):
    resolved = load_world(data).to_dict()
    assert load_world(resolved).to_dict() == resolved


def test_stored_model_reloads_with_the_same_world():
    world = load_world(RING)
    Model.from_genes(world, np.zeros(world.gene_count, np.float32)).save("model.safetensors")
    assert open_model("model.safetensors").world.to_dict() == world.to_dict()
