"""Interval arithmetic on formulas: bounds on the values that a rule can take at any time in an episode.

Bounds are conservative. An unsupported operation or an unknown name is unbounded.
"""

import math
from collections import Counter
from collections.abc import Callable, Mapping
from typing import NamedTuple

from evobot.expressions.formula import Formula, Tree


class Interval(NamedTuple):
    """A closed interval of real numbers."""

    low: float
    high: float

    def contains(self, value: float) -> bool:
        return self.low <= value <= self.high


UNBOUNDED = Interval(-math.inf, math.inf)
_UPDATES_BEFORE_WIDENING = 3


def _compute_hull(*values: float) -> Interval:
    return UNBOUNDED if any(map(math.isnan, values)) else Interval(min(values), max(values))


def _multiply_intervals(a: Interval, b: Interval) -> Interval:
    return _compute_hull(*(x * y if x and y else 0.0 for x in a for y in b))


def _divide_intervals(a: Interval, b: Interval) -> Interval:
    return UNBOUNDED if b.contains(0) else _compute_hull(*(x / y for x in a for y in b))


def _compare_equal(a: Interval, b: Interval) -> Interval:
    return Interval(a.low == a.high == b.low == b.high, a.low <= b.high and b.low <= a.high)


def _select_interval(condition: Interval, if_true: Interval, if_false: Interval) -> Interval:
    if not condition.contains(0):
        return if_true
    return if_false if condition == (0, 0) else _compute_hull(*if_true, *if_false)


_OPERATIONS: dict[str, Callable[..., Interval]] = {
    "add": lambda a, b: _compute_hull(a.low + b.low, a.high + b.high),
    "subtract": lambda a, b: _compute_hull(a.low - b.high, a.high - b.low),
    "multiply": _multiply_intervals,
    "divide": _divide_intervals,
    "less": lambda a, b: Interval(a.high < b.low, a.low < b.high),
    "at_most": lambda a, b: Interval(a.high <= b.low, a.low <= b.high),
    "equal": _compare_equal,
    "min": lambda a, b: Interval(min(a.low, b.low), min(a.high, b.high)),
    "max": lambda a, b: Interval(max(a.low, b.low), max(a.high, b.high)),
    "where": _select_interval,
    "negate": lambda a: Interval(-a.high, -a.low),
    "abs": lambda a: Interval(max(a.low, -a.high, 0), max(a.high, -a.low)),
    "floor": lambda a: Interval(*(math.floor(end) if math.isfinite(end) else end for end in a)),
}


def compute_bounds(formula: Formula, bounds: Mapping[str, Interval]) -> Interval:
    """Return an interval that contains every value of `formula` while each name stays within its `bounds`."""
    results: dict[int, Interval] = {}  # by identity, because `%` and chained comparisons share subtrees

    def visit_node(tree: Tree) -> Interval:
        operation, *arguments = tree
        if operation == "number":
            return Interval(arguments[0], arguments[0])
        if operation == "name":
            return bounds.get(arguments[0], UNBOUNDED)
        if operation not in _OPERATIONS:
            return UNBOUNDED
        if id(tree) not in results:
            results[id(tree)] = _OPERATIONS[operation](*map(visit_node, arguments))
        return results[id(tree)]

    return visit_node(formula.tree)


def propagate_variables(steps: Mapping[str, Formula], initial_bounds: Mapping[str, Interval]) -> dict[str, Interval]:
    """Return `initial_bounds`, with each variable's interval widened to bound it after any number of steps.

    Args:
        steps: The step formula of each variable that has one.
        initial_bounds: The bounds of each variable's initial value, and of each measure over the whole episode.
    """
    bounds = dict(initial_bounds)
    update_counts = Counter[str]()
    has_changed = True
    while has_changed:
        has_changed = False
        for name, formula in steps.items():
            old = bounds[name]
            new = _compute_hull(*old, *compute_bounds(formula, bounds))
            if new == old:
                continue
            update_counts[name] += 1
            if update_counts[name] > _UPDATES_BEFORE_WIDENING:
                low = -math.inf if new.low < old.low else old.low
                high = math.inf if new.high > old.high else old.high
                new = Interval(low, high)
            bounds[name] = new
            has_changed = True
    return bounds
