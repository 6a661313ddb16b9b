"""The commands that train controllers and plot training results."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

import evobot
from evobot.cli.options import (
    AsJson,
    Force,
    Overrides,
    Scheduler,
    Threads,
    WorldName,
    load_python_object,
    open_named_model,
    open_world,
    parse_overrides,
    parse_sweep_values,
)
from evobot.cli.terminal import (
    format_count,
    format_number,
    print_json,
    print_result,
    print_status,
    print_table,
    register_compilation_notice,
    show_progress,
)
from evobot.errors import InputError
from evobot.io.paths import RUNS_DIRECTORY, expand_user_path, find_run_directory, sanitize_file_name
lazy from evobot.evaluation.outcomes import format_summary
lazy from evobot.io.serialization import CHAMPION_FILE_NAME
lazy from evobot.training.evolve import evolve
lazy from evobot.training.run import Interrupted, Run
lazy from evobot.training.run_directory import CHECKPOINT
lazy from evobot.training.sweeps.custom_code import ARGUMENT_BUILDERS
lazy from evobot.training.sweeps.jobs import SOLVED_RUN_SUCCESS_RATE
lazy from evobot.training.sweeps.results import SweepTables
lazy from evobot.visualization.film.recorder import FilmRecorder
lazy from evobot.visualization.plots.charts import FIGURE_SUFFIXES, PlotOptions, save_figure
lazy from evobot.visualization.plots.runs import plot_runs, save_run_images
lazy from evobot.visualization.viewer.training import evolve_in_window


def train_controller(
    world: WorldName,
    out: Annotated[Path | None, Option(metavar="DIR", help="The run directory. Default: runs/NAME.")] = None,
    seed: Annotated[int | None, Option(help="The random seed, which determines the run. Default: 0.")] = None,
    overrides: Overrides = None,
    resume: Annotated[bool, Option("--resume", help="Resume from the checkpoint in DIR, if any.")] = False,
    force: Force = False,
    start_from: Annotated[
        str | None, Option("--from", metavar="MODEL", help="Initialize from this model's weights.")
    ] = None,
    watch: Annotated[
        bool, Option("--watch", help="Play each generation in a window. F switches to full speed.")
    ] = False,
    film: Annotated[
        Path | None, Option(metavar="FILE", help="Write a .gif or .mp4 film of the population over the generations.")
    ] = None,
    threads: Threads = None,
    scheduler: Scheduler = None,
    as_json: AsJson = False,
) -> None:
    """Evolve a controller. Ctrl-C saves a checkpoint, from which --resume continues."""
    name = open_world(world, overrides).name
    out = out or RUNS_DIRECTORY / sanitize_file_name(name)
    recorder = FilmRecorder(film, force) if film else None

    if resume and not (out / CHECKPOINT).exists():
        print_status(f"{out} has no checkpoint to resume, so the run starts at generation 0.")
    register_compilation_notice()
    model = open_named_model(start_from) if start_from else None
    try:
        with show_progress("training") as update_progress:

            def handle_generation(run: Run) -> None:
                if recorder:
                    recorder.record_generation(run)
                rates = run.format_success()
                text = rates if run.others else f"champion {format_number(run.fitness)}, {rates}"
                update_progress(run.progress_fraction, f"generation {run.generation}, {text}")

            settings = {"out": out, "force": force, "resume": resume, "start_from": model, "threads": threads}
            settings |= {
                "changes": parse_overrides(overrides),
                "scheduler": scheduler,
                "seed": seed,
                "callback": handle_generation,
            }
            if watch:
                run, window = evolve_in_window(world, settings)
            else:
                run = evolve(world, **settings)  # type: ignore[arg-type]
                window = None
    except Interrupted as interruption:
        print_status(
            f"Interrupted after generation {interruption.run.generation}. The current champion is saved in "
            f"{out}; continue with --resume."
        )
        raise Exit(130) from None
    _report_training_result(run, out, as_json)
    if recorder:
        print_status(f"Rendering the film {film}.")
        recorder.write_film()
    if window and window.is_open:
        print_status("The window now shows the champion. Close it to exit.")
        window.run_event_loop()


def _report_training_result(run: Run, out: Path, as_json: bool) -> None:
    """Save the plots of the finished `run` in the directory `out`, and print the run's score."""
    save_run_images(run, out)
    if non_finite_count := sum(row["not_finite"] for row in run.history):
        print_status(
            f"warning: {non_finite_count:,} of {run.evaluations:,} scores were NaN or infinite, and were "
            "ranked last; check fitness.formula"
        )
    score = run.model.score
    if as_json:
        if run.opponents:
            score["opponents"] = run.opponents
        for team in (run, *run.others) if run.others else ():
            score["teams"][team.team]["opponents"] = team.opponents
        print_json(
            score
            | {
                "generations": run.generation,
                "evaluations": run.evaluations,
                "seed": run.seed,
                "model": out / CHAMPION_FILE_NAME,
            }
        )
        return
    conditions = (
        f"in {format_count(score['episodes'], 'unseen episode')}" if score["unseen"] else "from the world's own starts"
    )
    if run.opponents:
        conditions = f"for {run.team} against {run.opponents}, {conditions}"
    print_result(
        f"Fitness {format_number(run.fitness)} {conditions}, after generation {run.generation} "
        f"({run.evaluations:,} evaluations)."
    )
    print_result(f"Champion: {out / CHAMPION_FILE_NAME}")
    for team in (run, *run.others):
        if team.assessment:
            prefix = f"{out / team.team}: " if run.others else ""
            print_result(prefix + format_summary(team.assessment))


def sweep_settings(
    worlds: Annotated[list[str], Argument(metavar="WORLD...", help="World files or bundled worlds' names.")],
    out: Annotated[Path | None, Option(metavar="DIR", help="The sweep directory. Default: runs/NAME-sweep.")] = None,
    seeds: Annotated[int, Option(min=1, help="The number of runs per combination, with seeds from 0.")] = 10,
    algorithms: Annotated[str | None, Option(metavar="A,B", help="Short for --vary evolution.algorithm=A,B.")] = None,
    vary: Annotated[
        list[str] | None,
        Option(
            metavar="KEY.PATH=A,B",
            help="The values of one setting. May be repeated. For sensors, controller, fitness or search, each may be "
            "FILE.py:NAME or default.",
        ),
    ] = None,
    overrides: Overrides = None,
    equalize: Annotated[
        bool,
        Option(
            " /--no-equalize", show_default=False, help="Let each algorithm keep its own budget and initialization."
        ),
    ] = True,
    episodes: Annotated[
        int | None, Option(help="The number of test episodes. Default: the largest evolution.validation.")
    ] = None,
    force: Force = False,
    threads: Threads = None,
    scheduler: Scheduler = None,
    as_json: AsJson = False,
) -> None:
    """Train and compare every combination of worlds, settings and seeds. Repeat the command to resume."""
    names = [open_world(world, overrides).name for world in worlds]
    out = out or RUNS_DIRECTORY / sanitize_file_name(f"{'+'.join(names)[:50]}-sweep")
    algorithm_settings = [f"evolution.algorithm={algorithms}"] if algorithms else []
    values_by_key = parse_sweep_values(algorithm_settings + (vary or []))
    choices = {key: _load_custom_code(key, values) for key, values in values_by_key.items()}
    register_compilation_notice()
    with show_progress("sweep") as update_progress:
        result = evobot.sweep(
            worlds,
            seeds=seeds,
            vary=choices,
            equalize=equalize,
            episodes=episodes,
            changes=parse_overrides(overrides),
            out=out,
            force=force,
            threads=threads,
            scheduler=scheduler,
            callback=lambda done, total, text: update_progress(done / max(total, 1), f"run {done}/{total}  {text}"),
        )
    if as_json:
        table_names = ("summary", "comparisons", "not_compared", "equalized", "differences")
        print_json({name: getattr(result, name) for name in table_names} | {"out": out})
        return
    _print_sweep_summary(result, seeds)
    _print_sweep_tests(result)
    if conditions := result.format_conditions():
        print_result(f"\n{conditions}")
    print_result(f"\nThe tables and plot are in {out}")


def _load_custom_code(key: str, values: list[Any]) -> list[Any] | dict[str, Any]:
    """Return the objects that `values` names as FILE.py:NAME, by label, or `values` if it has no such name."""
    references = [str(value).rpartition(":") for value in values]
    if key not in ARGUMENT_BUILDERS or not any(file.lower().endswith(".py") for file, _, _ in references):
        return values
    has_unique_names = len({name for _, _, name in references}) == len(references)
    choices: dict[str, Any] = {}
    for value, (file, _, name) in zip(values, references, strict=True):
        if value == "default":
            choices[value] = None
        elif file.lower().endswith(".py"):
            choices[name if has_unique_names else value] = load_python_object(expand_user_path(file), name, "Code")
        else:
            raise InputError(f"{key}: with custom code, each value must be FILE.py:NAME or default, not {value!r}")
    return choices


def _print_sweep_summary(result: SweepTables, seeds: int) -> None:
    setting_columns = list(result.summary[0])[: list(result.summary[0]).index("runs")]
    figure_columns = [
        "successful_runs", "episode_success_rate", "fitness", "fitness_low", "fitness_high", "evaluations",
        "training_steps", "scored_on",
    ]  # fmt: skip
    columns = setting_columns + [
        name for name in figure_columns if any(row[name] is not None for row in result.summary)
    ]

    def format_cell(row: dict[str, Any], name: str) -> object:
        if row[name] is None:
            return float("nan")
        return f"{row[name]} of {row['runs']}" if name == "successful_runs" else row[name]

    print_table(columns, ([format_cell(row, name) for name in columns] for row in result.summary))
    interval_description = "95% confidence intervals" if seeds >= 6 else "their ranges"
    print_result(f"\nMedians over {format_count(seeds, 'seed')}, with {interval_description}.")
    if "successful_runs" in columns:
        print_result(
            "A run is successful if it reaches evolution.target, or without one, if its champion succeeds in "
            f"{SOLVED_RUN_SUCCESS_RATE:.0%} of the episodes."
        )


def _print_sweep_tests(result: SweepTables) -> None:
    """Print the tests of fitness, and of the success rate between the settings whose fitness does not compare."""
    skipped_pairs = {
        (row["world"], row["first"], row["second"]) for row in result.not_compared if row["measure"] == "fitness"
    }
    tests = [
        row
        for row in result.comparisons
        if row["measure"]
        == ("success_rate" if (row["world"], row["first"], row["second"]) in skipped_pairs else "fitness")
    ]
    if tests:
        columns = ["world", "measure", "first", "second", "a12", "p", "p_holm"]
        print_result("")
        print_table(columns, ([row[name] for name in columns] for row in tests))
        print_result(
            "\nMann-Whitney tests. a12 is the probability that a run of `first` has a higher value than a run of "
            "`second`."
        )


def plot_fitness(
    runs: Annotated[
        list[str],
        Argument(metavar="RUN... [OUT]", help="Run directories, a sweep directory, or names in runs/."),
    ],
    out: Annotated[Path | None, Option(help="A .png, .svg or .pdf file. Default: OUT, or fitness.png.")] = None,
    measure: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="champion, best or mean. For a sweep, also champion_success_rate, or a column of runs.csv such as "
            "fitness or success_rate.",
        ),
    ] = None,
    x: Annotated[str | None, Option("--x", metavar="AXIS", help="steps, evaluations or generation.")] = None,
    title: Annotated[str | None, Option(help="The title, which may be empty. Default: the world's name.")] = None,
    size: Annotated[str | None, Option(metavar="WxH", help="The size in inches, such as 3.5x2.5.")] = None,
    archive: Annotated[bool, Option("--archive", help="Plot one run's archive over its world instead.")] = False,
    force: Force = False,
) -> None:
    """Plot the fitness history of one run, or a measure of several runs or of a sweep."""
    last_path = Path(runs[-1])
    if out is None and len(runs) > 1 and last_path.suffix.lower() in FIGURE_SUFFIXES and not last_path.is_dir():
        out = last_path
        runs = runs[:-1]
    out = out or Path("fitness.png")
    options = PlotOptions(measure=measure, x=x, title=title, size=None if size is None else _parse_size(size))
    directories = [_resolve_run_directory(run) for run in runs]
    save_figure(plot_runs(directories, archive, options), out, force)
    print_result(f"Wrote {out} from {', '.join(map(str, directories))}")


def _parse_size(text: str) -> tuple[float, float]:
    try:
        width, height = map(float, text.lower().replace(",", "x").split("x"))
    except ValueError:
        raise InputError(f"--size: expected WIDTHxHEIGHT in inches, such as 3.5x2.5, not {text!r}") from None
    return width, height


def write_film(
    run: Annotated[str, Argument(metavar="RUN", help="A run directory, or a name in runs/.")],
    out: Annotated[Path, Argument(metavar="OUT", help="A .gif or .mp4 file.")],
    threads: Threads = None,
    force: Force = False,
) -> None:
    """Write a film of a saved run's population over the generations. This repeats the run's training."""
    directory = _resolve_run_directory(run)
    register_compilation_notice()
    with show_progress("repeating") as update_progress:
        evobot.film(
            directory,
            out,
            force=force,
            threads=threads,
            callback=lambda run: update_progress(run.progress_fraction, f"generation {run.generation}"),
        )
    print_result(f"Wrote {out} from {directory}")


def _resolve_run_directory(run: str) -> Path:
    """Return the path `run`, or the run of that name in `RUNS_DIRECTORY` if only the latter exists."""
    return Path(run) if Path(run).exists() or not find_run_directory(run).exists() else find_run_directory(run)
