"""The `evobot` command. Each subcommand imports its dependencies lazily, to reduce start-up time."""

import atexit
import gc
import glob
import itertools
import os
import sys
import traceback
import warnings
from collections.abc import Callable
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup

from evobot.cli import models, runs, tournaments, windows, worlds
from evobot.cli.options import user_script_paths
from evobot.cli.terminal import print_status
from evobot.errors import InputError
from evobot.interrupts import propagate_keyboard_interrupt
from evobot.io.paths import expand_user_path

_INPUT_OS_ERRORS = (FileNotFoundError, FileExistsError, IsADirectoryError, NotADirectoryError, PermissionError)


class _FlagHelpMixin:
    """Hides the type of boolean flags in `--help`, since a flag takes no value."""

    def get_params(self, ctx: Any) -> Any:
        parameters = super().get_params(ctx)  # type: ignore[misc]
        for parameter in parameters:
            if getattr(parameter, "is_flag", False):
                parameter.metavar = ""
        return parameters


class _Command(_FlagHelpMixin, TyperCommand):
    pass


class _Group(_FlagHelpMixin, TyperGroup):
    pass


app = typer.Typer(
    cls=_Group,
    help="Design a robot world in JSON, evolve a controller for it, and export a torch model.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
_COMMANDS_BY_HELP_PANEL: dict[str, dict[str, Callable[..., None]]] = {
    "Worlds": {
        "list": worlds.list_resources,
        "new": worlds.write_new_world,
        "check": worlds.check_world,
        "import": worlds.import_world_file,
        "schema": worlds.print_schema,
    },
    "Training": {
        "train": runs.train_controller,
        "sweep": runs.sweep_settings,
        "plot": runs.plot_fitness,
        "film": runs.write_film,
    },
    "Models": {
        "eval": models.evaluate_model,
        "compare": models.compare_models,
        "tournament": tournaments.play_tournament,
        "report": models.write_report,
        "export": models.export_model,
    },
    "Rendering and windows": {
        "render": windows.render_world,
        "watch": windows.watch_model,
        "play": windows.play_world,
        "edit": windows.edit_world,
    },
}
for _panel, _commands in _COMMANDS_BY_HELP_PANEL.items():
    for _name, _function in _commands.items():
        app.command(_name, cls=_Command, rich_help_panel=_panel)(_function)


def _expand_arguments() -> list[str]:
    """Return the command-line arguments, with `~` expanded, and on Windows the wildcards `*` and `?`.

    Windows shells do not expand `*.json`. Typer's own expansion would also expand `[1]` and `$x` in a run's name.
    """

    def expand_argument(argument: str) -> list[str]:
        has_wildcard = "*" in argument or "?" in argument
        if os.name == "nt" and has_wildcard and (matches := glob.glob(argument.replace("[", "[[]"))):  # noqa: PTH207
            return sorted(matches)
        return [str(expand_user_path(argument)) if argument.startswith(("~/", "~\\")) else argument]

    return [expanded for argument in sys.argv[1:] for expanded in expand_argument(argument)]


def _skip_final_collection() -> None:
    """Exclude all objects from the garbage collection at exit, unless triton is loaded.

    torch's exporter imports triton, whose bindings report every object that was not collected as a leak.
    """
    if "triton" not in sys.modules:
        gc.freeze()


@propagate_keyboard_interrupt
def main() -> None:
    """Run the command line.

    Exits with status 2 for invalid input, and 1 for a system error such as a full disk. The traceback of an exception
    in a user's script starts at the first frame in that script.
    """
    # Importing Numba and torch creates many long-lived objects. Scanning them for cycles took 0.4 s.
    gc.set_threshold(200_000)
    atexit.register(_skip_final_collection)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *args, **kwargs: print_status(f"warning: {message}")
            app(_expand_arguments(), prog_name="evobot")
    except InputError as error:
        print_status(f"error: {error}")
        sys.exit(2)
    except OSError as error:
        print_status(f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}")
        sys.exit(2 if isinstance(error, _INPUT_OS_ERRORS) else 1)
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        user_frames = list(itertools.dropwhile(lambda frame: frame.filename not in user_script_paths, frames))
        if not user_frames and getattr(error, "filename", None) not in user_script_paths:
            raise
        print_status("".join([*traceback.format_list(user_frames), *traceback.format_exception_only(error)]).rstrip())
        sys.exit(1)
