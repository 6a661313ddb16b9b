"""Generates format.md, measures.md and api.md in docs/ from the source. --pictures also renders the gallery."""

# ruff: noqa: E501  (a row of a Markdown table is one line)

import io
import json
import re
import runpy
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

from PIL import Image

import evobot
from evobot.config import limits, measures
from evobot.config.schema import build_world_schema
from evobot.io.paths import list_bundled_files

DOCS = Path(__file__).parent
GENERATED_NOTICE = "<!-- `make docs` writes this page. -->\n"
NAMED_MEASURES_TEXT = """
Each [variable](rules.md) is also a measure. In addition, giving an entity a `name` defines the measures below that apply to
its kind. Several entities may share one name.

| Measure | Meaning | NAME is the name of |
| --- | --- | --- |
| `distance_NAME` | Centimetres to the centre of the nearest such entity, or to the nearest point of a line. If none is present, the length of the world's diagonal | Any entity |
| `in_NAME` | 1 if the robot's centre is over such an entity, or crossed one in the last step | A marking, or the goal |
| `eaten_NAME` | The number of pieces eaten | Food |
| `touched_NAME` | 1 if the robot ever touched such an entity | A wall, an object, a mover or a team |
| `carrying_NAME` | 1 while the gripper holds such an object | An object |
| `NAME_in_PLACE` | The number of such objects whose centres are over the marking or goal named `PLACE`, or crossed it in the last step. Carried objects do not count | An object |

## Other teams and entities

An arena's formulas can also read these values. A name may be one of a team's [aliases](matches.md#self-play), such as `opponent`.
If several entities share a name, the one nearest to the robot is used.

| Syntax | Meaning |
| --- | --- |
| `TEAM.NAME`, as in `opponent.touched` | The mean of a measure, a variable or a per-step value over that team's robots |
| `NAME.x`, `NAME.y`, as in `ball.x` | A coordinate of the entity in centimetres, or 0 if none is present |
| `distance(A, B)`, as in `distance(ball, own_goal)` | Centimetres between two named entities or teams. If either is absent, the length of the world's diagonal |

## In a step

A formula that is evaluated in every step, including the argument of `total()` or `mean()`, can read the current value of each
measure and also the following values.
"""
STEP_VALUES_TEXT = """\
| `command_forward`, `command_turn`, ... | The components of the last action, from -1 to 1, named after the controller's outputs |
| `reading(0)`, `reading('range+0')` | One component of the observation that produced that action, by index or by name. Inside `min` or `max`, the wildcard `*` selects several: `min(reading('range*'))` |

Before the first step, the action and the observation are 0."""
FORMULAS_TEXT = """
## Formulas

All formulas use the same expression language. It is case-insensitive, and has no access to anything except the values on this page.

| Element | Syntax |
| --- | --- |
| Arithmetic | Numbers, `+ - * / % **` and parentheses |
| Comparisons | `< <= > >= == !=`, which give 0 or 1 and may be chained |
| Logic | `and`, `or` and `not`, which give 0 or 1. Any nonzero number is true |
| Functions | `abs`, `sqrt`, `exp`, `log`, `floor`, `min`, `max`, `clip(x, low, high)`, `where(test, a, b)`, and `sin` and `cos` of an angle in degrees |
| Integral over an episode | `total(e)` is the sum of `e * dt` over the steps |
| Mean over an episode | `mean(e)` is `total(e)` divided by the full episode length, so the steps after an early termination count as 0 |

`total` and `mean` are available in an arena's `fitness` and `evolution.behaviour`. Each call is reported as a measure.

In `fitness.success`, and in the `fitness` of a team, the logical operators also accept fractions, such as the fraction of a
team's robots that reached the goal. A value of 0 is false, and a value of 1 or more is true. `and` gives the minimum, `or` the
maximum, and `not x` gives 1 - x. Thus `reached and not touched` is 1 only if every robot arrives and none collides. For a team,
`where(test, a, b)` interpolates between `a` and `b` by the fraction.

A fitness that is not finite, for example after a division by 0, ranks last. The `not_finite` column of `history.csv` counts these.
"""


def build_section_titles(definitions: dict[str, Any]) -> dict[str, str]:
    """Return each definition's title: its first key path in a depth-first walk of the arena and then the runner."""
    titles: dict[str, str] = {}

    def visit_definition(name: str, path: str) -> None:
        fields = definitions[name]["properties"]
        types = [] if fields.get("type", {}).get("default") else fields.get("type", {}).get("enum", [])
        types = [fields["type"]["const"]] if "type" in definitions[name].get("required", ()) and not types else types
        title = f"{path}: {', '.join(types)}" if types else path or name.removesuffix("Config")
        titles[name] = f"{title}, in a runner" if title in titles.values() else title
        for key, field in fields.items():
            for other in re.findall(r'\$defs/(\w+)"', json.dumps(field.get("oneOf") or field.get("items", field))):
                if other not in titles:
                    visit_definition(other, f"{path}.{key}".lstrip("."))

    visit_definition("ArenaConfig", "")
    visit_definition("RunnerConfig", "")
    return titles


DEFINITIONS = build_world_schema()["$defs"]
TITLES = build_section_titles(DEFINITIONS)


def format_link(name: str, text: str) -> str:
    return f"[{text}](#{re.sub('[.:,]', '', TITLES[name]).lower().replace(' ', '-')})"


def describe_type(schema: dict[str, Any]) -> str:
    """Return the Markdown description of the values that `schema` accepts."""
    if "$ref" in schema:
        name = schema["$ref"].split("/")[-1]
        return format_link(name, TITLES[name].partition(": ")[2] or ("range" if name == "Range" else "object"))
    if options := schema.get("anyOf") or schema.get("oneOf"):
        return " or ".join(describe_type(option) for option in options if option.get("type") != "null")
    if "enum" in schema or "const" in schema:
        return ", ".join(f"`{word}`" for word in schema.get("enum", [schema.get("const")]))
    if "prefixItems" in schema:
        if len(schema["prefixItems"]) == 3:
            return "three numbers"
        return "two points" if "prefixItems" in schema["prefixItems"][0] else "two numbers"
    if schema["type"] == "object":
        return f"names, each with an {describe_type(schema['additionalProperties'])}"
    if schema["type"] == "array":
        maximum = f"up to {schema['maxItems']:,}, each " if "maxItems" in schema else ""
        return f"list of {maximum}{describe_type(schema['items'])}"
    if "maxLength" in schema:
        return f"text of up to {schema['maxLength']:,} characters"
    low = schema.get("minimum", schema.get("exclusiveMinimum"))
    high = schema.get("maximum")
    if low is not None and low == high:
        return f"`{low}`"
    type_name = {"string": "text", "boolean": "true or false"}.get(schema["type"], schema["type"])
    if low is None or high is None:
        return type_name
    qualifier = "over " if "exclusiveMinimum" in schema else ""
    return f"{type_name}, {qualifier}{low:,.10g} to {high:,.10g}"


def describe_default(name: str, field: dict[str, Any], definition: dict[str, Any]) -> str:
    if name in definition.get("required", ()):
        return "required"
    if "x-default" in field:
        return field["x-default"]
    return "" if field.get("default") is None else f"`{json.dumps(field['default'])}`"


def build_format_page() -> str:
    text = [f"# World format\n\n{GENERATED_NOTICE}"]
    first_definition_by_row: dict[str, str] = {}
    text += [
        "This page lists every key of a world file, with its type and default. [Designing worlds](worlds.md) explains them by example.\n"
    ]
    text += ["Any object may also have a `description`. `evobot check` prints a world with its defaults filled in.\n"]
    for name, title in TITLES.items():
        definition = DEFINITIONS[name]
        rows = []
        repeated = defaultdict(list)
        for key, field in definition["properties"].items():
            row = f"| `{key}` | {describe_type(field)} | {describe_default(key, field, definition)} | {field.get('description', '')} |"
            if key == "description" or (key == "type" and ": " in title):
                continue
            if first_definition_by_row.setdefault(row, name) == name or name == "Runner":
                rows.append(row)
            else:
                repeated[first_definition_by_row[row]].append(f"`{key}`")
        text += [f"## {title}\n", f"{definition.get('description', '')}\n"]
        if rows:
            text += ["| Key | Type | Default | Meaning |", "| --- | --- | --- | --- |", *rows, ""]
        if others := [
            f"{', '.join(keys)} as in {format_link(other, TITLES[other])}" for other, keys in repeated.items()
        ]:
            text += [f"It {'also has' if rows else 'has'} {'; '.join(others)}.\n"]
    text += [
        "## Limits\n",
        "evobot rejects an input that exceeds one of these limits before it allocates any memory for that input.\n",
    ]
    text += ["| Maximum | Quantity |", "| --- | --- |"]
    for line in Path(limits.__file__).read_text("utf-8").splitlines():
        if " = " in line:
            text += [f"| {getattr(limits, line.split()[0]):,} | {line.split('# ')[1]} |"]
    return "\n".join(text) + "\n"


def build_measures_page() -> str:
    text = [
        f"# Measures\n\n{GENERATED_NOTICE}",
        "A measure is a number that describes one episode, and a fitness [formula](#formulas) is an expression of measures. With several robots, each measure is the mean over the team. A measure with an entry under Requires exists only in a world that has that setting.\n",
    ]
    text += ["## Arena\n", "| Measure | Meaning | Requires |", "| --- | --- | --- |"]
    text += [
        f"| `{name}` | {entry.meaning} | {entry.requirement and f'`{entry.required_key}`'} |"
        for name, entry in measures.ARENA.items()
    ]
    text += [
        NAMED_MEASURES_TEXT,
        "| Value | Meaning |",
        "| --- | --- |",
        *(f"| `{k}` | {v} |" for k, v in measures.STEP.items()),
        STEP_VALUES_TEXT,
    ]
    text += ["\n## Runner\n", "| Measure | Meaning |", "| --- | --- |"]
    text += [f"| `{name}` | {entry.meaning} |" for name, entry in measures.RUNNER.items()]
    return "\n".join(text) + "\n" + FORMULAS_TEXT


def build_api_page() -> str:
    # docs/ is not on sys.path when the tests run this file.
    return runpy.run_path(str(DOCS / "api_reference.py"))["build_api_page"](GENERATED_NOTICE)


DEMO_WORLD = {"name": "a new flat", "size": [400, 260], "layout": {"type": "flat"}, "goal": {}}
PAGES = {"format.md": build_format_page, "measures.md": build_measures_page, "api.md": build_api_page}

if __name__ == "__main__":
    for page, build_page in PAGES.items():
        (DOCS / page).write_text(build_page(), "utf-8", newline="\n")
    if "--pictures" in sys.argv:
        models = list_bundled_files("models", ".safetensors")
        for world in list_bundled_files("worlds", ".json"):
            evobot.render(
                world,
                DOCS / f"pictures/{world}.png",
                models[world],
                width=660 if evobot.load_world(world).is_random else 400,
                force=True,
            )
        settings = {"algorithm": "ga", "population": 120, "episodes": 16, "generations": 40}
        evobot.evolve(
            "race",
            changes={"evolution": settings, "episode.growth": 0},
            film=DOCS / "pictures/learning.gif",
            force=True,
        )
        video = evobot.render(DEMO_WORLD, None, models["navigate"], width=760, seed=3)
        Image.open(io.BytesIO(video.content)).save(DOCS / "pictures/navigate.gif", save_all=True, optimize=True)
