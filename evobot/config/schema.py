"""The JSON Schema of a world file, generated from the config classes."""

from typing import Any

from pydantic.json_schema import models_json_schema

from evobot.config.arena import ArenaConfig
from evobot.config.json_text import format_json
from evobot.config.runner.game import RunnerConfig


def build_world_schema() -> dict[str, Any]:
    """Return the JSON Schema with which editors complete and validate either kind of world."""
    _, schema = models_json_schema([(ArenaConfig, "validation"), (RunnerConfig, "validation")])
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "evobot world",
        "if": {"properties": {"kind": {"const": "runner"}}, "required": ["kind"]},
        "then": {"$ref": "#/$defs/RunnerConfig"},
        "else": {"$ref": "#/$defs/ArenaConfig"},
        **schema,
    }


def format_schema() -> str:
    """Return the content of schema.json."""
    return format_json(build_world_schema(), ascii_only=True) + "\n"
