"""Formulas: expressions restricted to arithmetic over named values.

Python's parser reads the text, which is then checked and reduced to a tree of the few `OPERATIONS`. None of it is run
as Python. NumPy evaluates the tree over whole episodes, and `sim/rules` turns it into bytecode for the step.
"""

import ast
import fnmatch
import functools
import math
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from evobot.errors import suggest_choice
from evobot.issues import IssueCode, KeyPath, WorldError

# ("number", value), ("name", text), ("reading", index), or one of OPERATIONS and then its arguments.
Tree = tuple[Any, ...]
OPERATIONS: dict[str, Callable[..., Any]] = {
    "add": np.add, "subtract": np.subtract, "multiply": np.multiply, "divide": np.divide, "power": np.power,
    "less": lambda a, b: np.less(a, b) * 1.0, "at_most": lambda a, b: np.less_equal(a, b) * 1.0,
    "equal": lambda a, b: np.equal(a, b) * 1.0, "min": np.minimum, "max": np.maximum, "where": np.where,
    "negate": np.negative, "abs": np.abs, "sqrt": np.sqrt, "floor": np.floor, "exp": np.exp, "log": np.log,
    "sin": lambda a: np.sin(np.radians(a)), "cos": lambda a: np.cos(np.radians(a)),
}  # fmt: skip
# The most common operations as Python source for floats, with NumPy's treatment of NaN and of division by 0.
_SCALAR_TEMPLATES = {
    "add": "{} + {}", "subtract": "{} - {}", "multiply": "{} * {}", "negate": "-{}", "abs": "abs({})",
    "divide": "{0} / {1} if {1} else {0} * (inf if str({1}) == '0.0' else -inf)",
    "less": "1.0 if {} < {} else 0.0", "at_most": "1.0 if {} <= {} else 0.0", "equal": "1.0 if {} == {} else 0.0",
    "min": "{0} if {0} <= {1} or {0} != {0} else {1}", "max": "{0} if {0} >= {1} or {0} != {0} else {1}",
    "where": "{1} if {0} else {2}",
}  # fmt: skip
# The argument count of each function, or None for two or more.
FUNCTIONS = dict.fromkeys(("abs", "sqrt", "floor", "exp", "log", "sin", "cos", "total", "mean", "reading"), 1) | {
    "min": None, "max": None, "clip": 3, "where": 3,
}  # fmt: skip
ZERO = ("number", 0.0)
ONE = ("number", 1.0)
_ARITHMETIC = {ast.Add: "add", ast.Sub: "subtract", ast.Mult: "multiply", ast.Div: "divide", ast.Pow: "power"}
_COMPARISONS: dict[type, Callable[[Tree, Tree], Tree]] = {
    ast.Lt: lambda a, b: ("less", a, b),
    ast.Gt: lambda a, b: ("less", b, a),
    ast.LtE: lambda a, b: ("at_most", a, b),
    ast.GtE: lambda a, b: ("at_most", b, a),
    ast.Eq: lambda a, b: ("equal", a, b),
    ast.NotEq: lambda a, b: ("subtract", ONE, ("equal", a, b)),
}
_SYNTAX_HINTS = {
    " = ": "to compare, write ==",
    "!(?!=)": "for !, write not",
    "&&": "for &&, write and",
    r"\|\|": "for ||, write or",
}
_MAX_DEPTH = 100


class Reference(NamedTuple):
    """`first.second` in a formula, or `distance(first, second)`."""

    first: str
    second: str
    is_distance: bool = False

    @property
    def name(self) -> str:
        """The name of its measure."""
        return f"distance({self.first}, {self.second})" if self.is_distance else f"{self.first}.{self.second}"


class Scope(NamedTuple):
    """The names and inputs that a formula may reference."""

    names: Collection[str]
    readings: Sequence[str] | None = None  # the inputs' names, in a step's formula
    step: Scope | None = None  # in a formula over whole episodes, the scope inside `total` and `mean`
    hints: Mapping[str, str] = {}  # the error message for each name that is known but unavailable
    has_fractions: bool = False  # whether a 0-or-1 measure is the fraction of a team's robots for which it is 1
    resolve_reference: Callable[[Reference], Any] | None = None  # returns its target, or raises ValueError


def to_boolean_tree(tree: Tree) -> Tree:
    """Return a tree that evaluates to 1 where `tree` is neither 0 nor NaN, and otherwise to 0."""
    return tree if tree[0] in ("less", "at_most", "equal") else ("less", ZERO, ("abs", tree))


def _clip_to_unit(tree: Tree) -> Tree:
    """Return a tree for the value of `tree` clipped to [0, 1], in which NaN is 0."""
    return ("where", ("less", ZERO, tree), ("min", tree, ONE), ZERO)


def _parse_unvalidated(text: str) -> ast.Expression | None:
    try:
        return ast.parse(" ".join(text.lower().split()), mode="eval")
    except SyntaxError, ValueError, RecursionError, MemoryError:
        return None


def find_names(text: str) -> set[str]:
    """Return the measures and variables that the formula `text` reads, or none if `text` has a syntax error."""
    tree = _parse_unvalidated(text)
    names = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)} if tree else set()
    return names - FUNCTIONS.keys()


def prefix_names(text: str, owner: str) -> str:
    """Return the formula `text` as the other team reads it, where `owner` is its name for this team.

    `text` is returned unchanged if it has a syntax error.
    """

    class Prefixer(ast.NodeTransformer):
        def visit_Name(self, node: ast.Name) -> ast.AST:
            return node if node.id in FUNCTIONS else ast.Attribute(ast.Name(owner), node.id)

        def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
            return ast.Name(node.attr) if ast.unparse(node.value) == owner else node

        def visit_Call(self, node: ast.Call) -> ast.AST:
            return node if ast.unparse(node.func) == "distance" else self.generic_visit(node)

    tree = _parse_unvalidated(text)
    return ast.unparse(Prefixer().visit(tree)) if tree else text


def is_same_expression(first: str, second: str) -> bool:
    """Return whether two formulas have the same syntax tree, ignoring spacing, case and redundant brackets."""
    first_tree, second_tree = _parse_unvalidated(first), _parse_unvalidated(second)
    return first_tree is not None and second_tree is not None and ast.compare(first_tree, second_tree)


class Formula:
    """A validated formula. Calling it with measure arrays by name returns an array of the same shape."""

    def __init__(self, text: str, scope: Scope, path: KeyPath = (), *, is_success: bool = False) -> None:
        """Parse `text`.

        `and`, `or` and `not` are graded in a success formula, and wherever measures are fractions of a team: they
        give the minimum, the maximum and the complement of values clipped to [0, 1]. An operand then counts exactly
        as it would alone, so adding a condition with `and` never turns a failure into a success.

        Raises:
            WorldError: `text` is not arithmetic over the names in `scope`. The issue has `path`.
        """
        self._is_graded = is_success or scope.has_fractions
        self.text = " ".join(text.lower().split())
        self.names: set[str] = set()
        self.is_mean = False  # whether it is the argument of `mean`, and so is averaged instead of integrated
        self.sums: dict[str, Formula] = {}  # the argument of each `total(...)` and `mean(...)`, by its measure name
        self.references: dict[str, Any] = {}  # the target of each `Reference`, by its measure name
        self._scope = scope
        self._path = path
        try:
            if "#" in re.sub("'[^']*'|\"[^\"]*\"", "", text):  # Python would drop the rest as a comment
                raise ValueError("cannot contain '#'; move comments to a \"description\" key")
            self._syntax_tree = ast.parse(self.text, mode="eval").body
            self.tree = self._convert_node(self._syntax_tree, 0)
        except SyntaxError as error:
            hint = next((f"; {hint}" for pattern, hint in _SYNTAX_HINTS.items() if re.search(pattern, self.text)), "")
            raise WorldError.from_issue(path, IssueCode.SYNTAX, f"cannot parse {text!r}: {error.msg}{hint}") from None
        except WorldError:
            raise
        except (ValueError, OverflowError) as error:
            raise WorldError.from_issue(path, IssueCode.INVALID_VALUE, str(error)) from None
        if scope.step and "invalid" in scope.names:  # an invalid episode scores NaN under every formula
            self.tree = ("where", self._resolve_name("invalid"), ("number", math.nan), self.tree)

    def __call__(self, values: Mapping[str, np.ndarray]) -> np.ndarray:
        """Evaluate the formula elementwise over `values`, which are arrays of one shape by measure name."""
        if self.tree[0] == "name":
            return np.array(values[self.tree[1]], float)
        with np.errstate(all="ignore"):  # a score that is not finite ranks last
            return _evaluate_tree(self.tree, values, {}) + np.zeros(next(iter(values.values())).shape)

    def is_met(self, values: Mapping[str, np.ndarray]) -> np.ndarray:
        """Return where a success formula, or a clause of one, is met: its value is at least 1."""
        return self(values) >= 1

    @functools.cached_property
    def clauses(self) -> tuple[Formula, ...]:
        """The operands of the outermost `and`, or () if the outermost operation is another."""
        match self._syntax_tree:
            case ast.BoolOp(op=ast.And(), values=operands):
                return tuple(
                    Formula(ast.unparse(operand), self._scope, self._path, is_success=self._is_graded)
                    for operand in operands
                )
        return ()

    def compile_scalar_function(self, names: Sequence[str]) -> Callable[[Sequence[float]], float]:
        """Return the formula as a function of one episode's values, in the order of `names`.

        It uses Python's float arithmetic, which on scalars is twenty times as fast as NumPy's.
        """
        lines: list[str] = []
        result = _generate_source(self.tree, names, lines, {})
        namespace: dict[str, Any] = OPERATIONS | {"inf": math.inf, "nan": math.nan, "abs": abs, "errstate": np.errstate}
        body = "".join(f" {line}\n" for line in lines)
        exec(f"def evaluate_formula(values):\n{body} return {result}", namespace)
        return namespace["evaluate_formula"]

    def _convert_node(self, node: ast.AST, depth: int) -> Tree:
        if depth > _MAX_DEPTH:
            raise ValueError(f"is nested more than {_MAX_DEPTH} levels deep")

        def convert_children(*nodes: ast.AST) -> list[Tree]:
            return [self._convert_node(child, depth + 1) for child in nodes]

        match node:
            case ast.Constant(value=int() | float() as value):
                return ("number", float(value))
            case ast.Constant(value=value):
                raise ValueError(f"{value!r} is not a number")
            case ast.Name(id=name):
                return self._resolve_name(name)
            case ast.Attribute(value=ast.Name(id=owner), attr=name) if self._scope.resolve_reference:
                return self._convert_reference(Reference(owner, name))
            case ast.Call(func=ast.Name(id="distance"), args=arguments) if self._scope.resolve_reference:
                if len(arguments) != 2 or not all(isinstance(argument, ast.Name) for argument in arguments):
                    raise ValueError("distance takes the names of two teams or entities, as in distance(ball, net)")
                return self._convert_reference(Reference(ast.unparse(arguments[0]), ast.unparse(arguments[1]), True))
            case ast.BinOp(op=ast.Mod()):
                a, b = convert_children(node.left, node.right)
                return ("subtract", a, ("multiply", b, ("floor", ("divide", a, b))))
            case ast.BinOp() if type(node.op) in _ARITHMETIC:
                return (_ARITHMETIC[type(node.op)], *convert_children(node.left, node.right))
            case ast.UnaryOp(op=ast.Not()):
                (operand,) = convert_children(node.operand)
                return (
                    "subtract",
                    ONE,
                    _clip_to_unit(("abs", operand)) if self._is_graded else to_boolean_tree(operand),
                )
            case ast.UnaryOp(op=ast.USub()):
                return ("negate", *convert_children(node.operand))
            case ast.UnaryOp(op=ast.UAdd()):
                return convert_children(node.operand)[0]
            case ast.BoolOp():
                operands = [self._convert_to_truth_value(operand) for operand in convert_children(*node.values)]
                return _build_balanced_tree("min" if isinstance(node.op, ast.And) else "max", operands)
            case ast.Compare() if all(type(op) in _COMPARISONS for op in node.ops):
                operands = convert_children(node.left, *node.comparators)
                return _build_balanced_tree(
                    "min", [_COMPARISONS[type(op)](*operands[i : i + 2]) for i, op in enumerate(node.ops)]
                )
            case ast.IfExp():
                raise ValueError("conditional expressions are not supported; write where(condition, if_true, if_false)")
            case ast.Call(keywords=[]):
                return self._convert_call(ast.unparse(node.func), node.args, convert_children)
        raise ValueError(
            f"{self.text!r} may contain only measures, numbers, + - * / % **, comparisons, and, or, not "
            f"and the functions {', '.join(FUNCTIONS)}"
        )

    def _convert_reference(self, reference: Reference) -> Tree:
        assert self._scope.resolve_reference
        self.references[reference.name] = self._scope.resolve_reference(reference)
        self.names.add(reference.name)
        return ("name", reference.name)

    def _convert_to_truth_value(self, tree: Tree) -> Tree:
        return _clip_to_unit(tree) if self._is_graded else to_boolean_tree(tree)

    def _convert_call(self, name: str, arguments: list[ast.expr], convert_children: Callable[..., list[Tree]]) -> Tree:
        if name not in FUNCTIONS:
            raise ValueError(f"unknown function {name!r}; {suggest_choice(name, FUNCTIONS)}")
        if (argument_count := FUNCTIONS[name]) and len(arguments) != argument_count:
            noun = "argument" if argument_count == 1 else "arguments"
            raise ValueError(f"{name} takes {argument_count} {noun}, not {len(arguments)}")
        if name in ("total", "mean"):
            return self._convert_aggregate(name, arguments[0])
        if name == "reading":
            first, *others = self._resolve_readings(arguments[0])
            if others:
                raise ValueError(
                    f"reading({ast.unparse(arguments[0])}) matches several inputs; use it in min() or max()"
                )
            return first
        if argument_count:
            trees = convert_children(*arguments)
            if name == "where" and self._scope.has_fractions:
                return _blend_branches(*trees)
            return ("min", ("max", *trees[:2]), trees[2]) if name == "clip" else (name, *trees)
        trees = []
        for argument in arguments:
            match argument:
                case ast.Call(func=ast.Name(id="reading"), args=[selector], keywords=[]):
                    trees += self._resolve_readings(selector)
                case _:
                    trees += convert_children(argument)
        if not trees or (len(trees) == 1 and trees[0][0] != "reading"):
            raise ValueError(f"{name} takes 2 or more arguments, not {len(trees)}")
        return _build_balanced_tree(name, trees)

    def _convert_aggregate(self, function: str, argument: ast.expr) -> Tree:
        if not self._scope.step:
            raise ValueError(
                f"{function}() is only valid in an arena's fitness, and cannot be nested; accumulate in a variable"
            )
        name = f"{function}({ast.unparse(argument)})"
        self.sums[name] = Formula(ast.unparse(argument), self._scope.step, self._path)
        self.sums[name].is_mean = function == "mean"
        self.names.add(name)
        return ("name", name)

    def _resolve_readings(self, selector: ast.expr) -> list[Tree]:
        """Return a tree for each input that `selector` matches, by index or by a glob pattern of its name."""
        names = self._scope.readings
        value = getattr(selector, "value", None)
        if names is None:
            raise ValueError("reading() is a per-step value; in the fitness, wrap it in total() or mean()")
        if isinstance(value, int) and value < len(names):
            return [("reading", value)]
        if not isinstance(value, str):
            raise ValueError(f"reading() takes an input's name in quotes, or its index from 0 to {len(names) - 1}")
        if matches := [("reading", i) for i, name in enumerate(names) if fnmatch.fnmatchcase(name, value)]:
            return list(matches)
        raise ValueError(f"the robot has no input {value!r}; {suggest_choice(value, names)}")

    def _resolve_name(self, name: str) -> Tree:
        scope = self._scope
        if name in scope.names:
            self.names.add(name)
            return ("name", name)
        if scope.step and name in scope.step.names:
            raise ValueError(f"{name!r} is a per-step value; in the fitness, wrap it in total() or mean()")
        if name in scope.hints:
            raise WorldError.from_issue(self._path, IssueCode.MISSING_ENTITY, scope.hints[name])
        raise WorldError.from_issue(
            self._path, IssueCode.UNKNOWN_NAME, f"unknown measure {name!r}; {suggest_choice(name, scope.names)}"
        )


def _blend_branches(condition: Tree, if_true: Tree, if_false: Tree) -> Tree:
    """Return `where` for a fraction of a team: each branch is weighted by the fraction that takes it."""
    weight = _clip_to_unit(("abs", condition))
    remainder = ("subtract", ONE, weight)
    # A branch with no weight may be infinite, so it is left out instead of being multiplied by 0.
    true_term = ("where", weight, ("multiply", weight, if_true), ZERO)
    false_term = ("where", remainder, ("multiply", remainder, if_false), ZERO)
    return ("add", true_term, false_term)


def _build_balanced_tree(operation: str, trees: list[Tree]) -> Tree:
    """Combine `trees` with the binary `operation`, splitting them in halves to keep the depth logarithmic."""
    half = len(trees) // 2
    return (
        (operation, _build_balanced_tree(operation, trees[:half]), _build_balanced_tree(operation, trees[half:]))
        if half
        else trees[0]
    )


def _evaluate_tree(tree: Tree, values: Mapping[str, np.ndarray], cache: dict[int, Any]) -> Any:
    """Evaluate `tree` with NumPy. `cache` holds results by `id`, since `%` and chained comparisons reuse subtrees."""
    if tree[0] in ("number", "name"):
        return tree[1] if tree[0] == "number" else values[tree[1]]
    if id(tree) not in cache:
        cache[id(tree)] = OPERATIONS[tree[0]](*[_evaluate_tree(child, values, cache) for child in tree[1:]])
    return cache[id(tree)]


def _generate_source(tree: Tree, names: Sequence[str], lines: list[str], cache: dict[int, str]) -> str:
    """Append the Python statements that evaluate `tree` to `lines`, and return an expression for its value.

    The generated source contains no user-supplied text.
    """
    if tree[0] in ("number", "name"):
        return repr(tree[1]) if tree[0] == "number" else f"values[{names.index(tree[1])}]"
    if id(tree) not in cache:
        arguments = [_generate_source(child, names, lines, cache) for child in tree[1:]]
        cache[id(tree)] = name = f"v{len(cache)}"
        if tree[0] in _SCALAR_TEMPLATES:
            lines.append(f"{name} = {_SCALAR_TEMPLATES[tree[0]].format(*arguments)}")
        else:
            lines.append(f"with errstate(all='ignore'): {name} = float({tree[0]}({', '.join(arguments)}))")
    return cache[id(tree)]
