"""Confidence intervals of means and medians, and significance tests between a sweep's settings."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
lazy from scipy.stats import mannwhitneyu

Row = dict[str, Any]
_Z_SCORE_95 = 1.96
_MAX_SETTINGS_FOR_ALL_PAIRS = 30  # above this count, each setting is compared only with the first


class Estimate(NamedTuple):
    """A sample mean with its standard deviation and 95% confidence interval.

    Attributes:
        mean: The sample mean.
        deviation: The standard deviation of the sample.
        low: The lower bound of the confidence interval of the mean.
        high: The upper bound of that interval.
    """

    mean: float
    deviation: float
    low: float
    high: float


def estimate_mean(values: np.ndarray) -> Estimate:
    """Return the mean of `values` with its 95% confidence interval.

    Binary samples use the Wilson interval, which remains valid at 0% and 100%. Other samples use the normal
    approximation.
    """
    with np.errstate(all="ignore"):
        count = len(values)
        mean = float(values.mean())
        deviation = float(values.std(ddof=1)) if count > 1 else 0.0
    if np.isin(values, (0, 1)).all():
        denominator = 1 + _Z_SCORE_95**2 / count
        center = (mean + _Z_SCORE_95**2 / (2 * count)) / denominator
        half_width = _Z_SCORE_95 * math.sqrt(mean * (1 - mean) / count + _Z_SCORE_95**2 / (4 * count**2)) / denominator
        return Estimate(mean, deviation, max(0.0, center - half_width), min(1.0, center + half_width))
    half_width = _Z_SCORE_95 * deviation / math.sqrt(count)
    return Estimate(mean, deviation, mean - half_width, mean + half_width)


def estimate_median(values: Sequence[float]) -> tuple[float, float, float]:
    """Return the median and the bounds of its distribution-free 95% interval, from order statistics.

    For fewer than 6 values, the bounds are the minimum and the maximum.
    """
    sorted_values = sorted(values)
    count = len(values)
    tail_probabilities = itertools.accumulate(math.comb(count, below) / 2**count for below in range(count))
    trim_count = max(0, sum(tail <= 0.025 for tail in tail_probabilities) - 1)
    return float(np.median(sorted_values)), sorted_values[trim_count], sorted_values[-1 - trim_count]


def summarize_runs(runs: Sequence[Row]) -> Row:
    """Return the summary.csv row for one setting's `runs`. A figure is None if the runs have no values for it.

    `success` and `successful_runs` count runs. `episode_success_rate` is the median run's fraction of episodes.
    """
    successes = [bool(run["success"]) for run in runs if run["success"] is not None]
    result: Row = {"runs": len(runs), "success": np.mean(successes).item() if successes else None}
    for name in ("fitness", "evaluations"):
        result |= zip(
            (name, f"{name}_low", f"{name}_high"), estimate_median(_get_sortable_values(runs, name)), strict=True
        )
    result["successful_runs"] = sum(successes) if successes else None
    rates = [run["success_rate"] for run in runs if run["success_rate"] is not None]
    names = ("episode_success_rate", "episode_success_rate_low", "episode_success_rate_high")
    result |= zip(names, estimate_median(rates) if rates else (None, None, None), strict=True)
    step_counts = [run["training_steps"] for run in runs]
    result["training_steps"] = None if None in step_counts else float(np.median(step_counts))
    return result


def select_pairs(labels: Sequence[str]) -> list[tuple[str, str]]:
    """Return all pairs of `labels`, or only pairs with `labels[0]` above `_MAX_SETTINGS_FOR_ALL_PAIRS` labels."""
    pair_count = len(labels) - 1 if len(labels) > _MAX_SETTINGS_FOR_ALL_PAIRS else None
    return list(itertools.islice(itertools.combinations(labels, 2), pair_count))


def compare_pairs(groups: Mapping[str, Sequence[Row]], measure: str, pairs: Sequence[tuple[str, str]]) -> list[Row]:
    """Return a two-sided Mann-Whitney U test of `measure` for each pair of keys of `groups`.

    `a12` is Vargha and Delaney's effect size: the probability that a run of the first group has the larger value, with
    ties weighted 0.5. `p_holm` is `p` after Holm's correction for the number of pairs.
    """
    rows = []
    for first, second in pairs:
        first_values = _get_sortable_values(groups[first], measure)
        second_values = _get_sortable_values(groups[second], measure)
        test = mannwhitneyu(first_values, second_values)
        row: Row = {"measure": measure, "first": first, "second": second}
        row |= {"first_median": float(np.median(first_values)), "second_median": float(np.median(second_values))}
        is_constant = len({*first_values, *second_values}) == 1
        p = 1.0 if is_constant else float(test.pvalue)  # SciPy gives no p-value if all values are equal
        rows.append(
            row
            | {
                "u": float(test.statistic),
                "a12": float(test.statistic) / (len(first_values) * len(second_values)),
                "p": p,
            }
        )
    adjusted_p = 0.0
    for rank, row in enumerate(sorted(rows, key=lambda row: row["p"])):
        row["p_holm"] = adjusted_p = min(max(adjusted_p, (len(rows) - rank) * row["p"]), 1.0)
    return rows


def _get_sortable_values(runs: Sequence[Row], name: str) -> list[float]:
    """Return the column `name` of `runs`, with NaN replaced by -inf so that it ranks last."""
    return [-math.inf if math.isnan(run[name]) else run[name] for run in runs]
