"""The commands that render to a file or open a window."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import evobot
from evobot.cli.options import (
    Episode,
    Episodes,
    Force,
    ModelName,
    ModelOption,
    Overrides,
    Seconds,
    Seed,
    WorldName,
    WorldOption,
    Worst,
    open_model_and_world,
    open_named_model,
    open_world,
    parse_episode_selection,
)
from evobot.cli.terminal import print_result, register_compilation_notice
lazy from evobot.visualization.editor.window import Editor
lazy from evobot.visualization.viewer.play import get_play_mode
lazy from evobot.visualization.viewer.race import find_default_opponent

RenderSeed = Annotated[int | None, Option(min=0, help="The random seed. Default: 0, or the run's seed for a replay.")]


def render_world(
    world_name: WorldName,
    out: Annotated[Path, Argument(metavar="OUT", help="A .png, .svg, .pdf, .gif or .mp4 file.")],
    model_name: ModelOption = None,
    seconds: Seconds = None,
    seed: RenderSeed = None,
    episode: Episode = None,
    worst: Worst = False,
    episodes: Episodes = None,
    start: Annotated[int, Option(min=0, help="The index of the start pose in a video.")] = 0,
    width: Annotated[int, Option(help="The output width in pixels.")] = 800,
    net: Annotated[bool, Option(help="Show the network panel in a video.")] = True,
    overrides: Overrides = None,
    force: Force = False,
) -> None:
    """Render a world, a model's trajectories, or a video of one episode. No display is required."""
    register_compilation_notice()
    world = open_world(world_name, overrides)
    evobot.render(
        world,
        out,
        open_named_model(model_name, world) if model_name else None,
        seconds=seconds,
        seed=seed,
        episode=parse_episode_selection(episode, worst),
        episodes=episodes,
        start=start,
        width=width,
        net=net,
        force=force,
    )
    print_result(f"Wrote {out}")


def watch_model(
    model_name: ModelName,
    world: WorldOption = None,
    episode: Episode = None,
    worst: Worst = False,
    episodes: Episodes = None,
    seconds: Seconds = None,
    seed: RenderSeed = None,
    overrides: Overrides = None,
) -> None:
    """Run a model in a window, or replay the episodes of `eval`. Supports pausing, stepping and dragging the robot."""
    register_compilation_notice()
    model, resolved_world = open_model_and_world(model_name, world, overrides)
    episode_selection = parse_episode_selection(episode, worst)
    evobot.watch(model, resolved_world, episode=episode_selection, episodes=episodes, seconds=seconds, seed=seed)


def play_world(world_name: WorldName, model: ModelOption = None, seed: Seed = 0, overrides: Overrides = None) -> None:
    """Control one robot with the arrow keys, or race against a model or the bot in a runner world."""
    register_compilation_notice()
    world = open_world(world_name, overrides)
    mode = get_play_mode(world)
    opponent_name = model or (find_default_opponent(world) if mode.has_opponent else None)
    opponent = open_named_model(opponent_name, world) if opponent_name else None
    mode.create_window(opponent, seed).run_event_loop()


def edit_world(world: WorldName) -> None:
    """Edit a world in a window, and evolve a controller in it while editing."""
    register_compilation_notice()
    Editor(world).run_event_loop()
