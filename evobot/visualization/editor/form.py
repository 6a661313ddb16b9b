"""The editor's form model: pages of rows derived from the JSON Schema, and the edits that they apply to the data."""

import contextlib
import functools
import itertools
import json
from collections.abc import Iterator, Sequence
from importlib import resources
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel

from evobot.config.overrides import get_value
from evobot.config.teams import TEAM_KEYS
from evobot.visualization.editor.tools import generate_unique_name
from evobot.world import Arena, World

Key = tuple[str | int, ...]  # a key path in the world's data
Data = dict[str, Any]
Schema = dict[str, Any]
UNSET = object()  # sentinel value that removes the key from the file
DEFAULT_CHOICE = "(default)"
_HIDDEN_KEYS = ("$schema", "format", "kind", "genes")
_TEXT_EDITED_SCHEMAS = ("Range", "ValueDistribution", "Area")  # objects that represent a single value
_MAX_LIST_ROWS = 60
MAX_TEXT_LENGTH = 2000
_EXAMPLE_VALUES = {"radius": 10, "size": [15, 15], "formula": "speed", "widths": [50], "top": 60}  # for required keys


class Row(NamedTuple):
    """One row of a form page.

    Attributes:
        key: The key path of the setting.
        label: The text on the left of the widget.
        kind: The widget: a text field, a list of `choices`, a link to a page, a button that adds an object of one of
            `choices`, a field that adds a named entry, or a button that removes the entry.
        text: The value in the file, formatted, or "" if the file omits it.
        default: The formatted resolved value, which applies when `text` is empty.
        help: The description from the schema.
        choices: The selectable values or object types.
        is_string: Whether the input is used verbatim instead of being parsed as JSON.
    """

    key: Key
    label: str
    kind: Literal["text", "choice", "page", "add", "name", "remove"]
    text: str = ""
    default: str = ""
    help: str = ""
    choices: Sequence[str] = ()
    is_string: bool = False


@functools.cache
def _load_schema_definitions() -> dict[str, Schema]:
    return json.loads((resources.files("evobot.config") / "schema.json").read_bytes())["$defs"]


def _get_alternatives(schema: Schema) -> list[Schema]:
    """Return the non-null alternatives of `schema`, with references resolved."""
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        return [{"type": "text"} if name in _TEXT_EDITED_SCHEMAS else _load_schema_definitions()[name]]
    if options := schema.get("anyOf") or schema.get("oneOf"):
        return [alternative for option in options for alternative in _get_alternatives(option)]
    return [] if schema.get("type") == "null" else [schema]


def _get_enum_values(schema: Schema) -> list[str]:
    """Return the `enum` and `const` values that `schema` allows."""
    return [
        value
        for alternative in _get_alternatives(schema)
        for value in alternative.get("enum") or [alternative.get("const")]
        if value
    ]


def _get_object_schemas(schema: Schema) -> dict[str, Schema]:
    """Return the object alternatives of `schema`, keyed by their `type` value, or by "" if they have none."""
    alternatives = [alternative for alternative in _get_alternatives(schema) if "properties" in alternative]
    return {
        type_name: alternative
        for alternative in alternatives
        for type_name in _get_enum_values(alternative["properties"].get("type", {})) or [""]
    }


def _get_entry_schema(schema: Schema) -> Schema:
    """Return the entry schema if `schema` is a list or dictionary of objects, and otherwise an empty schema."""
    candidates = (
        alternative.get("items") or alternative.get("additionalProperties") for alternative in _get_alternatives(schema)
    )
    return next((entry for entry in candidates if entry and _get_object_schemas(entry)), {})


def _format_value(value: object) -> str:
    """Return the JSON `value` formatted for display in a text field."""
    if value is None:
        return ""
    if isinstance(value, list):
        items = (json.dumps(item) if isinstance(item, str) else _format_value(item) for item in value)
        return f"[{', '.join(items)}]"
    if isinstance(value, float):
        return repr(float(value)).removesuffix(".0")
    return value if isinstance(value, str) else json.dumps(value)


def parse_input(row: Row, text: str) -> Any:
    """Return the value of the input `text` for `row`, or `UNSET` for the default. List brackets are optional."""
    if not (text := text.strip()) or (row.kind == "choice" and text == DEFAULT_CHOICE):
        return UNSET
    if row.is_string:
        return text
    for candidate in (text, f"[{text}]"):
        with contextlib.suppress(ValueError, RecursionError):
            return json.loads(candidate)
    return text


class Form:
    """Builds the rows of a world's settings, and applies their input to its JSON data."""

    def __init__(self, data: Data, world: World) -> None:
        """Create a form over the file's `data`. The resolved `world` supplies the defaults."""
        self.data = data
        self.world = world
        self._resolved_data = world.to_dict()

    def _get_effective_value(self, key: Key) -> Any:
        """Return the value at `key` in the file, or else its resolved default."""
        return (
            get_value(self._resolved_data, key)
            if (explicit_value := get_value(self.data, key)) is None
            else explicit_value
        )

    def _get_object_schema(self, key: Key) -> Schema:
        """Return the object schema that matches the `type` of the value at `key`."""
        object_schemas = _get_object_schemas(self._get_schema(key))
        return object_schemas.get(str(self._get_effective_value((*key, "type")))) or next(
            iter(object_schemas.values()), {}
        )

    def _get_schema(self, key: Key) -> Schema:
        if not key:
            return {"$ref": self.world.config_class.__name__}
        if isinstance(key[-1], str) and (parent_schema := self._get_object_schema(key[:-1])):
            return parent_schema["properties"].get(key[-1], {})
        return _get_entry_schema(self._get_schema(key[:-1]))

    def has_page(self, key: Key) -> bool:
        """Return whether `key` has a value or is a collection that can receive entries."""
        return self._get_effective_value(key) is not None or bool(_get_entry_schema(self._get_schema(key)))

    def build_page_rows(self, key: Key) -> list[Row]:
        """Return the rows of the object or collection at `key`. Any other value produces a single row."""
        schema = self._get_schema(key)
        value = self._get_effective_value(key)
        if not key or (_get_object_schemas(schema) and isinstance(value, dict | bool)):
            return list(self._build_object_rows(key))
        return list(self._build_collection_rows(key)) if _get_entry_schema(schema) else [self.build_row(key)]

    def _build_object_rows(self, key: Key) -> Iterator[Row]:
        properties = self._get_object_schema(key)["properties"]
        hidden_keys = _HIDDEN_KEYS + (TEAM_KEYS if not key and self.data.get("teams") else ())
        trailing_keys = ("name", "when", "color", "description") if key else ()
        for name in sorted(properties, key=lambda name: (name != "type", name in trailing_keys, name == "description")):
            if name not in hidden_keys:
                yield self.build_row((*key, name))
        if key and (isinstance(key[-1], int) or get_value(self.data, key) is not None):
            resets_to_default = (
                isinstance(key[-1], str) and "default" not in self._get_schema(key) and key[-2:-1] != ("variables",)
            )
            yield Row(key, "", "remove", "Back to the defaults" if resets_to_default else "Remove")

    def _build_collection_rows(self, key: Key) -> Iterator[Row]:
        entries = self._get_effective_value(key) or ()
        schema = self._get_schema(key)
        is_dictionary = any(
            "additionalProperties" in alternative
            for alternative in _get_alternatives(schema)
            if "properties" not in alternative
        )
        entry_keys = list(entries if is_dictionary else range(len(entries)))
        for entry_key in entry_keys[:_MAX_LIST_ROWS]:
            yield self.build_row((*key, entry_key))
        notice = f"Only the first {_MAX_LIST_ROWS} entries are listed." if len(entries) > _MAX_LIST_ROWS else ""
        if is_dictionary:
            yield Row(key, "add", "name", default="a new name", is_string=True, help=notice)
        else:
            yield Row(
                (*key, len(entries)),
                "",
                "add",
                "Add...",
                help=notice,
                choices=list(_get_object_schemas(_get_entry_schema(schema))),
            )

    def build_row(self, key: Key) -> Row:
        """Return the row of the setting at `key`, with the widget kind that its schema requires."""
        schema = self._get_schema(key)
        value = self._get_effective_value(key)
        alternatives = _get_alternatives(schema)
        object_schemas = _get_object_schemas(schema)
        description = schema.get("description") or next(iter(object_schemas.values()), {}).get("description", "")
        text = _format_value(get_value(self.data, key))
        default = _format_value(get_value(self._resolved_data, key))
        row = Row(key, label=str(key[-1]), kind="text", text=text, default=default, help=description)
        if key == ("team",):
            team_names = self.world.team_names if isinstance(self.world, Arena) else []
            return row._replace(kind="choice", choices=[DEFAULT_CHOICE, *team_names], is_string=True)
        if key[-1] == "type" and (types := _get_object_schemas(self._get_schema(key[:-1]))):
            return row._replace(
                kind="choice",
                choices=list(types),
                help=description or self._get_object_schema(key[:-1]).get("description", ""),
            )
        if object_schemas and isinstance(value, dict | bool) and value is not False:
            summary = [str(get_value(value, (name,))) for name in ("type", "name", "of") if get_value(value, (name,))]
            return row._replace(kind="page", text=" ".join(summary) or "settings")
        if object_schemas and not value:
            return row._replace(kind="add", text="Add...", choices=list(object_schemas))
        if _get_entry_schema(schema):
            return row._replace(kind="page", text=f"{len(value)} listed" if value else "none")
        if alternatives and all(
            "enum" in alternative or "const" in alternative or alternative.get("type") == "boolean"
            for alternative in alternatives
        ):
            return row._replace(
                kind="choice", choices=[DEFAULT_CHOICE, *(_get_enum_values(schema) or ["true", "false"])]
            )
        if len(row.text) > MAX_TEXT_LENGTH:
            return row._replace(kind="remove", text="Too long to show; remove")
        return row._replace(
            is_string=bool(alternatives) and all(alternative.get("type") == "string" for alternative in alternatives)
        )

    def apply_input(self, row: Row, text: str) -> Key:
        """Apply the input `text` of `row` to `data`, and return the key path of the setting or new object."""
        if row.kind == "name":
            key = (*row.key, text.strip())
            self._set_value(key, get_value(self.data, key) or {})
            return key
        if row.kind == "add":
            inherited = self._pop_team_settings() if row.key == ("teams", 0) else {}
            self._set_value(row.key, self._create_object(row.key, text, inherited))
        elif row.key[-1] == "type":
            self._set_value(
                row.key[:-1], self._create_object(row.key[:-1], text, get_value(self.data, row.key[:-1]) or {})
            )
        else:
            self._set_value(row.key, UNSET if row.kind == "remove" else parse_input(row, text))
        return row.key

    def _pop_team_settings(self) -> Data:
        """Remove the top-level `TEAM_KEYS` from `data` and return them, to initialize the first team."""
        return {key: self.data.pop(key) for key in TEAM_KEYS if key in self.data}

    def _create_object(self, key: Key, type_name: str, previous: Data) -> Data:
        """Return an object of type `type_name` for `key`, retaining the compatible settings of `previous`."""
        schema = _get_object_schemas(self._get_schema(key))[type_name]
        position = previous.get("center") or (previous.get("points") or previous.get("path") or [None])[0]
        size = self.world.size if isinstance(self.world, Arena) else (0, 0)
        x, y = position if isinstance(position, list) else (extent / 2 for extent in size)
        points = [[x - 10, y - 10], [x + 10, y - 10], [x, y + 10]]
        name = generate_unique_name(schema["title"].lower(), self.data)
        examples = _EXAMPLE_VALUES | {"center": [x, y], "points": points, "path": points[:2], "name": name}
        required_values = {name: examples[name] for name in schema.get("required", ()) if name != "type"}
        required_values |= {"of": self._find_target_name()} if type_name == "bearing" else {}
        retained_values = {
            name: value for name, value in previous.items() if name in schema["properties"] and name != "type"
        }
        return ({"type": type_name} if type_name else {}) | required_values | retained_values

    def _find_target_name(self) -> str:
        """Return an entity name that is a valid target for a bearing sensor."""
        entities = (entity for key in ("markings", "objects", "food") for entity in getattr(self.world, key))
        return next(
            (entity.name for entity in entities if entity.name), "robot" if self.world.team_sizes != [1] else "wall"
        )

    def _set_value(self, key: Key, value: Any) -> None:
        """Set the value at `key` in `data`, or delete it if `value` is `UNSET`.

        A parent that exists only as a default, such as the sensor list, is first copied into `data`.
        """
        if value is UNSET and isinstance(key[-1], str) and get_value(self.data, key) is None:
            return
        container: Any = self.data
        config: Any = self.world
        for segment, next_segment in itertools.pairwise(key):
            config = (
                getattr(config, str(segment), None) if isinstance(config, BaseModel) else get_value(config, (segment,))
            )
            if not isinstance(get_value(container, (segment,)), dict | list):
                container[segment] = _dump_config(config) or ([] if isinstance(next_segment, int) else {})
            container = container[segment]
        if value is UNSET:
            del container[key[-1]]
        elif key[-1] == len(container):
            container.append(value)
        else:
            container[key[-1]] = value


def _dump_config(config: Any) -> Any:
    """Return the explicitly set fields of a config or tuple of configs as JSON data, or None for other values."""
    if isinstance(config, tuple):
        return [_dump_config(entry) for entry in config]
    return (
        config.model_dump(mode="json", exclude_unset=True, exclude_none=True) if isinstance(config, BaseModel) else None
    )
