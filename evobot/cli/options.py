"""The arguments and options that several commands share."""

import json
import runpy
import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from evobot.cli.terminal import print_status
from evobot.errors import InputError, suggest_choice
from evobot.io.paths import RUNS_DIRECTORY, expand_user_path, list_bundled_files
lazy from evobot.controllers.model import Model, open_model
lazy from evobot.resolve.loader import find_world, load_world
lazy from evobot.validation.lints import find_warnings
lazy from evobot.world import World

user_script_paths: set[str] = set()  # the user's Python files that a command has executed


def _list_world_names() -> list[str]:
    return [*list_bundled_files("worlds", ".json"), *map(str, Path().glob("*.json"))]


def _list_model_names() -> list[str]:
    return sorted({*list_bundled_files("models", ".safetensors"), *(run.name for run in RUNS_DIRECTORY.glob("*"))})


_MODEL_HELP = (
    "A model file, a run directory, or a name: the run in runs/ if it exists, otherwise the bundled model. "
    "Append /TEAM to select one team's champion. FILE.py:NAME loads a function or a torch module from a file."
)
WorldName = Annotated[
    str, Argument(metavar="WORLD", help="A world file or a bundled world's name.", autocompletion=_list_world_names)
]
ModelName = Annotated[str, Argument(metavar="MODEL", help=_MODEL_HELP, autocompletion=_list_model_names)]
ModelOption = Annotated[
    str | None, Option("--model", metavar="MODEL", help=_MODEL_HELP, autocompletion=_list_model_names)
]
WorldOption = Annotated[
    str | None,
    Option("--world", metavar="WORLD", help="Run the model in this world.", autocompletion=_list_world_names),
]
Overrides = Annotated[
    list[str] | None, Option("--set", metavar="KEY.PATH=VALUE", help="Override a world setting. May be repeated.")
]
Seed = Annotated[int, Option(min=0, help="The random seed.")]
Episodes = Annotated[int | None, Option(help="The number of episodes. Default: that of the model's reported score.")]
EpisodeSeed = Annotated[
    int | None, Option("--seed", min=0, help="The seed for sampling episodes. Default: the run's seed.")
]
Episode = Annotated[int | None, Option(min=0, help="Replay the episode with this index in `eval`.")]
Worst = Annotated[bool, Option("--worst", help="Replay the episodes that `eval` scores, worst first.")]
Seconds = Annotated[float | None, Option(help="The episode duration in seconds. Default: episode.seconds.")]
Threads = Annotated[int | None, Option(help="The thread count, which does not affect results. Default: one per core.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="The address of a Dask scheduler to run on.")]
AsJson = Annotated[bool, Option("--json", help="Print one JSON object.")]
Force = Annotated[bool, Option("--force", help="Overwrite existing output.")]


def _parse_value(text: str) -> Any:
    """Return `text` parsed as JSON, or unchanged if it is not valid JSON."""
    try:
        return json.loads(text)
    except ValueError, RecursionError:
        return text


def parse_overrides(settings: list[str] | None) -> dict[str, Any]:
    """Return the values of `KEY.PATH=VALUE` arguments by key path. Raise InputError for a malformed argument."""
    overrides = {}
    for setting in settings or []:
        key, separator, text = setting.partition("=")
        if not separator or not key.strip():
            raise InputError(f"invalid override {setting!r}: expected KEY.PATH=VALUE, such as evolution.population=50")
        overrides[key.strip()] = _parse_value(text)
    return overrides


def open_world(name: str, overrides: list[str] | None = None) -> World:
    """Load the world `name` with `overrides`, and print its path to standard error."""
    world = load_world(name, parse_overrides(overrides))
    print_status(f"World: {find_world(name)}")
    return world


def open_named_model(name: str, world: World | None = None) -> Model:
    """Open the model `name`, and print its path to standard error.

    `world` is used for a `FILE.py:NAME` controller, which has no stored world.
    """
    file, _, attribute = name.rpartition(":")
    if file.lower().endswith(".py"):
        return open_model(load_python_object(expand_user_path(file), attribute), world=world)
    model = open_model(name)
    print_status(f"Model: {model.path}")
    return model


def load_python_object(path: Path, name: str, role: str = "Model") -> Any:
    """Execute the script at `path`, except for its `__main__` block, and return its callable `name`."""
    user_script_paths.add(str(path))
    sys.path.insert(0, str(path.parent))
    callables = {key: value for key, value in runpy.run_path(str(path)).items() if callable(value)}
    if name not in callables:
        hint = suggest_choice(name, callables) if callables else "define it"
        raise InputError(f"{path}: defines no function or module {name!r}; {hint}")
    print_status(f"{role}: {name} in {path}")
    return callables[name]


def open_model_and_world(model_name: str, world_name: str | None, overrides: list[str] | None) -> tuple[Model, World]:
    """Return the model `model_name` and the world `world_name` (default: the model's), with `overrides` applied."""
    world = open_world(world_name, overrides) if world_name else None
    model = open_named_model(model_name, world)
    return model, world or load_world(model.world, parse_overrides(overrides))


def parse_episode_selection(episode: int | None, worst: bool) -> int | str | None:
    """Return the `episode` argument of `render` and `watch` for the options --episode and --worst."""
    if worst and episode is not None:
        raise InputError("--episode and --worst are mutually exclusive; pass only one")
    return "worst" if worst else episode


def print_world_warnings(world: World) -> None:
    """Print the lint warnings of `world` to standard error."""
    for warning in find_warnings(world):
        print_status(f"warning: {warning}")


def parse_sweep_values(settings: list[str]) -> dict[str, list[Any]]:
    """Return the value lists of `KEY.PATH=A,B` arguments by key path. Raise InputError for a repeated key."""
    values_by_key = {}
    for setting in settings:
        key, _, text = setting.partition("=")
        (key, values), *_ = parse_overrides([f"{key}=[{text}]" if text else setting]).items()
        if key in values_by_key:
            raise InputError(f"{key}: is varied twice; pass all its values in one comma-separated --vary option")
        values_by_key[key] = values if isinstance(values, list) else [_parse_value(item) for item in text.split(",")]
    return values_by_key
