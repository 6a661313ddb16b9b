"""Inspection of scored episodes: replays, tables, scripted controllers and the report."""

import base64
import csv
import json
import re
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
import pygame
import pytest
import torch
from helpers import SHORT_RUN_OVERRIDES, build_commands, run_commands, sample_genes, sample_world
from scipy import stats

import evobot
from evobot import InputError
from evobot.controllers.model import Model, open_model
from evobot.visualization.plots.paths import render_assessment
from evobot.visualization.rendering.arena import ArenaPainter
from evobot.visualization.rendering.canvas import ORANGE, Camera
from evobot.visualization.rendering.network import draw_network
from evobot.visualization.rendering.replay import create_replay_view
from evobot.visualization.rendering.vector import VectorCanvas
from evobot.visualization.viewer.viewer import Viewer

ROOM = {"size": [200, 150], "goal": {}, "layout": {"type": "room"}, "episode": {"seconds": 10}}
RULE = """
def seek(readings):
    return readings["goal_ahead"], 2 * readings["goal_left"]
"""


def steer_to_goal(readings):
    return readings["goal_ahead"], 2 * readings["goal_left"]


class Leaky(torch.nn.Module):
    state_size = 5

    def __init__(self, inputs):
        super().__init__()
        self.read, self.act = torch.nn.Linear(inputs, 5), torch.nn.Linear(5, 2)

    def forward(self, readings, state):
        state = 0.5 * state + self.read(readings).tanh()
        return 3 * self.act(state), state


def create_model(name):
    if name in ("function", "module"):
        world = evobot.load_world(ROOM | {"robot": {"count": 2, "noise": 0.1}})
        torch.manual_seed(0)
        return open_model(steer_to_goal if name == "function" else Leaky(len(world.inputs)), world=world)
    if name == "random":
        world = evobot.load_world(sample_world(2))
        return Model.from_genes(world, sample_genes(world, 1, scale=3)[0])
    return open_model(name)


@pytest.mark.parametrize(
    "name",
    ["sonar-car", "traffic", "crossing", "chase", "tidy", "arena", "dino-chrome", "random", "function", "module"],
)
def test_replay_matches_scored_episode(name):
    model = create_model(name)
    scored = evobot.assess(model, episodes=270, seconds=6, seed=3)
    for number in (scored.worst[0], 0, 101, 269):
        result, live = scored.replay(number), create_replay_view(scored, model, number)
        while live.is_running:
            live.step()
        for measure, values in scored.values.items():
            assert values[number] == result.measures[measure].item() == live[measure], measure
        assert result.scores.item() == scored.scores[number]


def test_worst_episodes_sort_first_and_image_includes_successes():
    scored = evobot.assess(steer_to_goal, ROOM, episodes=60)
    failed = (~scored.succeeded).sum()
    assert 3 < failed < 57 and not scored.succeeded[scored.worst[:failed]].any()
    assert (np.diff(scored.scores[scored.worst[:failed]]) >= 0).all()
    texts = [shape.text for shape in render_assessment(scored, 900, canvas_class=VectorCanvas).shapes if shape.text]
    labels = dict(re.findall(r"#(\d+) ([a-z ]+),", " ".join(texts)))
    assert len(labels) == 6 and {"succeeded", "touched a wall"} <= {*labels.values()} and "start" in texts
    assert all((outcome == "succeeded") == scored.succeeded[int(number)] for number, outcome in labels.items())
    with pytest.raises(InputError, match="episode: should be an integer from 0 to 59"):
        scored.replay(60)


def test_viewer_and_video_replay_worst_episode(cli, monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    Path("rule.py").write_text(RULE)
    Path("room.json").write_text(json.dumps(ROOM))
    displayed, same = [], ["rule.py:seek", "--world", "room.json", "--episodes", 40]

    def run(viewer):
        for key in (pygame.K_r, pygame.K_n, pygame.K_e):
            viewer.handle_event(pygame.Event(pygame.KEYDOWN, key=key, mod=0))
            viewer.run_frame()
            displayed.append(int(re.search(r"#(\d+)", viewer.live.title)[1]))

    monkeypatch.setattr(Viewer, "run_event_loop", run)
    worst = json.loads(cli("eval", *same, "--json")[1])["worst"]
    assert cli("watch", *same, "--worst")[0] == 0 and displayed == [worst[0], worst[1], worst[1]]
    assert "evobot watch rule.py:seek --world room.json --episodes 40 --worst" in cli("eval", *same)[1]
    for out, how in (("a.gif", ["--worst"]), ("b.gif", ["--episode", worst[0]]), ("c.svg", ["--worst"]), ("d.pdf", [])):
        cli("render", "room.json", out, "--model", "rule.py:seek", "--width", 300, *how, *same[3:] * bool(how))
    assert Path("a.gif").read_bytes() == Path("b.gif").read_bytes() and Path("d.pdf").read_bytes()[:4] == b"%PDF"
    assert f"#{worst[0]} touched" in Path("c.svg").read_text("utf-8")
    replay = ["render", "push", "e.png", "--model", "push", "--worst", "--episodes", 2]
    assert "warning" not in cli(*replay)[2] and "own world: size" in cli(*replay, "--set", "size=[210,200]")[2]
    assert "did you mean 'seek'" in cli("eval", "rule.py:seak", *same[1:])[2]
    Path("rule.py").write_text(RULE.replace("2 *", "1 / 0 *"))
    status, _, stderr = cli("eval", *same)
    assert status == 1 and stderr.count("File ") == 1 and "line 3, in seek" in stderr and "ZeroDivisionError" in stderr
    assert "has no associated world" in cli("eval", "rule.py:seek")[2]


def test_episode_and_step_tables_match_results(cli):
    assert cli("eval", "push", "--episodes", 12, "--csv", "a.csv", "--steps", "b.csv")[0] == 0
    scored = evobot.assess("push", episodes=12)
    episodes, steps = (pd.read_csv(name) for name in ("a.csv", "b.csv"))
    assert all(episodes[name].to_numpy() == pytest.approx(values, rel=1e-12) for name, values in scored.values.items())
    last = steps.groupby("episode").last()
    assert last[["x", "y", "seconds"]].to_numpy() == pytest.approx(episodes[["x", "y", "seconds"]].to_numpy())
    assert steps["command_turn"].isna().sum() == 12 and len(scored.replay(3).to_frame()) == last["step"][3] + 1
    assert cli("eval", "push", "--episodes", 12, "--csv", "a.csv")[0] == 0
    assert "--force" in cli("eval", "push", "--episodes", 13, "--csv", "a.csv")[2]
    frame = evobot.assess("chase", episodes=2, seconds=1).replay(1).to_frame(every_robot=True)
    assert frame["team"].tolist() == ["predator", "prey"] * 11


def test_function_controller_has_per_robot_memory():
    def count_to_five(readings, memory):
        memory["steps"] = memory.get("steps", 0) + 1
        return float(memory["steps"] <= 5), 0 * readings[:3].min() * readings.copy()["speed"]

    world = {"size": [200, 100], "starts": [[50, 30, 0], [50, 60, 0]], "episode": {"seconds": 2, "end_on": []}}
    expected = run_commands(world, build_commands(((1, 0), 5), ((0, 0), 15)))[0].measures["x"].item()
    assert evobot.evaluate(world, count_to_five).measures["x"].tolist() == [[expected, expected]] and expected > 50
    assert evobot.assess(lambda readings: "duck", "dino", episodes=4).outcomes.tolist() == ["hit an obstacle"] * 4


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda readings: None, r"must return 2 numbers \(forward, turn\), not None"),
        (lambda readings: (1, np.nan), "must return 2 numbers"),
        (lambda left, right: (0, 0), r"must have the signature \(readings\)"),
        (lambda readings: (readings["goal_lft"], 0), "no such input. Valid inputs: range-180, .*goal_left"),
    ],
)
def test_invalid_function_controller_raises_error(function, message):
    with pytest.raises(InputError, match=message):
        evobot.assess(function, ROOM, episodes=1)


@pytest.mark.filterwarnings("ignore::evobot.validation.emit.WorldWarning")
def test_nondeterministic_replay_and_algorithm_change_emit_warnings():
    rng = np.random.default_rng(0)
    with pytest.warns(UserWarning, match="replay differs"):
        evobot.assess(lambda readings: (1, rng.random()), ROOM, episodes=2).replay(0)
    with pytest.warns(UserWarning, match="selects controller dense and algorithm ga, instead of rays and es"):
        evobot.sweep(ROOM, seeds=1, vary={"controller.hidden": [[2]]}, changes=SHORT_RUN_OVERRIDES)


def test_outcome_lists_every_unmet_clause():
    world = ROOM | {"fitness": {"success": "x < 100 and y < 75"}}
    scored = evobot.assess(lambda readings: (0, 0), world, episodes=40, seconds=0.1)
    for x, y, outcome in zip(scored.values["x"], scored.values["y"], scored.outcomes, strict=True):
        assert ("x < 100" in outcome, "y < 75" in outcome) == (x >= 100, y >= 75)


def test_sweep_statistics_match_scipy():
    result = evobot.sweep(
        "notebook", seeds=7, vary={"evolution.population": [4, 10, 60]}, changes={"name": "=1+1"}, out="lab"
    )
    runs, tests = (pd.read_csv(f"lab/{name}.csv") for name in ("runs", "comparisons"))
    tests = tests[tests["measure"] == "fitness"]
    for test in tests.itertuples():
        a, b = (
            runs["fitness"][runs["evolution.population"] == int(text.split()[1])] for text in (test.first, test.second)
        )
        assert test.p == pytest.approx(stats.mannwhitneyu(a, b).pvalue)
        assert test.a12 == pytest.approx(np.mean([(x > y) + (x == y) / 2 for x in a for y in b]))
    assert sorted(tests["p_holm"]) == pytest.approx(
        np.minimum(np.maximum.accumulate(np.sort(tests["p"]) * [3, 2, 1]), 1)
    )
    assert {*tests["world"]} == {"'=1+1"} and {*result.to_frame("comparisons")["world"]} == {"=1+1"}


@pytest.mark.filterwarnings("ignore::evobot.validation.emit.WorldWarning")
def test_report_contains_scored_episodes_and_escapes_text(cli):
    name = "</script><img src=x onerror=alert(1)> $x$ \\"
    Path("room.json").write_text(json.dumps(ROOM | {"name": name, "description": "<b>$title</b>"}))
    evobot.evolve("room.json", changes=SHORT_RUN_OVERRIDES | {"evolution.validation": 30}, out="run")
    assert cli("report", "run", "a.html")[0] == cli("eval", "run", "--csv", "a.csv")[0] == 0
    page = Path("a.html").read_text("utf-8")
    assert "<img src=x" not in page and "&lt;b&gt;$title" in page and "://" not in page and "no curves" not in page
    episodes = list(csv.DictReader(Path("a.csv").read_text("utf-8").splitlines()))
    recordings = re.findall(r'data-recording="([^"]+)">#(\d+) ([^<]+)', page)
    assert len(recordings) == 8
    for data, number, outcome in recordings:
        frames, row = json.loads(zlib.decompress(base64.b64decode(data)))["frames"], episodes[int(number)]
        assert (outcome, frames[-1][0]) == (row["outcome"], pytest.approx(float(row["seconds"])))


@pytest.mark.parametrize(("height", "caption"), [(900, "64 inputs"), (300, "64 inputs, 22 named"), (90, "30 of 64")])
def test_network_diagram_labels_omitted_units(height, caption):
    world = evobot.load_world("arena", {"robot.sensors": [{"type": "range", "count": 64}]})
    canvas = VectorCanvas(340, height)
    draw_network(canvas, canvas.rect, world, Model.from_genes(world, sample_genes(world, 1)[0]).weights)
    assert any(shape.text.startswith(caption) for shape in canvas.shapes)


def test_noisy_ray_without_hit_renders_no_hit_marker():
    world = evobot.load_world({"size": [900, 900], "robot": {"sensors": [{"type": "range", "noise": 0.05}]}})
    for x, has_hits in ((450, False), (20, True)):
        canvas, pose = VectorCanvas(99, 99), np.array([x, 450, 0.0])
        ArenaPainter(canvas, Camera(1, 0, 0), world).draw_sensors(
            pose, pose, evobot.sense(world, pose)[0], is_under_robot=True
        )
        assert any(shape[:2] == ("oval", ORANGE) for shape in canvas.shapes) == has_hits
