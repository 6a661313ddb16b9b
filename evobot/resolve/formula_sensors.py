"""The default sensors for the entities and variables that a user's fitness formula or success reads."""

from collections.abc import Sequence
from typing import Any

from evobot.config.sensor_base import FilteredSensor
from evobot.config.sensors import Bearing, FormulaSensor, Sensor
from evobot.config.settings import Fitness
from evobot.expressions.formula import find_names
from evobot.tasks.composition import find_rewarded_measures
from evobot.world.names import build_named_measures, group_kinds_by_name
from evobot.world.team_view import TeamView


def list_formula_sensors(view: TeamView, fitness: Fitness, task_sensors: Sequence[Sensor]) -> list[Sensor]:
    """Return sensors for what the explicit formulas of `fitness` read, and `task_sensors` do not sense.

    A named entity gets a bearing. A variable gets its value, squashed into (-1, 1) as its range is unknown. A variable
    with no `step` gets no sensor: it is an episode's hidden parameter, such as the side of a cue.
    """
    formulas = [text for text in (fitness.formula, fitness.success) if text]
    measures = {name for text in formulas for name in find_rewarded_measures(view, text)}
    queries, _ = build_named_measures(view)
    names = [name for measure, query in queries.items() if measure in measures for name in (query.name, query.region)]
    names += [
        name for name in group_kinds_by_name(view) if name in measures and name not in {*queries, *view.variables}
    ]
    sensed_names = {sensor.of for sensor in task_sensors if isinstance(sensor, FilteredSensor)}
    sensed_names |= {"", *view.team_names, view.goal.name if view.goal else ""}
    sensed_names |= {alias for alias, name in view.aliases.items() if name in sensed_names}
    settings: dict[str, Any] = {}
    if view.self_play:  # both teams get the same inputs, under their own names for the entities
        aliases = {name: alias for alias, name in view.aliases.items()}
        names = sorted({aliases.get(name, name) for name in names} | set(view.aliases))
        settings["range"] = max(view.size)
    direct_names = {name for text in formulas for name in find_names(text)}
    return [
        *(Bearing(type="bearing", of=name, **settings) for name in dict.fromkeys(names) if name not in sensed_names),
        *(
            FormulaSensor(type="formula", formula=f"{name} / (1 + abs({name}))")
            for name, variable in view.variables.items()
            if name in direct_names and variable.step
        ),
    ]
