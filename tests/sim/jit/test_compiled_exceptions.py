"""An exception in a compiled component is raised in Python, and its episode is not scored."""

import pytest
from helpers import sample_genes

import evobot
from evobot.gym import WorldEnv
from evobot.sim.metrics import objects
from evobot.sim.program import NO_DATA, Component

WORLD = {
    "size": [200, 100],
    "starts": [[50, 50, 0]],
    "objects": [{"type": "circle", "radius": 3, "center": [150, 50]}],
    "episode": {"seconds": 20, "end_on": []},
}


def raise_in_third_step(scene, state, data):
    if state.episodes[0].step == 2:
        raise IndexError("index 7 is out of range")


def raise_in_lane(scene, state, data, lane):
    raise IndexError("index 7 is out of range")


def install_part(monkeypatch, **hooks):
    part = Component(NO_DATA, measures=("object_distance", "pushed"), **hooks)
    monkeypatch.setattr(objects, "build_component", lambda world, lanes: part)


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("hooks", [{"step": raise_in_third_step}, {"begin": raise_in_lane}, {"measure": raise_in_lane}])
def test_evaluate_propagates_compiled_exception(monkeypatch, hooks, threads):
    install_part(monkeypatch, **hooks)
    with pytest.raises(IndexError, match="index 7 is out of range"):
        evobot.evaluate(WORLD, sample_genes(WORLD, 64), threads=threads)


def test_environment_raises_until_reset(monkeypatch):
    install_part(monkeypatch, step=raise_in_third_step)
    environment = WorldEnv(WORLD)
    environment.reset()
    environment.step([1, 0])
    environment.step([1, 0])
    with pytest.raises(IndexError, match="index 7 is out of range"):
        environment.step([1, 0])
    with pytest.raises(RuntimeError, match="reset"):
        environment.step([1, 0])
    environment.reset()
    assert not environment.step([1, 0])[2]
