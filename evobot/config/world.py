"""The keys that every kind of world file has."""

from typing import Annotated

from pydantic import Field

from evobot.config.base import FORMAT, ConfigModel, constrain_integer, derive_default
from evobot.config.controllers import ControllerSpec, create_untyped_controller
from evobot.config.settings import Episode, Evolution, Fitness


class WorldConfig(ConfigModel):
    """A validated world file. An unset key with a derived default has no value until the world is resolved."""

    schema_link: str | None = Field(default=None, alias="$schema", exclude=True)
    """The location of the JSON Schema, for editors."""
    format: Annotated[int, *constrain_integer(1, FORMAT)] = FORMAT
    """The version of this format."""
    name: Annotated[str, Field(min_length=1, max_length=200)] = derive_default("the file's name", "world")
    """The name of the run directory, and the title of images."""
    episode: Episode = Field(default_factory=Episode)
    fitness: Fitness = Field(default_factory=Fitness)
    controller: ControllerSpec = Field(default_factory=create_untyped_controller)
    evolution: Evolution = Field(default_factory=Evolution)
