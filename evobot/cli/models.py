"""The commands that score and export models."""

import math
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import evobot
from evobot.cli.options import (
    AsJson,
    Episodes,
    EpisodeSeed,
    Force,
    ModelName,
    Overrides,
    Seconds,
    Threads,
    WorldOption,
    open_model_and_world,
    open_named_model,
)
from evobot.cli.terminal import (
    format_count,
    format_number,
    print_json,
    print_result,
    print_status,
    print_table,
    register_compilation_notice,
)
from evobot.errors import InputError, suggest_choice
from evobot.names import qualify_name
lazy from evobot.controllers.model import Model
lazy from evobot.evaluation.assessment import Assessment, assess, validate_step_table
lazy from evobot.evaluation.outcomes import format_percentage, format_summary
lazy from evobot.evaluation.robustness import evaluate_robustness
lazy from evobot.evaluation.tables import save_frame
lazy from evobot.visualization.plots.charts import plot_episode_values, save_figure
lazy from evobot.world import World

_MAX_LISTED_EPISODES = 5  # of the failed episodes, in the output of `eval`


def evaluate_model(
    model_name: ModelName,
    world_name: WorldOption = None,
    episodes: Episodes = None,
    seconds: Seconds = None,
    seed: EpisodeSeed = None,
    overrides: Overrides = None,
    faults: Annotated[bool, Option("--faults", help="Report the effect of each hardware fault on the score.")] = False,
    csv: Annotated[Path | None, Option(metavar="FILE", help="Write a CSV file with one row per episode.")] = None,
    steps: Annotated[Path | None, Option(metavar="FILE", help="Write a CSV file with one row per step.")] = None,
    threads: Threads = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Evaluate a model on episodes that were not used in its training."""
    register_compilation_notice()
    model, world = open_model_and_world(model_name, world_name, overrides)
    options: dict[str, Any] = {"episodes": episodes, "seconds": seconds, "seed": seed, "threads": threads}
    if faults and (csv or steps):
        raise InputError("--faults cannot be combined with --csv or --steps; run them separately")
    if faults:
        return _print_robustness(model, world, options, as_json)
    if steps:
        validate_step_table(model, world, episodes, seconds, seed)
    result = assess(model, world, **options)
    _write_tables(result, csv, steps, force)
    worst_episodes = result.worst[: result.failed.sum()][:_MAX_LISTED_EPISODES].tolist()
    if as_json:
        spread = {
            name: {"deviation": estimate.deviation, "interval": [estimate.low, estimate.high]}
            for name, estimate in result.estimates.items()
        }
        print_json(result.to_summary() | {"spread": spread, "worst": worst_episodes, "model": model.path})
        return
    if teams := list(model.score.get("teams") or ()):
        print_result(f"Results for team {teams[0]}. For another team, append its name, as in {model_name}/{teams[-1]}.")
    print_result(format_summary(result))
    fitness = "No fitness was computed" if math.isnan(result.fitness) else f"Fitness {format_number(result.fitness)}"
    episode_count = format_count(result.episodes, "unseen episode" if result.unseen else "episode")
    print_result(f"{fitness} in {episode_count} of {result.seconds:g} s.")
    if worst_episodes:
        replay_options = {"--world": world_name, "--episodes": episodes, "--seconds": seconds, "--seed": seed}
        print_result(f"The worst episodes are {', '.join(map(str, worst_episodes))}. To replay them:")
        print_result(f"  {_format_watch_command(model_name, replay_options, overrides or [])}")
    _print_estimates(result)


def _format_watch_command(model_name: str, options: Mapping[str, object], overrides: list[str]) -> str:
    """Return the shell command that replays the worst episodes. Options whose value is None are omitted."""
    arguments = [model_name]
    for option, value in options.items():
        if value is not None:
            arguments += [option, str(value)]
    for override in overrides:
        arguments += ["--set", override]
    return f"evobot watch {shlex.join(arguments)} --worst"


def _print_estimates(result: Assessment) -> None:
    all_estimates = result.estimates
    rows = [(name, *all_estimates[name]) for name in result.world.reported_measures]
    if result.unseen:
        print_result("")
        print_table(("measure", "mean", "deviation", "95% from", "to"), rows)
    else:
        print_result("The world is deterministic, so these results may not generalize to other starts or layouts.\n")
        print_table(("measure", "mean", "deviation"), (row[:3] for row in rows))


def _write_tables(result: Assessment, episodes_path: Path | None, steps_path: Path | None, force: bool) -> None:
    if episodes_path:
        save_frame(result.to_frame(), episodes_path, force)
        print_status(f"Wrote {episodes_path}")
    if steps_path:
        save_frame(result.steps_frame(), steps_path, force)
        print_status(f"Wrote {steps_path}")


def _print_robustness(model: Model, world: World, options: dict[str, Any], as_json: bool) -> None:
    results = list(evaluate_robustness(model, world, **options))
    if as_json:
        summaries = [
            {"fault": fault, "strength": strength} | result.to_summary() for fault, strength, result in results
        ]
        print_json({"faults": summaries})
        return
    baseline_fitness = results[1].result.fitness
    rows = [
        (
            fault,
            "" if strength is None else f"{strength:g}",
            "" if math.isnan(result.success) else f"{format_percentage(result.success)}%",
            result.fitness,
            result.fitness - baseline_fitness,
            f"{format_percentage(result.measures['touched'])}%",
        )
        for fault, strength, result in results
    ]
    print_table(("fault", "strength", "success", "fitness", "against none", "touched"), rows)
    print_result("\nEach fault is applied separately, on the same episodes. To train with one, set it under `robot`.")


def compare_models(
    model_names: Annotated[
        list[str], Argument(metavar="MODEL...", help="The models. All run in the first model's world.")
    ],
    world_name: WorldOption = None,
    episodes: Episodes = None,
    seconds: Seconds = None,
    seed: EpisodeSeed = None,
    plot: Annotated[Path | None, Option(help="Write a per-episode plot to this .png, .svg or .pdf file.")] = None,
    measure: Annotated[str | None, Option(help="The measure to plot. Default: score or displacement.")] = None,
    threads: Threads = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Evaluate several models on identical unseen episodes."""
    register_compilation_notice()
    first_model, world = open_model_and_world(model_names[0], world_name, None)
    models = {
        name: first_model if name == model_names[0] else open_named_model(name, first_model.adapt_world(world))
        for name in model_names
    }
    seed = first_model.seed if seed is None else seed
    measure = measure or world.default_plot_measure
    if measure not in world.measures:
        raise InputError(f"unknown measure {measure!r}; {suggest_choice(measure, world.measures)}")
    results = {
        name: assess(model, world, episodes=episodes, seconds=seconds, seed=seed, threads=threads)
        for name, model in models.items()
    }
    if plot:
        values = {name: result.values[measure] for name, result in results.items()}
        save_figure(plot_episode_values(f"{world.name}: the same episodes", measure, values), plot, force)
    if as_json:
        print_json({name: result.to_summary() for name, result in results.items()})
        return
    columns = [
        {"success": result.success, "fitness": result.fitness, "episodes": result.episodes}
        | {qualify_name(name, ("episodes",)): value for name, value in result.measures.items()}
        for result in results.values()
    ]
    print_table(("mean", *results), ((name, *(column[name] for column in columns)) for name in columns[0]))


def write_report(
    model_name: ModelName,
    out: Annotated[Path, Argument(metavar="OUT", help="An .html file.")],
    world_name: WorldOption = None,
    episodes: Episodes = None,
    seconds: Seconds = None,
    seed: EpisodeSeed = None,
    overrides: Overrides = None,
    force: Force = False,
) -> None:
    """Write a self-contained HTML report with a model's score, training curves, failures and episode replays."""
    register_compilation_notice()
    model, world = open_model_and_world(model_name, world_name, overrides)
    evobot.report(model, out, world, episodes=episodes, seconds=seconds, seed=seed, force=force)
    print_result(f"Wrote {out}")


def export_model(
    model_name: ModelName,
    out: Annotated[Path, Argument(metavar="OUT", help="A .pt2, .pt, .onnx, .h, .py or .js file.")],
    world_name: WorldOption = None,
    overrides: Overrides = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Export a model to a format that runs without evobot, with a manifest of its inputs and outputs.

    With --world, a .py export of a model that uses a known map contains the walls of that world.
    """
    if ".py:" in model_name.lower():
        raise InputError(
            f"{model_name}: a function has no weights to export; for a module, use evobot.export in Python"
        )
    model, world = open_model_and_world(model_name, world_name, overrides)
    manifest = evobot.export(model, out, world=world, force=force)
    if as_json:
        print_json({"model": model.path, "out": out, "manifest": manifest})
    else:
        print_result(f"Wrote {out}. {manifest} describes its inputs and outputs.")
