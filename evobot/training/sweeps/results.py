"""Builds the tables of a sweep from its finished runs."""

import warnings
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

lazy import pandas as pd

from evobot.errors import InputError, suggest_choice
from evobot.evaluation.statistics import Row, compare_pairs, select_pairs, summarize_runs
from evobot.evaluation.tables import encode_rows
from evobot.names import qualify_name
from evobot.training.opponents import describe_opponents
from evobot.training.sweeps.comparability import find_mismatched_keys, get_criteria
from evobot.training.sweeps.conditions import compare_conditions, format_conditions, list_condition_rows
from evobot.training.sweeps.directory import COMPARISONS_CSV, CONDITIONS_CSV, CURVES_CSV, RUNS_CSV, SUMMARY_CSV, Tables
from evobot.training.sweeps.jobs import FinishedRun
from evobot.world import World
from evobot.world.arena import Arena

_TABLE_NAMES = {
    "runs": RUNS_CSV,
    "summary": SUMMARY_CSV,
    "comparisons": COMPARISONS_CSV,
    "curves": CURVES_CSV,
    "conditions": CONDITIONS_CSV,
}


@dataclass(frozen=True, kw_only=True)
class SweepTables:
    """The result tables of a sweep.

    Attributes:
        runs: A row for each run.
        summary: A row for each combination of a world and settings.
        comparisons: A row for each measure and pair of comparable settings in a world.
        not_compared: The other pairs, with the keys that give them different scales as `differences`.
        equalized: The `world`, `key` and `value` of each condition that all the settings share.
        differences: The `world`, `key` and `values`, by setting, of each condition that differs between settings.
        curves: A row for each generation of each run.
    """

    runs: list[Row]
    summary: list[Row]
    comparisons: list[Row]
    not_compared: list[Row]
    equalized: list[Row]
    differences: list[Row]
    curves: list[Row] = field(repr=False)

    @property
    def conditions(self) -> list[Row]:
        """`equalized` and `differences` as one table."""
        return list_condition_rows(self.equalized, self.differences)

    def format_conditions(self) -> str:
        """Return `equalized` and `differences` as the text that the command prints."""
        return format_conditions(self.equalized, self.differences)

    def to_frame(self, table: str = "runs") -> pd.DataFrame:
        """Return `table`, which is "runs", "summary", "comparisons", "curves" or "conditions", as a DataFrame."""
        if table not in _TABLE_NAMES:
            raise InputError(f"table: unknown table {table!r}; {suggest_choice(table, _TABLE_NAMES)}")
        return pd.DataFrame(getattr(self, table))


def build_tables(runs: Sequence[FinishedRun]) -> SweepTables:
    """Return the tables of `runs`."""
    has_teams = any(len(run.job.world.team_sizes) > 1 for run in runs)
    run_rows = _build_run_rows(runs, has_teams)
    groups: dict[str, dict[str, list[FinishedRun]]] = defaultdict(lambda: defaultdict(list))
    row_groups: dict[str, dict[str, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for run, row in zip(runs, run_rows, strict=True):
        groups[row["world"]][run.job.setting.label].append(run)
        row_groups[row["world"]][run.job.setting.label].append(row)
    summary, comparisons, not_compared, equalized, differences = [], [], [], [], []
    for name, world_groups in groups.items():
        for label, (first_run, *_) in world_groups.items():
            team_columns = _get_team_columns(first_run.job.world, is_final=True) if has_teams else {}
            statistics = summarize_runs(row_groups[name][label])
            summary.append(first_run.job.setting.columns | team_columns | statistics | _get_test_columns(first_run))
        tests, skipped_pairs = _compare_settings(world_groups, row_groups[name])
        comparisons += [{"world": name} | row for row in tests]
        not_compared += [{"world": name} | row for row in skipped_pairs]
        equal_rows, different_rows = compare_conditions(name, world_groups)
        equalized += equal_rows
        differences += different_rows
    return SweepTables(
        runs=run_rows,
        summary=summary,
        comparisons=comparisons,
        not_compared=not_compared,
        equalized=equalized,
        differences=differences,
        curves=_build_curve_rows(runs, has_teams),
    )


def encode_tables(tables: SweepTables) -> Tables:
    """Return the CSV file of each table that has rows."""
    return {file: encode_rows(rows) for name, file in _TABLE_NAMES.items() if (rows := getattr(tables, name))}


def warn_of_skipped_tests(not_compared: Sequence[Row]) -> None:
    """Issue one warning for each world and measure that has pairs of settings without a test."""
    groups = defaultdict(list)
    for row in not_compared:
        groups[row["world"], row["measure"]].append(row)
    for (world_name, measure), rows in groups.items():
        keys = dict.fromkeys(key for row in rows for key in row["differences"])
        pairs = f"{len(rows):,} pairs of settings" if len(rows) > 1 else f"{rows[0]['first']} and {rows[0]['second']}"
        warnings.warn(
            f"{world_name}: {measure} does not compare, and is not tested, between {pairs}: they differ in "
            f"{', '.join(keys)}",
            stacklevel=5,
        )


def _build_run_rows(runs: Sequence[FinishedRun], has_teams: bool) -> list[Row]:
    """Return the rows of runs.csv. A measure whose name is already a column gets the column `measure.NAME`."""
    measures = dict.fromkeys(name for run in runs for name in run.job.world.measures)
    coevolved_teams = dict.fromkeys(name for run in runs for name in run.outcome["score"].get("teams", ()))
    rows = []
    for run in runs:
        job = run.job
        score = run.outcome["score"]
        last_generation = run.outcome["history"][-1]
        team_columns = _get_team_columns(job.world, is_final=True) if has_teams else {}
        row = job.setting.columns | {"seed": job.seed} | team_columns
        row |= {
            "fitness": score["fitness"],
            "success": run.outcome["success"],
            "success_rate": score.get("success"),
            "generations": last_generation["generation"],
            "evaluations": last_generation["evaluations"],
            "wall_seconds": round(run.outcome["wall_seconds"], 3),
            "folder": run.directory,
        }
        for team in coevolved_teams:
            team_score = score.get("teams", {}).get(team, {})
            row[f"teams.{team}.fitness"] = team_score.get("fitness")
            row[f"teams.{team}.success_rate"] = team_score.get("success")
        row |= {"training_steps": run.training_steps} | _get_test_columns(run)
        rows.append(row | {qualify_name(name, row): score["measures"].get(name) for name in measures})
    return rows


def _build_curve_rows(runs: Sequence[FinishedRun], has_teams: bool) -> list[Row]:
    """Return the rows of curves.csv. A column that a run's history lacks is None."""
    empty_row = dict.fromkeys([*(key for run in runs for key in run.outcome["history"][0]), "steps"])
    rows = []
    for run in runs:
        world = run.job.world
        history = run.outcome["history"]
        team_columns = _get_team_columns(world, is_final=False) if has_teams else {}
        columns = run.job.setting.columns | {"seed": run.job.seed} | team_columns | empty_row
        source = f"{world.validation_episodes:,} validation episodes" if world.is_random else _describe_starts(world)
        success_rates = run.outcome.get("validation_success_rates", [None] * len(history))
        rows += [
            columns | generation | {"champion_success_rate": success_rate, "champion_scored_on": source}
            for generation, success_rate in zip(history, success_rates, strict=True)
        ]
    return rows


def _get_test_columns(run: FinishedRun) -> Row:
    """Return the columns that say which episodes the final scores of `run` are from."""
    world = run.job.world
    count = run.outcome["score"]["episodes"]
    source = f"{count:,} unseen test episodes" if world.is_random else _describe_starts(world)
    return {"test_episodes": count, "scored_on": source}


def _describe_starts(world: World) -> str:
    return "the training start" if world.start_count == 1 else f"the {world.start_count:,} training starts"


def _get_team_columns(world: World, *, is_final: bool) -> Row:
    """Return the `team` and `opponents` columns of a row."""
    team = world.team if isinstance(world, Arena) else None
    return {"team": team or "", "opponents": describe_opponents(world, is_final=is_final)}


def _compare_settings(
    groups: Mapping[str, Sequence[FinishedRun]], row_groups: Mapping[str, Sequence[Row]]
) -> tuple[list[Row], list[Row]]:
    """Return the significance tests and incomparable pairs of one world. Both arguments are keyed by label."""
    criteria = {label: get_criteria(runs[0].job.setting) for label, runs in groups.items()}
    for label, runs in groups.items():
        if any(run.training_steps is None for run in runs):
            criteria[label]["training_steps"] = None
    tests, skipped_pairs = [], []
    for measure in next(iter(criteria.values())):
        pairs = []
        for first, second in select_pairs(list(groups)):
            first_criteria, second_criteria = criteria[first][measure], criteria[second][measure]
            if first_criteria is None or second_criteria is None:
                continue
            if keys := find_mismatched_keys(first_criteria, second_criteria):
                skipped_pairs.append({"measure": measure, "first": first, "second": second, "differences": keys})
            else:
                pairs.append((first, second))
        for test in compare_pairs(row_groups, measure, pairs):
            sources = dict.fromkeys(row_groups[test[side]][0]["scored_on"] for side in ("first", "second"))
            is_test_score = measure in ("fitness", "success_rate")
            tests.append(test | {"scored_on": " and ".join(sources) if is_test_score else "training"})
    return tests, skipped_pairs
