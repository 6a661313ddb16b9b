"""The bytecode interpreter, which executes eight lanes at a time in float64, with NumPy's NaN semantics.

Each program is a component of its own, so that the interpreter is compiled for two functions only.
"""

import math
from dataclasses import dataclass

import numpy as np

from evobot.sim.core.data import ArenaScene, ArenaState
from evobot.sim.jit.decorators import compiled, inlined
from evobot.sim.jit.lanes import GROUP_SIZE, get_lane_group
from evobot.sim.jit.native_struct import NativeStruct, Row
from evobot.sim.jit.vector import Vector, maximum, minimum, where
from evobot.sim.rules.bytecode import Bytecode, Opcode
from evobot.sim.rules.values import evaluate_query, load_operand
from evobot.sim.state import get_register, get_register_group


@dataclass(frozen=True)
class InterpreterData(NativeStruct):
    """A program, with the mask register and entity groups that its instructions refer to."""

    instructions: np.ndarray
    active_register: int  # 1 in the lanes for which the program executes
    members: np.ndarray  # the concatenated entity indices of all groups
    group_offsets: np.ndarray  # the start offset of each group in `members`, and the final end offset


def build_interpreter_data(bytecode: Bytecode, instructions: np.ndarray) -> InterpreterData:
    """Return the data of a component that executes `instructions`, which are one of the programs of `bytecode`."""
    members = np.concatenate([np.empty(0, np.int64), *bytecode.groups])
    return InterpreterData(instructions, bytecode.active_register, members, np.cumsum([0, *map(len, bytecode.groups)]))


def execute_in_lane(scene: ArenaScene, state: ArenaState, machine: InterpreterData, lane: int) -> None:
    """Execute the program for only `lane`. This is a component's `begin` or `measure` function."""
    first_lane = lane - lane % GROUP_SIZE
    for other_lane in range(first_lane, first_lane + GROUP_SIZE):
        get_register(state, machine.active_register, other_lane).value = other_lane == lane
    _execute_program(scene, state, machine, first_lane, first_lane + GROUP_SIZE)


def execute_in_running_lanes(scene: ArenaScene, state: ArenaState, machine: InterpreterData) -> None:
    """Execute the program for the lanes whose episodes are running. This is a component's `step` function."""
    for first_lane in range(0, len(state.episodes), GROUP_SIZE):
        running = get_lane_group(state.episodes, first_lane).running
        get_register_group(state, machine.active_register, first_lane).value = running
    _execute_program(scene, state, machine, 0, len(state.episodes))


@compiled
def _execute_program(
    scene: ArenaScene, state: ArenaState, machine: InterpreterData, first_lane: int, end_lane: int
) -> None:
    """Execute the program for the lanes in [`first_lane`, `end_lane`), which must be whole lane groups.

    Variables and measures are unchanged in inactive lanes.
    """
    program = machine.instructions
    for index in range(len(program)):
        instruction = program[index]
        opcode = instruction.op
        target = instruction.target
        a = instruction.a
        b = instruction.b
        c = instruction.c
        if opcode < Opcode.SPEED:
            for group_start in range(first_lane, end_lane, GROUP_SIZE):
                x = get_register_group(state, a, group_start).value
                y = get_register_group(state, b, group_start).value
                get_register_group(state, target, group_start).value = _evaluate_arithmetic(
                    opcode, x, y, get_register_group(state, c, group_start).value
                )
        elif opcode < Opcode.EXP:
            for group_start in range(first_lane, end_lane, GROUP_SIZE):
                get_register_group(state, target, group_start).value = _load_motion_value(
                    scene, state, group_start, opcode
                )
        else:
            for lane in range(first_lane, end_lane):
                if get_register(state, machine.active_register, lane).value:
                    get_register(state, target, lane).value = _evaluate_scalar_instruction(
                        scene, state, machine, instruction, lane
                    )


@inlined
def _evaluate_arithmetic(opcode: int, a: Vector, b: Vector, c: Vector) -> Vector:
    if opcode == Opcode.ADD:
        return a + b
    if opcode == Opcode.SUBTRACT:
        return a - b
    if opcode == Opcode.MULTIPLY:
        return a * b
    if opcode == Opcode.DIVIDE:
        return a / b
    if opcode == Opcode.LESS:
        return where(a < b, 1.0, 0.0)
    if opcode == Opcode.AT_MOST:
        return where(a <= b, 1.0, 0.0)
    if opcode == Opcode.EQUAL:
        return where(a == b, 1.0, 0.0)
    if opcode == Opcode.MIN:
        return where(a == a, minimum(a, b), a)
    if opcode == Opcode.MAX:
        return where(a == a, maximum(a, b), a)
    if opcode == Opcode.WHERE:
        return where(a == 0, c, b)
    if opcode == Opcode.NEGATE:
        return -a
    if opcode == Opcode.ABS:
        return abs(a)
    return np.sqrt(a) if opcode == Opcode.SQRT else np.floor(a)


@inlined
def _load_motion_value(scene: ArenaScene, state: ArenaState, first_lane: int, opcode: int) -> Vector:
    robots = get_lane_group(state.bodies, first_lane)
    if opcode == Opcode.X:
        return robots.x
    if opcode == Opcode.Y:
        return robots.y
    if opcode == Opcode.SECONDS:
        return get_lane_group(state.episodes, first_lane).step / (1 / scene.dt)
    if opcode == Opcode.SPEED:
        return ((robots.x - robots.last_x) * robots.cos + (robots.y - robots.last_y) * robots.sin) / scene.dt
    return (robots.angle - robots.last_angle) * (180 / math.pi / scene.dt)


@inlined
def _evaluate_scalar_instruction(
    scene: ArenaScene, state: ArenaState, machine: InterpreterData, instruction: Row, lane: int
) -> float:
    if instruction.op >= Opcode.DISTANCE:
        offsets = machine.group_offsets
        members = machine.members
        entities = members[offsets[instruction.a] : offsets[instruction.a + 1]]
        regions = members[offsets[instruction.b] : offsets[instruction.b + 1]]
        return evaluate_query(scene, state, lane, instruction.op, entities, regions)
    if instruction.op >= Opcode.HEADING:
        return load_operand(scene, state, lane, instruction.op, instruction.a)
    a = get_register(state, instruction.a, lane).value
    if instruction.op == Opcode.EXP:
        return np.exp(a)
    if instruction.op == Opcode.LOG:
        return np.log(a)
    if instruction.op == Opcode.POWER:
        return np.power(a, get_register(state, instruction.b, lane).value)
    return np.sin(np.radians(a)) if instruction.op == Opcode.SIN else np.cos(np.radians(a))
