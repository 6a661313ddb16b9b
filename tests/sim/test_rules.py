"""Variables, sums, terminations, restarts, `when` and the formula language, compared with analytic values."""

# ruff: noqa: E501  (the table of faults has one to a line)

import math

import numpy as np
import pytest
from helpers import SHORT_RUN_OVERRIDES, build_commands, run_commands, sample_commands, sample_genes
from rule_helpers import AHEAD, BACK, DOCK, ROOM, STILL, create_sensor_world, get_final_measures, record_readings

import evobot
from evobot.controllers.model import Model
from evobot.evaluation.outcomes import format_summary
from evobot.sim.jit import numba_internals

DOOR = {"type": "line", "points": [[80, 0], [80, 100]], "name": "door"}


def test_battery_variable_drains_charges_and_terminates_episode():
    world = {
        "markings": [DOCK],
        "variables": {"battery": {"start": 1, "step": "where(in_dock, 1, battery - dt / 1.6)"}},
        "episode": {"end_when": "battery <= 0"},
    } | create_sensor_world({"type": "formula", "formula": "battery"})
    expected = [1 - step / 16 for step in range(8)] + [1] * 5 + [15 / 16]  # on the dock from x = 66 to 74
    assert record_readings(world, (AHEAD, 14))[:, 0] == pytest.approx(expected)
    assert get_final_measures(world, (AHEAD, 50))["seconds"] == pytest.approx(1.2 + 1.6)


def test_variables_update_in_declaration_order():
    variables = {"before": {"step": "count"}, "count": {"step": "count + 1"}, "later": {"step": "count"}}
    measures = get_final_measures({"variables": variables}, (STILL, 5))
    assert [measures[name] for name in variables] == [4, 5, 5]


def test_total_integrates_and_mean_averages_over_full_episode():
    world = {"fitness": {"formula": "total(abs(speed)) + mean(speed)"}, "episode": {"end_when": "seconds >= 1.5"}}
    measures = get_final_measures(world, (AHEAD, 10), (BACK, 30))
    assert (measures["total(abs(speed))"], measures["mean(speed)"]) == pytest.approx((30, 10 / 4))


def test_step_formula_reads_motion_commands_and_readings():
    values = {
        "speed": 10, "turn": -81, "heading": -24.3, "dt": 0.1, "seconds": 0.3, "command_forward": 0.5,
        "left_wheel": 10 + math.radians(81) * 8, "right_wheel": 10 - math.radians(81) * 8,
        "command_turn": -0.5, "reading('compass_cos')": math.cos(math.radians(16.2)),
        "min(reading('compass*'))": -math.sin(math.radians(16.2)), "-7 % 3": 2, "1 < 2 <= 2 and not 0": 1,
    }  # fmt: skip
    variables = {f"v{i}": {"step": text} for i, text in enumerate(values)}
    measures = get_final_measures({"variables": variables} | create_sensor_world({"type": "compass"}), ((0.5, -0.5), 3))
    assert [measures[name] for name in variables] == pytest.approx(list(values.values()))


def test_restart_preserves_variables_and_zeroes_velocity():
    world = {"variables": {"trips": {"step": "trips + (x > 55)"}}, "episode": {"restart_when": "x > 55"}}
    _, recording = run_commands(ROOM | world | {"robot": {"ramp_seconds": 0.2}}, build_commands((AHEAD, 9)))
    assert recording.poses[0, :, 0, 0] == pytest.approx([50, 51, 53, 55, 50, 51, 53, 55, 50, 51])
    assert get_final_measures(world, (AHEAD, 10))["trips"] == 3


def test_door_collides_and_is_sensed_only_while_active():
    world = {"walls": [DOOR | {"when": "seconds < 2"}], "episode": {"end_on": []}}
    world |= create_sensor_world({"type": "range", "angles": [0], "offset": 0, "range": 200})
    seen = record_readings(world, (AHEAD, 30))[:, 0] * 200
    assert (seen[0], seen[19], seen[20]) == pytest.approx((30, 8, 128), abs=0.05)
    measures = get_final_measures(world, (AHEAD, 30))
    assert measures["x"] == pytest.approx(92, abs=0.05)
    assert [measures[f"touched_{kind}"] for kind in ("door", "wall", "mover")] == [1, 1, 0]


def test_door_closes_only_after_robot_clears_it():
    world = {"walls": [DOOR | {"when": "seconds > 1.45"}], "episode": {"end_on": []}}
    assert get_final_measures(world, (AHEAD, 25))["touched"] == 0
    assert get_final_measures(world, (AHEAD, 25), (BACK, 25))["x"] == pytest.approx(88, abs=0.05)


@pytest.mark.parametrize(
    ("key", "entity", "sensor", "measure"),
    [
        ("food", {"center": [70, 50]}, "smell", "eaten"),
        ("food", {"center": [70, 50]}, "food", "eaten"),
        ("lights", {"center": [70, 50]}, "light", "light"),
        ("markings", {"type": "line", "points": [[40, 50], [90, 50]]}, "floor", "followed"),
        ("markings", {"type": "box", "center": [60, 50], "size": [40, 40]}, "floor", "on_marking"),
        ("objects", {"type": "circle", "center": [70, 50], "radius": 5}, "object", "pushed"),
        ("movers", {"type": "circle", "radius": 5, "path": [[70, 50], [71, 50]], "phase": 0}, "bumper", "touched"),
        ("goal", {"center": [70, 50]}, "goal", "reached"),
    ],
)
def test_inactive_entity_is_not_sensed_or_contacted(key, entity, sensor, measure):
    for when in (0, 1):
        world = {key: entity | {"when": when} if key == "goal" else [entity | {"when": when}]} | create_sensor_world(
            {"type": sensor}
        )
        assert (get_final_measures(world, (AHEAD, 12))[measure] > 0, record_readings(world, (AHEAD, 12)).any()) == (
            when,
            when,
        )


def test_sampled_variable_selects_cue_per_episode():
    variables = {"side": {"start": {"one_of": [-1, 0, 1]}}, "level": {"start": {"between": [2, 4]}}}
    world = ROOM | {"variables": variables, "lights": [{"center": [60, 50], "when": "side == 1"}]}
    simulation, recording = run_commands(world | create_sensor_world({"type": "light"}), np.zeros((600, 1, 2)))
    side, level = simulation.measures["side"], simulation.measures["level"]
    assert (recording.readings.any(axis=(1, 2)) == (side == 1)).all()
    assert np.bincount((side + 1).astype(int)) == pytest.approx([200] * 3, abs=40)
    assert (level.min(), level.mean(), level.max(), np.corrcoef(side, level)[0, 1]) == pytest.approx(
        (2, 3, 4, 0), abs=0.1
    )


def sample_formula(rng, depth):
    """Return a random expression, in formula syntax and in NumPy syntax."""
    if not depth:
        leaf = rng.choice(["x", "y", "speed", "seconds", "v", "0", "0.5", "2", "-3", "command_turn", "reading(0)"])
        return leaf, "r0" if leaf == "reading(0)" else f"f({leaf})"
    actual, reference = FORMS[rng.integers(len(FORMS))]
    parts = [sample_formula(rng, rng.integers(depth)) for _ in range(3)]
    return tuple(form.format(*(f"({part[i]})" for part in parts)) for i, form in enumerate((actual, reference)))


FORMS = [
    *((f"{{}} {op} {{}}",) * 2 for op in ("+", "-", "*", "/")),
    *((f"{{}} {op} {{}}", f"f({{}} {op} {{}})") for op in ("<", "<=", ">", ">=", "==", "!=")),
    *((f"{name}({{}})", f"np.{name}({{}})") for name in ("abs", "sqrt", "exp", "log", "floor")),
    *((f"{name}({{}})", f"np.{name}(np.radians({{}}))") for name in ("sin", "cos")),
    ("{} ** {}", "np.power({}, {})"),
    ("-{}", "-{}"),
    ("min({}, {})", "np.minimum({}, {})"),
    ("max({}, {}, {})", "np.maximum(np.maximum({}, {}), {})"),
    ("clip({}, {}, {})", "np.clip({}, {}, {})"),
    ("where({}, {}, {})", "np.where({}, {}, {})"),
    ("{} and {}", "f((abs({}) > 0) & (abs({}) > 0))"),
    ("not {}", "f(~(abs({}) > 0))"),
]


@pytest.mark.parametrize("seed", range(6))
def test_random_formulas_match_numpy_on_recording(seed):
    rng = np.random.default_rng(seed)
    actual, reference = zip(*(sample_formula(rng, 4) for _ in range(60)), strict=True)
    sensors = [{"type": "range", "count": 1}, *({"type": "formula", "formula": text} for text in actual)]
    world = (
        ROOM | create_sensor_world(*sensors) | {"variables": {"v": {"step": "v + x * dt"}}, "episode": {"end_on": []}}
    )
    commands = sample_commands(rng, 3, 30).astype("f4")
    _, recording = run_commands(world, commands)
    (x, y, heading), steps = (
        np.moveaxis(recording.poses[:, 1:-1, 0], -1, 0),
        np.diff(recording.poses[:, :-1, 0], axis=1),
    )
    speed = (steps[..., 0] * np.cos(np.radians(heading)) + steps[..., 1] * np.sin(np.radians(heading))) / 0.1
    names = {"np": np, "f": lambda a: np.asarray(a, float) + 0 * x, "x": x, "y": y, "speed": speed}
    names |= {"seconds": np.arange(1, 30) / 10, "v": np.cumsum(x * 0.1, axis=1), "command_turn": commands[:, :-1, 1]}
    names["r0"] = recording.readings[:, :-1, 0].astype(float)
    for column, source in enumerate(reference):
        with np.errstate(all="ignore"):
            expected = np.clip(np.nan_to_num(eval(source, names)), -1e6, 1e6)
        assert np.allclose(recording.readings[:, 1:, 1 + column], expected, 1e-5, 1e-6), actual[column]


@pytest.mark.parametrize("step", ["sqrt(55 - x)", "1 / (x < 55)"])
def test_non_finite_variable_terminates_and_invalidates_episode(step):
    overrides = {"controller": {"hidden": [], "output": "linear"}, "fitness": {"formula": "x", "success": "1"}}
    world = evobot.load_world(
        ROOM | create_sensor_world({"type": "speed"}) | overrides | {"variables": {"v": {"step": step}}}
    )
    straight, idle = np.eye(6)[4], np.zeros(6)
    for fitness in (None, lambda measures: measures["x"]):
        result = evobot.evaluate(world, [straight, idle], fitness=fitness)
        assert np.isnan(result.fitness).tolist() == [True, False] and result.measures["seconds"][0] == 0.3
    assert "from 0 of" in (words := format_summary(evobot.assess(Model.from_genes(world, straight)))) and "NaN" in words


@pytest.mark.parametrize("name", ["homing", "t-maze", "tidy", "race"])
def test_rule_results_are_independent_of_threads_and_order(name):
    genes = sample_genes(name, 20, scale=0.5)
    one, two = (evobot.evaluate(name, g, threads=n, starts=6, seconds=12) for g, n in ((genes, 1), (genes[::-1], 3)))
    assert all((one.measures[key] == two.measures[key][::-1]).all() for key in one.measures)


def test_run_with_rules_resumes_exactly():
    overrides = SHORT_RUN_OVERRIDES | {"evolution.generations": 12, "episode.seconds": 5}
    complete = evobot.evolve("t-maze", changes=overrides)
    evobot.evolve("t-maze", changes=overrides, out="run", callback=lambda run: run.generation == 4)
    assert evobot.evolve("t-maze", changes=overrides, out="run", resume=True).history == complete.history


def test_changing_rules_does_not_recompile(monkeypatch):
    def run(count, text):
        variables = {f"v{i}": {"step": text} for i in range(count)}
        world = ROOM | {
            "variables": variables,
            "markings": [DOCK | {"name": f"m{count}"}],
            "controller": {"hidden": []},
        }
        world |= create_sensor_world({"type": "formula", "formula": text}) | {"fitness": {"formula": f"total({text})"}}
        evobot.evaluate(world, sample_genes(world, 2), seconds=1)

    run(1, "x")
    compiled = []
    monkeypatch.setattr(numba_internals._DiskCache, "load_overload", lambda *arguments: compiled.append(arguments))
    run(5, "exp(-distance_m5) * touched")
    assert not compiled


def test_gymnasium_rewards_sum_to_total():
    from evobot.gym import WorldEnv

    env = WorldEnv(ROOM | {"fitness": {"formula": "total(speed)"}, "episode": {"end_when": "x > 55"}})
    env.reset(seed=0)
    _, rewards, ended, _, infos = zip(*(env.step(np.array([1.0, 0])) for _ in range(3)), strict=True)
    assert (rewards, ended, infos[-1]["total(speed)"]) == (pytest.approx((2, 2, 2)), (False, False, True), 6)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"variables": {"battery": {"step": "batery"}}}, "variables.battery.step: unknown measure 'batery'; did you mean 'battery'"),
        ({"variables": {"speed": {}}}, "variables.speed: is already a measure; choose another"),
        ({"variables": {"in_dock": {}}, "markings": [DOCK]}, "variables.in_dock: is already a measure of the entities named 'dock'"),
        ({"variables": {"my battery": {}}}, "variables.my battery: 'my battery' is not a valid identifier"),
        ({"variables": {f"v{i}": {} for i in range(65)}}, "variables: has 65 entries; the limit is 64"),
        ({"variables": {"v": {"start": {"between": [2, 1]}}}}, "variables.v.start: 'between' must be .* in descending order"),
        ({"variables": {"v": {"step": "total(x)"}}}, r"variables.v.step: total\(\) is only valid in an arena's fitness"),
        ({"variables": {"v": {"step": "x" + "+x" * 500}}}, "variables.v.step: .*1000 characters"),
        ({"variables": {"v": {"step": "().__class__"}}}, "variables.v.step: .* may contain only"),
        ({"variables": {"v": {"step": "reading('rnage+0')"}}}, r"no input 'rnage\+0'; did you mean 'range\+0'"),
        ({"episode": {"end_when": "eaten"}}, "episode.end_when: the measure 'eaten' needs an arena with 'food'"),
        ({"episode": {"end_when": "x = 3"}}, "episode.end_when: cannot parse .* write =="),
        ({"fitness": {"formula": "speed"}}, r"fitness.formula: 'speed' is a per-step value; .* total\(\) or mean"),
        ({"fitness": {"formula": "eaten_dock"}, "markings": [DOCK]}, "the name of food, and 'dock' names a marking"),
        ({"markings": [DOCK | {"name": "food"}]}, r"markings\[0\].name: 'food' is reserved for an entity kind"),
        ({"markings": [DOCK | {"when": "in_dok"}]}, r"markings\[0\].when: unknown measure 'in_dok'; did you mean 'in_dock'"),
        (create_sensor_world({"type": "range", "of": "object"}), r"sensors\[0\].of: the world has no entity of the name or kind 'object'"),
        (create_sensor_world({"type": "smell", "of": "dock"}) | {"markings": [DOCK]}, "'dock' is a marking, which a 'smell' sensor"),
        ({"walls": [DOOR], "goal": {"route": [[30, 50], [150, 50]]}}, r"goal.route\[1\]: cannot be reached .* widen a passage"),
        ({"goal": {"route": [[30, 50]], "center": [60, 60]}}, "goal: set either 'center' or 'route'"),
        ({"goal": {"loop": True}}, "goal.loop: needs a 'route'"),
        ({"robot": {"wheelbase": 9}}, 'robot: .* add "command": "steer"'),
        ({"robot": {"gripper": True}}, "robot.gripper: the world has no objects"),
    ],
)  # fmt: skip
def test_invalid_rule_error_includes_path_cause_and_hint(overrides, message):
    with pytest.raises(evobot.InputError, match=message):
        evobot.load_world(ROOM | overrides)
