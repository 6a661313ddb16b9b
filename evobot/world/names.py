"""An arena's entities by name and by kind: the measures that names define, and the entities that `of` selects."""

from collections.abc import Container, Iterator
from typing import Any, NamedTuple

from evobot.config import limits
from evobot.config.sensors import SOLID_KINDS
from evobot.config.shapes import Entity
from evobot.errors import suggest_choice
from evobot.issues import IssueCode, KeyPath, WorldError, parse_key_path
from evobot.world.team_view import TeamView

# The world key that holds each kind of entity.
KINDS = {"robot": "teams", "wall": "walls", "object": "objects", "mover": "movers", "food": "food", "light": "lights",
         "goal": "goal", "marking": "markings", "pedestrian": "pedestrians"}  # fmt: skip
# The entity kinds for whose names each measure prefix is defined.
KINDS_BY_QUANTITY = {
    "distance": tuple(KINDS),
    "in": ("marking", "goal"),
    "eaten": ("food",),
    "touched": SOLID_KINDS,
    "carrying": ("object",),
}


class Entry(NamedTuple):
    """An entity, with its kind and its key path in the world file."""

    key: str
    kind: str
    entity: Any


class Query(NamedTuple):
    """The definition of a named measure: a key of `KINDS_BY_QUANTITY`, or "count" for `name` entities in a region."""

    quantity: str
    name: str
    region: str = ""


def iterate_entity_entries(world: TeamView) -> Iterator[Entry]:
    """Yield an entry for each team and entity of `world`, in the order of `KINDS`."""
    for kind, key in KINDS.items():
        if kind == "robot":
            yield from (Entry(f"{key}[{i}]", kind, Entity(name=team.name)) for i, team in enumerate(world.teams))
        elif kind == "pedestrian":
            yield from (
                Entry(f"{key}[{i}]", kind, Entity(color=group.color)) for i, group in enumerate(world.pedestrians)
            )
        elif kind != "goal":
            yield from (Entry(f"{key}[{i}]", kind, entity) for i, entity in enumerate(getattr(world, key)))
        elif world.goal:
            yield Entry(key, kind, world.goal)


def group_kinds_by_name(world: TeamView) -> dict[str, set[str]]:
    """Return the kinds of the entities that have each name.

    Raises:
        WorldError: A name is reserved, or there are more than `limits.NAMES` names.
    """
    kinds: dict[str, set[str]] = {}
    for key, kind, entity in (entry for entry in iterate_entity_entries(world) if entry.entity.name):
        path = (*parse_key_path(key), "name")
        if entity.name in KINDS and (entity.name != "pedestrian" or world.pedestrians):  # a mover may have that name
            message = f"{entity.name!r} is reserved for an entity kind; choose another name"
            raise WorldError.from_issue(path, IssueCode.CONFLICT, message)
        if kind != "robot" and entity.name in world.team_names:
            raise WorldError.from_issue(
                path, IssueCode.CONFLICT, f"{entity.name!r} is a team's name; choose another name"
            )
        kinds.setdefault(entity.name, set()).add(kind)
    for alias, name in world.aliases.items():
        if alias in kinds or alias in KINDS or name not in kinds:
            problem = f"no entity is named {name!r}" if name not in kinds else f"{alias!r} is already a name"
            raise WorldError.from_issue(("aliases", alias), IssueCode.CONFLICT, problem)
    if len(kinds) > limits.NAMES:
        message = f"the entities have {len(kinds):,} different names; the limit is {limits.NAMES}"
        raise WorldError.from_issue((), IssueCode.LIMIT_EXCEEDED, message)
    return kinds | {alias: kinds[name] for alias, name in world.aliases.items()}


def build_named_measures(world: TeamView) -> tuple[dict[str, Query], dict[str, str]]:
    """Return the measures that entity names define, and an error hint for each similar measure that is undefined.

    Raises:
        WorldError: Two names define the same measure.
    """
    kinds = group_kinds_by_name(world)
    regions = [name for name in kinds if kinds[name] & set(KINDS_BY_QUANTITY["in"])]
    queries: list[tuple[str, Query]] = []
    hints = {}
    for name, entity_kinds in kinds.items():
        for quantity, valid_kinds in KINDS_BY_QUANTITY.items():
            measure = f"{quantity}_{name}"
            if quantity == "carrying" and not world.gripper:
                hints[measure] = f"the measure {measure!r} needs robot.gripper, and this robot has none"
            elif entity_kinds & set(valid_kinds):
                queries.append((measure, Query(quantity, name)))
            else:
                available = [
                    f"{other}_{name}" for other in KINDS_BY_QUANTITY if entity_kinds & set(KINDS_BY_QUANTITY[other])
                ]
                hints[measure] = (
                    f"{measure!r} is a measure for the name of {_format_kinds(valid_kinds)}, and {name!r} names "
                    f"{_format_kinds(entity_kinds)}; it has {', '.join(available)}"
                )
        if "object" in entity_kinds:
            queries += [(f"{name}_in_{region}", Query("count", name, region)) for region in regions]
    # A world from before `opponent` was an alias may have a variable such as `distance_opponent`.
    queries = [
        (measure, query)
        for measure, query in queries
        if query.name not in world.aliases or measure not in world.variables
    ]
    queries_by_measure = dict(queries)
    for measure, query in queries:
        if (other_query := queries_by_measure[measure]) != query:
            message = f"the names {query.name!r} and {other_query.name!r} both map to {measure!r}; rename one"
            raise WorldError.from_issue((), IssueCode.CONFLICT, message)
    return queries_by_measure, hints


def validate_entity_selector(
    world: TeamView, of: str, sensor_type: str, selectable_kinds: tuple[str, ...], path: KeyPath
) -> None:
    """Raise WorldError unless `of` is the name or the kind of an entity whose kind is in `selectable_kinds`."""
    present_kinds = {kind for kind, key in KINDS.items() if getattr(world, key)} | {"wall"}
    if world.is_group:
        present_kinds.add("robot")
    kinds = group_kinds_by_name(world) | {kind: {kind} for kind in present_kinds}
    valid_names = [
        name
        for name, entity_kinds in kinds.items()
        if entity_kinds & set(selectable_kinds) and (name, sensor_type) != ("wall", "bearing")
    ]
    if of in valid_names:
        return
    if of == "robot" and not world.is_group:
        raise WorldError.from_issue(
            path, IssueCode.MISSING_ENTITY, "the world has no other robot; set robot.count or teams"
        )
    hint = suggest_choice(of, valid_names) if valid_names else f"add {_format_kinds(selectable_kinds)}, or remove this"
    if of in kinds:
        message = f"{of!r} is {_format_kinds(kinds[of])}, which a {sensor_type!r} sensor cannot select; {hint}"
        raise WorldError.from_issue(path, IssueCode.CONFLICT, message)
    raise WorldError.from_issue(
        path, IssueCode.UNKNOWN_NAME, f"the world has no entity of the name or kind {of!r}; {hint}"
    )


def _format_kinds(kinds: Container[str]) -> str:
    """Return `kinds` as alternatives in a message, such as "a wall or an object"."""
    phrases = {"food": "food", "object": "an object", "goal": "the goal"}
    return " or ".join(phrases.get(kind, f"a {kind}") for kind in KINDS if kind in kinds)
