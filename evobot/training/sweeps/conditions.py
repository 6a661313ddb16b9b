"""States which training conditions the settings of a sweep share, and which differ between them."""

import itertools
import statistics
from collections.abc import Mapping, Sequence

from evobot.config import limits
from evobot.evaluation.statistics import Row
from evobot.training.sweeps.equalization import has_heuristic_weights
from evobot.training.sweeps.jobs import FinishedRun

_STEP_TOLERANCE = 0.05  # a run completes its last generation, so runs with one budget differ slightly
_EQUALIZED_KEYS = (
    "controller", "sensors", "evolution.initialization", "evolution.max_steps", "evolution.generations",
    "evolution.target", "test_episodes",
)  # fmt: skip


def compare_conditions(world_name: str, groups: Mapping[str, Sequence[FinishedRun]]) -> tuple[list[Row], list[Row]]:
    """Return the rows of `Sweep.equalized` and `Sweep.differences` for one world, whose `groups` are keyed by label."""
    if len(groups) < 2:
        return [], []
    conditions = {label: _get_conditions(runs) for label, runs in groups.items()}
    _distinguish_descriptions(conditions, groups)
    equalized, differences = [], []
    for key in next(iter(conditions.values())):
        values = {label: condition[key] for label, condition in conditions.items()}
        first_value, *other_values = values.values()
        if any(value != first_value for value in other_values):
            differences.append({"world": world_name, "key": key, "values": values})
        elif key in _EQUALIZED_KEYS and first_value is not None:
            equalized.append({"world": world_name, "key": key, "value": first_value})
    step_counts = {
        label: round(statistics.median(run.training_steps or 0 for run in runs)) for label, runs in groups.items()
    }
    if 0 < min(step_counts.values()) < (1 - _STEP_TOLERANCE) * max(step_counts.values()):
        differences.append({"world": world_name, "key": "training_steps", "values": step_counts})
    return equalized, differences


def format_conditions(equalized: Sequence[Row], differences: Sequence[Row]) -> str:
    """Return the conditions as text, with one paragraph for each world."""
    paragraphs = []
    for world_name in dict.fromkeys(row["world"] for row in itertools.chain(equalized, differences)):
        lines = [f"{world_name}: equal in every setting"]
        lines += [f"  {row['key']}: {_format_value(row['value'])}" for row in equalized if row["world"] == world_name]
        world_differences = [row for row in differences if row["world"] == world_name]
        if world_differences:
            lines.append(f"{world_name}: still different")
        for row in world_differences:
            values = (f"{_format_value(value)} ({label})" for label, value in row["values"].items())
            lines.append(f"  {row['key']}: {'; '.join(values)}")
        paragraphs.append("\n".join(lines))
    return "\n\n".join(paragraphs)


def list_condition_rows(equalized: Sequence[Row], differences: Sequence[Row]) -> list[Row]:
    """Return the rows of conditions.csv: one for each equal condition, and one per setting for each other."""
    cells = [(row, "equal", "", row["value"]) for row in equalized]
    cells += [(row, "differs", label, value) for row in differences for label, value in row["values"].items()]
    return [
        {"world": row["world"], "key": row["key"], "status": status, "setting": label, "value": value}
        for row, status, label, value in cells
    ]


def _get_conditions(runs: Sequence[FinishedRun]) -> Row:
    """Return the conditions under which one setting's `runs` were trained, with None for a limit that is not set."""
    setting = runs[0].job.setting
    world = setting.world
    training = world.evolution
    controller = f"{world.controller.type} with {world.gene_count:,} genes"
    if "controller" in setting.custom_code:
        controller = f"module {setting.columns['controller']}"
    sensors = f"{len(world.inputs)} inputs"
    if "sensors" in setting.custom_code:
        sensors += f", with {setting.columns.get('sensors', 'Python sensors')}"
    initialization = (
        "heuristic" if training.initialization == "heuristic" and has_heuristic_weights(setting) else "random"
    )
    has_own_search = "search" in setting.custom_code
    return {
        "controller": controller,
        "sensors": sensors,
        "fitness": f"function {setting.columns['setting.fitness']}" if "fitness" in setting.custom_code else "formula",
        "evolution.initialization": "the search's own" if has_own_search else initialization,
        "evolution.max_steps": training.max_steps and round(training.max_steps),
        "evolution.generations": None if training.generations == limits.GENERATIONS else training.generations,
        "evolution.target": training.target,
        "evolution.population": runs[0].outcome["history"][0]["evaluations"],
        "evolution.episodes": training.episodes,
        "episode.growth": world.episode.growth,
        "evolution.validation": world.validation_episodes,
        "generations_between_validations": 1
        if has_own_search or not world.is_random
        else training.options.validation_interval,
        "test_episodes": runs[0].outcome["score"]["episodes"],
    }


def _distinguish_descriptions(conditions: Mapping[str, Row], groups: Mapping[str, Sequence[FinishedRun]]) -> None:
    """Number the variants of any controller or sensors that differ but have the same description in `conditions`."""
    variants: dict[tuple[str, str], list[object]] = {}
    for label, condition in conditions.items():
        world = groups[label][0].job.world
        for key, definition in (("controller", world.controller.model_dump()), ("sensors", world.interface)):
            definitions = variants.setdefault((key, condition[key]), [])
            if definition not in definitions:
                definitions.append(definition)
            if index := definitions.index(definition):
                condition[key] += f", variant {index + 1}"


def _format_value(value: object) -> str:
    match value:
        case None:
            return "none"
        case int():
            return f"{value:,}"
        case float():
            return f"{value:g}"
    return str(value)
