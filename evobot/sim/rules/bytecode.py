"""Compiles the formulas of a world's rules to instructions for a register machine.

A register holds one value per lane. The first registers are the measures that the rules define, in the order of
`Rules.measures`. Every other result has its own register, as does every constant, which is initialised once.
"""

import enum
from typing import NamedTuple

import numpy as np

from evobot.config import measures
from evobot.config.variables import ValueDistribution
from evobot.expressions.formula import OPERATIONS, ZERO, Formula, Tree, to_boolean_tree
from evobot.sim.core.entities import find_entity_indices, get_entity_entries
from evobot.sim.jit.native_struct import make_record_dtype
from evobot.world.arena import Arena
from evobot.world.compiled import cache_per_world
from evobot.world.names import KINDS, KINDS_BY_QUANTITY, Query
from evobot.world.references import Coordinate, Target, TeamValue

INSTRUCTION = make_record_dtype(op="i8", target="i8", a="i8", b="i8", c="i8")
_LOADABLE_MEASURES = [name for name in measures.ARENA if name not in ("x", "y", "seconds")]  # these have opcodes


class Opcode(enum.IntEnum):
    """Instruction opcodes. Opcodes below EXP are vectorised over lanes. The others execute per active lane."""

    ADD, SUBTRACT, MULTIPLY, DIVIDE, LESS, AT_MOST, EQUAL, MIN, MAX, WHERE, NEGATE, ABS, SQRT, FLOOR = range(14)
    SPEED, TURN, X, Y, SECONDS = range(14, 19)
    EXP, LOG, POWER, SIN, COS = range(19, 24)
    HEADING, STEPS = range(24, 26)  # STEPS is the step count of a full episode
    MEASURE, READING, COMMAND, SAMPLE, SHARED = range(26, 31)  # operand `a` is the index
    DISTANCE, IN, EATEN, TOUCHED, CARRYING, COUNT = range(31, 37)  # on entity group `a`; COUNT's regions are group `b`
    ENTITY_X, ENTITY_Y, SEPARATION = range(37, 40)  # likewise; SEPARATION's other entities are group `b`


class Bytecode(NamedTuple):
    """The compiled rules of a world. Each program is an array of `INSTRUCTION`."""

    registers: np.ndarray  # initial values
    active_register: int  # 1 in the lanes for which a program executes
    begin_program: np.ndarray  # sets the variables to their initial values, and the sums to 0
    update_program: np.ndarray  # after a move: updates the variables, the sums, and then the next three registers
    non_finite_register: int  # NaN if a variable is not finite
    end_register: int
    restart_register: int
    visibility_program: np.ndarray  # before the sensors are read: computes the next two fields' registers
    conditions: list[tuple[int, int]]  # (entity index, register) for each entity with a `when`
    sensors: dict[str, int]  # the register of each formula sensor, by formula text
    measure_program: np.ndarray  # computes the measures of named-entity queries
    reference_program: np.ndarray  # computes the measures of references, once every team has published
    publish_program: np.ndarray  # computes the registers of the next field
    published: list[tuple[int, int]]  # (column of `state.shared`, register) for each value that formulas read
    groups: list[np.ndarray]  # arrays of entity indices
    required_measures: tuple[str, ...]  # the built-in measures that the programs read


class _Assembler:
    def __init__(self, world: Arena) -> None:
        self.world = world
        self.rules = world.rules
        self.named_registers = {name: register for register, name in enumerate(self.rules.measures)}
        self.registers = [0.0] * (len(self.named_registers) + 1)
        self.active_register = len(self.named_registers)
        self.groups = list[np.ndarray]()
        self._code: list[tuple[int, ...]] = []
        self._constants: dict[str, int] = {}
        self._loaded: dict[Tree, int] = {}  # cache for the current program
        self._results: dict[int, tuple[Tree, int]] = {}  # cache for the current formula, by id(tree)

    def finish_program(self) -> np.ndarray:
        """Return the instructions of the current program, and start a new program."""
        code = self._code
        self._code = []
        self._loaded = {}
        return np.array(code, INSTRUCTION)

    def compile_formula(self, tree: Tree) -> int:
        """Emit the instructions that evaluate `tree`, and return the index of the result register."""
        self._results = {}
        return self._compile_node(tree)

    def compile_assignment(self, name: str, tree: Tree) -> None:
        """Emit the instructions that assign the value of `tree` to `name` in the active lanes."""
        self._emit_instruction(
            Opcode.WHERE,
            self.active_register,
            self.compile_formula(tree),
            self.named_registers[name],
            target=self.named_registers[name],
        )

    def _emit_instruction(self, opcode: Opcode, *operands: int, target: int | None = None) -> int:
        if target is None:
            target = len(self.registers)
            self.registers.append(0.0)
        self._code.append((opcode, target, *operands, 0, 0, 0)[:5])
        return target

    def _compile_node(self, tree: Tree) -> int:
        kind, *arguments = tree
        if kind == "number":
            if repr(arguments[0]) not in self._constants:
                self._constants[repr(arguments[0])] = len(self.registers)
                self.registers.append(arguments[0])
            return self._constants[repr(arguments[0])]
        if kind not in OPERATIONS:
            if tree not in self._loaded:
                self._loaded[tree] = (
                    self._compile_name(*arguments)
                    if kind == "name"
                    else self._emit_instruction(Opcode[kind.upper()], *arguments)
                )
            return self._loaded[tree]
        if id(tree) not in self._results:
            operands = list(map(self._compile_node, arguments))
            if kind == "power" and arguments[1] == ("number", 2.0):
                kind = "multiply"
                operands = operands[:1] * 2
            self._results[id(tree)] = tree, self._emit_instruction(Opcode[kind.upper()], *operands)
        return self._results[id(tree)][1]

    def _compile_name(self, name: str) -> int:
        if name in self.rules.queries:
            return self._compile_query(self.rules.queries[name], self.named_registers[name])
        if name in self.rules.references:
            return self._compile_reference(self.rules.references[name], self.named_registers[name])
        if name in self.named_registers:
            return self.named_registers[name]
        if name in _LOADABLE_MEASURES:
            return self._emit_instruction(Opcode.MEASURE, list(measures.ARENA).index(name))
        if name in self.rules.commands:
            return self._emit_instruction(Opcode.COMMAND, self.rules.commands.index(name))
        turn_speed = ("multiply", ("name", "turn"), ("number", float(np.radians(self.world.robot.axle / 2))))
        derived = {
            "dt": ("number", self.world.step_seconds),
            "left_wheel": ("subtract", ("name", "speed"), turn_speed),
            "right_wheel": ("add", ("name", "speed"), turn_speed),
        }
        return self._compile_node(derived[name]) if name in derived else self._emit_instruction(Opcode[name.upper()])

    def _compile_reference(self, reference: Target, target: int) -> int:
        if isinstance(reference, TeamValue):
            return self._emit_instruction(Opcode.SHARED, list_shared_values(self.world).index(reference), target=target)
        first_group = len(self.groups)
        names = [reference.entity] if isinstance(reference, Coordinate) else reference
        self.groups += [find_entity_indices(self.world, name, *KINDS) for name in names]
        opcode = Opcode[f"ENTITY_{reference.axis.upper()}"] if isinstance(reference, Coordinate) else Opcode.SEPARATION
        return self._emit_instruction(opcode, first_group, len(self.groups) - 1, target=target)

    def _compile_query(self, query: Query, target: int) -> int:
        first_group = len(self.groups)
        self.groups.append(
            find_entity_indices(self.world, query.name, *KINDS_BY_QUANTITY.get(query.quantity, ["object"]))
        )
        if query.region:
            self.groups.append(find_entity_indices(self.world, query.region, *KINDS_BY_QUANTITY["in"]))
        return self._emit_instruction(Opcode[query.quantity.upper()], first_group, len(self.groups) - 1, target=target)


@cache_per_world
def list_shared_values(world: Arena) -> list[TeamValue]:
    """Return the teams' values that any formula reads, in the order of the columns of `state.shared`."""
    targets = (target for view in world.team_views for target in view.rules.references.values())
    return sorted({target for target in targets if isinstance(target, TeamValue)})


@cache_per_world
def compile_bytecode(world: Arena) -> Bytecode:
    """Return the bytecode for the rules of `world`. The result is cached per world."""
    assembler = _Assembler(world)
    rules = assembler.rules
    dt = ("name", "dt")
    for index, (name, variable) in enumerate(world.variables.items()):
        assembler.compile_assignment(name, _build_initial_value_tree(variable.start, index))
    for name in rules.sums:
        assembler.compile_assignment(name, ZERO)
    begin_program = assembler.finish_program()

    for name, formula in rules.steps.items():
        assembler.compile_assignment(name, formula.tree)
    for name, formula in rules.sums.items():
        term = ("divide", formula.tree, ("steps",)) if formula.is_mean else ("multiply", formula.tree, dt)
        assembler.compile_assignment(name, ("add", ("name", name), term))
    non_finite_tree: Tree = ZERO
    for name in rules.steps:
        non_finite_tree = ("add", non_finite_tree, ("multiply", ("name", name), ZERO))
    non_finite_register = assembler.compile_formula(non_finite_tree)
    end_register = assembler.compile_formula(_build_condition_tree(rules.end_when))
    restart_register = assembler.compile_formula(_build_condition_tree(rules.restart_when))
    update_program = assembler.finish_program()

    condition_registers = {
        key: assembler.compile_formula(_build_condition_tree(formula))
        for key, formula in rules.presence_conditions.items()
    }
    conditions = [
        (entity, condition_registers[entry.key])
        for entity, entry in enumerate(get_entity_entries(world))
        if entry.key in condition_registers
    ]
    sensors = {text: assembler.compile_formula(formula.tree) for text, formula in rules.sensors.items()}
    visibility_program = assembler.finish_program()

    for name in rules.queries:
        assembler.compile_formula(("name", name))
    measure_program = assembler.finish_program()
    for name in rules.references:
        assembler.compile_formula(("name", name))
    reference_program = assembler.finish_program()

    shared = list_shared_values(world)
    own_values = {column: value.name for column, value in enumerate(shared) if value.team_index == world.team_index}
    published = [(column, assembler.compile_formula(("name", name))) for column, name in own_values.items()]
    step_names = {name for formula in rules.formulas for name in formula.names}
    step_names |= set(own_values.values()) if is_sharing_in_steps(world) else set()
    required_measures = tuple(name for name in _LOADABLE_MEASURES if name in step_names)
    return Bytecode(
        registers=np.array(assembler.registers),
        active_register=assembler.active_register,
        begin_program=begin_program,
        update_program=update_program,
        non_finite_register=non_finite_register,
        end_register=end_register,
        restart_register=restart_register,
        visibility_program=visibility_program,
        conditions=conditions,
        sensors=sensors,
        measure_program=measure_program,
        reference_program=reference_program,
        publish_program=assembler.finish_program(),
        published=published,
        groups=assembler.groups,
        required_measures=required_measures,
    )


def is_sharing_in_steps(world: Arena) -> bool:
    """Return whether any team's per-step formulas read a team's value."""
    formulas = (formula for view in world.team_views for formula in view.rules.formulas)
    return any(isinstance(target, TeamValue) for formula in formulas for target in formula.references.values())


def _build_condition_tree(formula: Formula | None) -> Tree:
    return to_boolean_tree(formula.tree) if formula else ZERO


def _build_initial_value_tree(start: float | ValueDistribution, index: int) -> Tree:
    if not isinstance(start, ValueDistribution):
        return ("number", float(start))
    uniform_sample = ("sample", index)
    if start.between:
        low, high = start.between
        return ("add", ("number", low), ("multiply", uniform_sample, ("number", high - low)))
    choices = start.one_of or ()
    tree: Tree = ("number", choices[-1])
    for choice_index in reversed(range(len(choices) - 1)):
        tree = (
            "where",
            ("less", uniform_sample, ("number", (choice_index + 1) / len(choices))),
            ("number", choices[choice_index]),
            tree,
        )
    return tree
