"""The commands that list, create, validate and import world files."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from evobot.cli.options import AsJson, Force, Overrides, WorldName, open_world, print_world_warnings
from evobot.cli.terminal import print_json, print_result, print_status, print_table
from evobot.io.paths import RUNS_DIRECTORY, list_bundled_files
lazy from evobot.config.json_text import format_json
lazy from evobot.config.schema import format_schema
lazy from evobot.importers import import_world
lazy from evobot.importers.interior_region import parse_point
lazy from evobot.resolve.world_files import create_world_file


def list_resources(as_json: AsJson = False) -> None:
    """List the bundled worlds, the bundled models and the runs in runs/."""
    worlds = {
        name: json.loads(path.read_bytes())["description"]
        for name, path in list_bundled_files("worlds", ".json").items()
    }
    models = list(list_bundled_files("models", ".safetensors"))
    runs = sorted(path.parent.name for path in RUNS_DIRECTORY.glob("*/champion.*"))
    if as_json:
        print_json({"worlds": worlds, "models": models, "runs": runs})
        return
    print_table(("world", "task"), ((name, text.split(". ")[0].rstrip(".")) for name, text in worlds.items()))
    print_result(f"\nBundled models: {', '.join(models)}\nRuns in {RUNS_DIRECTORY}/: {', '.join(runs) or 'none yet'}")


def write_new_world(
    name: Annotated[str, Argument(metavar="NAME", help="The output file. .json is appended if missing.")],
    source: Annotated[str | None, Option("--from", metavar="WORLD", help="A world to copy.")] = None,
    force: Force = False,
) -> None:
    """Write a template world that references the JSON Schema, for completion and validation in an editor."""
    path = create_world_file(name, source, force)
    print_result(f"Wrote {path}. Next: evobot edit {path}, or evobot train {path}")


def check_world(world: WorldName, overrides: Overrides = None, as_json: AsJson = False) -> None:
    """Validate a world, and print its errors, or the world with all defaults resolved."""
    resolved_world = open_world(world, overrides)
    print_world_warnings(resolved_world)
    print(
        format_json(resolved_world.to_dict(), ascii_only=True) if not as_json else json.dumps(resolved_world.to_dict())
    )


def import_world_file(
    file: Annotated[
        Path,
        Argument(
            metavar="FILE", help="An aitk world (.json), a ROS map (.yaml), or an image of a floor plan or a track."
        ),
    ],
    out: Annotated[Path, Argument(metavar="OUT.json", help="The output world file.")],
    width: Annotated[float | None, Option(help="The width that an image represents, in centimetres.")] = None,
    inside: Annotated[
        str | None,
        Option(
            metavar="X,Y",
            help=(
                "A point inside the start region: in metres in a ROS map's frame, or in centimetres from an "
                "image's bottom left corner. With --track, a point on the road or in its infield, in pixels if there "
                "is no --width."
            ),
        ),
    ] = None,
    walls: Annotated[
        str | None, Option(metavar="dark|light", help="The shade of wall pixels. Default: detected.")
    ] = None,
    floor_color: Annotated[
        str | None,
        Option(metavar="COLORS", help="An image's floor colours, such as 5a5a5a or white,tan. Other pixels are walls."),
    ] = None,
    min_wall: Annotated[
        float | None,
        Option(metavar="CM", help="Ignore thinner lines in an image, such as door swings, furniture and text."),
    ] = None,
    track: Annotated[
        bool, Option("--track", help="Find a closed road, and add a car that laps it. --width is then optional.")
    ] = False,
    clockwise: Annotated[bool, Option("--clockwise", help="With --track, lap clockwise.")] = False,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Convert an aitk world, a ROS map, or an image of a floor plan or a race track to a world file."""
    point = None if inside is None else parse_point(inside)
    unsupported_features, region, size, summary = import_world(
        file,
        out,
        width,
        force,
        inside=point,
        walls=walls,
        min_wall=min_wall,
        floor_color=floor_color,
        track=track,
        clockwise=clockwise,
    )
    for line in unsupported_features:
        print_status(f"not carried over: {line}")
    if as_json:
        result = {"world": out, "not_carried_over": unsupported_features, "inside": region and region.to_dict()}
        print_json(result | ({"track": summary.to_dict()} if summary else {}))
    else:
        print_result(f"Wrote {out} from {file}: {size[0] / 100:,.4g} x {size[1] / 100:,.4g} m")
        details = region or summary
        for line in details.format_lines() if details else ():
            print_result(line)


def print_schema() -> None:
    """Print the JSON Schema of world files."""
    print(format_schema(), end="")
