"""Generation of a controller as one Python or JavaScript file, with a `Controller` class that holds its state."""

import json
import textwrap
from importlib import resources
from string import Template

import torch

from evobot.exporters.codegen.graph import Translation
from evobot.exporters.codegen.languages import PYTHON, Language
from evobot.exporters.codegen.navigation import (
    generate_planner_source,
    get_navigation_parameters,
    list_required_arguments,
)
from evobot.exporters.manifest import Manifest, build_input_table, format_summary_lines, get_drive_parameters
from evobot.world import World


def generate_script(program: torch.export.ExportedProgram, world: World, manifest: Manifest, language: Language) -> str:
    """Return the source of a script in `language` that implements `program`.

    Raises:
        InputError: An operation has no translation. The message names the operation's layer.
    """
    is_python = language is PYTHON
    comment_marker = "#" if is_python else "//"
    indent = "" if is_python else "  "
    translation = Translation(program, language)
    template = (
        resources.files("evobot.exporters.codegen") / "templates" / f"controller.{'py' if is_python else 'js'}.txt"
    )
    drive = get_drive_parameters(world)
    inputs = "".join(f"\n    {json.dumps(row)}," for row in build_input_table(world))
    planner = generate_planner_source(world) if is_python else ""
    summary_lines = format_summary_lines(manifest, "step")
    if is_python and (arguments := list_required_arguments(world)):
        summary_lines.insert(2, f"On a robot, call Controller.compute_command instead, with {', '.join(arguments)}.")
    return Template(template.read_text("utf-8")).substitute(
        comment="\n".join(f"{comment_marker} {line}".rstrip() for line in summary_lines),
        step_seconds=world.step_seconds,
        inputs=textwrap.indent(f"[{inputs}\n]", indent).lstrip(),
        input_names=json.dumps([entry.name for entry in world.inputs]),
        outputs=len(world.outputs),
        state_size=manifest["state_size"],
        drive=json.dumps({key: float(value) for key, value in drive._asdict().items()} if drive else {}),
        navigation=json.dumps(get_navigation_parameters(world)),
        planner=planner,
        navigator="Navigator()" if planner else "None",
        constants=textwrap.indent("\n".join(translation.constants), indent),
        statements=textwrap.indent("\n".join(translation.statements), "    "),
    )
