"""World files: defaults, encoding and syntax variants, and validation errors."""

import copy
import json
from pathlib import Path

import jsonschema
import numpy as np
import pytest
from helpers import ROOT, WORLDS, sample_world

import evobot
from evobot import InputError
from evobot.config.json_text import format_json
from evobot.config.schema import format_schema
from evobot.expressions.formula import Formula, Scope
from evobot.issues import format_key_path
from evobot.validation.lints import find_warnings

SIZE = {"size": [200, 150]}
TEXT = """{
  "name": "Salle é 部屋",
  "size": [200, 150],
  "walls": [{"type": "box", "center": [100, 75], "size": [30, 10], "color": "teal"}],
  "robot": {"sensors": [{"type": "range", "count": 12}]},
  "fitness": {"formula": "displacement", "combine": "min"}
}
"""


def load_text(content, name="world.json"):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return evobot.load_world(name)


def test_size_is_only_required_key():
    world = evobot.load_world(SIZE)
    assert (world.controller.type, world.evolution.algorithm, world.is_random) == ("rays", "es", True)
    assert world.fitness.formula.startswith("coverage * (1 - touched)")


def test_dense_or_ga_keys_select_their_type():
    dense, ga = (evobot.load_world(SIZE, change) for change in ({"controller.bias": True}, {"evolution.elites": 0.1}))
    assert (dense.gene_count, dense.evolution.algorithm) == (16 * 4 + 4 + 4 * 2 + 2, "ga")
    assert (ga.controller.type, ga.evolution.algorithm) == ("rays", "ga")


@pytest.mark.parametrize(
    ("entities", "sensor", "measure"),
    [
        ({"goal": {}}, "goal_left", "reached"),
        ({"food": [{}]}, "food_left", "eaten"),
        ({"lights": [{}]}, "light+90", "light"),
        ({"markings": [{"type": "line", "points": [[0, 0], [99, 99]]}]}, "floor+0", "followed"),
        ({"goal": {"for": "object"}, "objects": [{"type": "circle", "radius": 5}]}, "push_error", "object_distance"),
    ],
)
def test_default_sensors_and_fitness_depend_on_entities(entities, sensor, measure):
    world = evobot.load_world(SIZE | entities)
    assert sensor in [entry.name for entry in world.inputs] and measure in world.fitness.formula


@pytest.mark.parametrize("source", [*WORLDS, sample_world(2), SIZE | {"layout": {"type": "maze"}}])
def test_resolved_world_round_trips(source):
    data = evobot.load_world(source).to_dict()
    assert load_text(format_json(data)).to_dict() == data
    jsonschema.validate(data, json.loads(format_schema()))
    assert not isinstance(source, str) or find_warnings(evobot.load_world(source)) == []


def test_schema_is_current_and_rejects_invalid_worlds():
    assert (ROOT / "evobot/config/schema.json").read_text("utf-8") == format_schema(), "run `make docs`"
    validator = jsonschema.Draft202012Validator(json.loads(format_schema()))
    assert all(validator.is_valid(json.loads((ROOT / f"worlds/{name}.json").read_text("utf-8"))) for name in WORLDS)
    invalid_world = [
        {},
        SIZE | {"wals": []},
        {"kind": "runner", "size": [1, 1]},
        SIZE | {"evolution": {"population": 1}},
        {"size": [0, 5]},
    ]
    assert not any(map(validator.is_valid, invalid_world))


def list_key_paths(data, path=()):
    for key, value in data.items() if isinstance(data, dict) else enumerate(data) if isinstance(data, list) else ():
        if isinstance(key, str):
            yield path, key
        yield from list_key_paths(value, (*path, key))


@pytest.mark.parametrize("source", [sample_world(2), "dino-rays", "explore", "remember"])
def test_misspelled_key_error_includes_path_and_suggestion(source):
    data = evobot.load_world(source).to_dict()
    for path, key in list_key_paths(data):
        parent = corrupted = copy.deepcopy(data)
        for part in path:
            parent = parent[part]
        parent[key + key[-1]] = parent.pop(key)
        with pytest.raises(InputError) as captured:
            evobot.load_world(corrupted)
        assert format_key_path(path) in str(captured.value) and f"did you mean {key!r}?" in str(captured.value)


@pytest.mark.parametrize(
    "content",
    [
        TEXT.encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        TEXT.encode("utf-16-be"),
        TEXT.replace("\n", "\r\n"),
        TEXT.replace("\n", "\r"),
        TEXT.replace("12", "12.0"),
        TEXT.replace("200", "2e2"),
        TEXT.replace('"size"', '"Size"').replace('"box"', '"BOX"'),
        TEXT.replace("teal", "Teal").replace('"min"', '" Min"'),
    ],
)
def test_file_encoding_variants_load_identically(content):
    assert load_text(content, "мир 世界.json") == load_text(TEXT)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (TEXT.replace('  "size"', '  // big\n  "size"', 1), "line 3, column 3: JSON has no comments"),
        (
            TEXT.replace("\n", "\r").replace('  "size"', '  # big\r  "size"', 1),
            "line 3, column 3: JSON has no comments",
        ),
        (TEXT.replace("12}", "12,}"), "line 5, .*no comma after the last"),
        (f"```json\n{TEXT}```", "line 1, .*code fence"),
        (TEXT.replace('"count": 12', '"count": 12, "Count": 8'), r"robot.sensors\[0\].count: duplicate key"),
        (TEXT.replace('"name"', "\u201cname\u201d"), "line 2, .*straight double quotes"),
        (TEXT[:-4], "ends before its brackets are closed"),
        (TEXT.replace(" 部屋", "").encode("cp1252"), "not UTF-8"),
        ("", "empty"),
        ("[1, 2]", "must be a JSON object"),
        ("[" * 100_000, "nested"),
        (" " * 20_000_001, "larger than the limit"),
        (TEXT.replace("{", '{"format": 4, "new": 1,', 1), "format: is 4, .*upgrade evobot"),
        (TEXT.replace("200", "NaN"), r"size\[0\]: should be a finite number, not NaN"),
        (
            TEXT.replace("200", "-5").replace("12", "12.5"),
            r"(?s)2 errors.*size\[0\].*not -5.*count: should be an integer",
        ),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_malformed_file_error_includes_location_and_cause(content, message):
    with pytest.raises(InputError, match=f"{message}"):
        load_text(content)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            {"starts": [[50, 50, 0]], "walls": [{"type": "box", "center": [50, 50], "size": [60, 60]}]},
            r"starts\[0\].*in the wall walls\[0\]",
        ),
        ({"starts": [[3, 50, 0]]}, r"starts\[0\].*not inside the world"),
        ({"starts": [[50, 50]]}, r"starts\[0\]\[2\]: is missing"),
        ({"size": [2, 1.5]}, "size: .*centimetres"),
        ({"size": [True, 100]}, r"size\[0\]: should be a number, not true"),
        ({"objects": [{"type": "box", "size": [5, 5], "mass": 0}]}, r"objects\[0\].mass"),
        ({"objects": [{"type": "box", "size": [5, 0.1]}]}, r"objects\[0\]: is only 0.1 cm thick"),
        (
            {"objects": [{"type": "circle", "radius": 5, "center": [50, 50]}] * 2},
            r"objects\[0\].*overlaps objects\[1\]",
        ),
        ({"robot": {"mass": float("nan")}}, "robot.mass"),
        ({"robot": {"model": "epuck"}}, "did you mean 'e-puck'"),
        (
            {"walls": [{"type": "polygon", "points": [[0, 0], [9, 9], [9, 0], [0, 9]]}]},
            r"walls\[0\].points: the outline crosses itself",
        ),
        ({"walls": [{"type": "line", "points": [[5, 5], [5, 5]]}]}, "at least 2 distinct points"),
        (
            {"fitness": {"formula": "displacment"}},
            "fitness.formula: unknown measure 'displacment'; did you mean 'displacement'",
        ),
        ({"fitness": {"formula": "eaten"}}, "needs an arena with 'food'"),
        ({"controller": {"input_scale": [1, 2]}}, "has 2 values for 16 inputs"),
        ({"controller": {"hidden": [4000, 4000]}}, "the gene count is .*the limit is"),
        ({"robot": {"sensors": [{"type": "range", "count": 2000}] * 2}}, "the input count is 4,000"),
        (
            {"evolution": {"population": 1_000_000}, "controller": {"type": "dense"}, "starts": {"random": 1000}},
            "population x episodes",
        ),
        ({"episode": {"seconds": 1e9}}, "episode.seconds"),
        ({"food": [{"count": 200}] * 2}, "food: has 400 entities; the limit is 200"),
    ],
)
def test_invalid_value_raises_error(change, message):
    with pytest.raises(InputError, match=message):
        evobot.load_world(SIZE | change)


def test_missing_file_raises_error():
    with pytest.raises(InputError, match="no file or bundled world 'arenna'; did you mean 'arena'"):
        evobot.load_world("arenna")


def test_overrides_apply_before_defaults():
    source = SIZE | {"walls": [{"type": "circle", "center": [9, 9], "radius": 1}]}
    world = evobot.load_world(source, {"goal.radius": 7, "walls[0].radius": np.int64(4)})
    assert (world.goal.radius, world.walls[0].radius, len(world.inputs), source["walls"][0]["radius"]) == (7, 4, 22, 1)


@pytest.mark.parametrize("generations", [0, 3, 8, 39, 200])
def test_episode_growth_completes_in_first_quarter(generations):
    overrides = {"evolution.algorithm": "ga", "evolution.generations": generations, "episode.seconds": 10}
    world = evobot.load_world(SIZE, overrides)
    assert world.count_training_steps(generations // 4) == 100 and world.count_training_steps(0) == (
        1 if generations > 3 else 100
    )


def test_incomplete_episode_growth_emits_warning():
    assert (
        "grow only to 2 s of 10"
        in find_warnings(
            evobot.load_world(SIZE, {"episode": {"growth": 0.01, "seconds": 10}, "evolution.generations": 200})
        )[0].message
    )


def test_formulas_evaluate_arithmetic():
    values = {"a": np.array([1.0, 4.0]), "b": np.array([0.0, 2.0])}
    for text, expected in {
        "-a ** 2 + B / 4": [-1, -15.5],
        "(a > 2) - (b == 0)": [-1, 1],
        "min(a, 3, b + 1) * max(a, 2)": [2, 12],
        "7": [7, 7],
        "where(b, sqrt(a), clip(a, 5, 9))": [5, 2],
        "a / b": [np.inf, 2],
        "9 ** 9 ** 9": [np.inf] * 2,
        "2 ** -1 + log(exp(abs(-b)))": [0.5, 2.5],
    }.items():
        assert Formula(text, Scope(list(values)), ("here",))(values).tolist() == pytest.approx(expected)


@pytest.mark.parametrize(
    "text",
    [
        "__import__('os')",
        "a.real",
        "a[0]",
        "(lambda: 1)()",
        "[a]",
        "'a' * 9",
        "a if a else 1",
        "(a := 1)",
        "abs(a, out=a)",
        "abs(a, a)",
        "min(*a)",
        "a if a else a",
        "a ^ 2",
        "a is a",
        "abs",
        "",
        "a; a",
        "1j",
        "f'{a}'",
        "-" * 900 + "a",
        "9" * 400,
        "a\0",
        "a # + 1",
    ],
)
def test_formula_rejects_non_arithmetic_syntax(text):
    with pytest.raises(InputError, match=r"^here: "):
        Formula(text, Scope(["a"]), ("here",))


PEN = {"type": "line", "points": [[10, 10], [50, 10], [50, 50], [10, 50], [10, 10]]}


@pytest.mark.parametrize(
    ("extra_arguments", "warning"),
    [
        ({"objects": [{"type": "circle", "radius": 5, "mass": 1.1}]}, "objects[0]: pushing 1.1 kg requires 4.32 N"),
        ({"objects": [{"type": "circle", "radius": 5, "mass": 1}]}, None),
        ({"walls": [{"type": "circle", "radius": 5, "center": [500, 50]}]}, "walls[0]: is outside the world"),
        ({"walls": [{"type": "circle", "radius": 5, "center": [-4, 50]}]}, None),
        ({"markings": [{"type": "line", "points": [[0, -9], [50, -9]]}]}, "markings[0]: is outside the world"),
        (
            {"walls": [PEN], "food": [{"center": [30, 30]}], "starts": [[80, 80, 0]]},
            "food[0]: is unreachable from the robot",
        ),
        ({"walls": [PEN], "food": [{"center": [30, 30], "radius": 30}], "starts": [[80, 80, 0]]}, None),
        ({"robot": {"max_speed": 0.2}}, "robot.max_speed: 0.2 is very slow"),
        ({"robot": {"max_turn": 3.14}}, "robot.max_turn: 3.14 is very slow"),
    ],
)
def test_implausible_value_emits_warning(extra_arguments, warning):
    found = find_warnings(evobot.load_world({"size": [200, 150]} | extra_arguments))
    assert [str(issue)[: len(warning or "")] for issue in found] == [warning] * bool(warning)


@pytest.mark.parametrize(
    ("key", "hint"),
    [
        ("generations", "did you mean 'evolution.generations'"),
        ("sensors", "did you mean 'robot.sensors'"),
        ("height", "did you mean 'size'"),
        ("dino", 'it needs "kind": "runner"'),
    ],
)
def test_misplaced_key_error_suggests_section(key, hint):
    with pytest.raises(InputError, match=f"{key}: unknown key here; {hint}"):
        evobot.load_world({"size": [200, 150], key: 1})


@pytest.mark.parametrize(
    "text",
    ["a / b", "min(a, b) - max(a, -b)", "where(a, b, -2) * (a <= b)", "a % b + abs(a) ** b", "(a == b) + log(a) / -0"],
)
def test_scalar_formula_matches_numpy_on_special_values(text):
    formula, unusual = Formula(text, Scope(("a", "b")), ""), [0.0, -0.0, 1.5, -2.0, 1e308, np.inf, -np.inf, np.nan]
    pairs = [(a, b) for a in unusual for b in unusual]
    expected = formula(dict(zip("ab", np.array(pairs).T, strict=True)))
    np.testing.assert_allclose(list(map(formula.compile_scalar_function(("a", "b")), pairs)), expected, rtol=1e-14)
