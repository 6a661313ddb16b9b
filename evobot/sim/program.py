"""Links a world's simulator from components, each of which is compiled and cached separately.

A component is a sensor, a drive, a controller, the physics or a metric. Each has a `NativeStruct` of its data, and a
few functions that take `(scene, state, data)`. A program lists their addresses by phase, for `step.py` to call. Thus a
world compiles only the components that it uses, and a change to its numeric parameters requires no recompilation.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from typing import NamedTuple, NoReturn

import numpy as np

from evobot.sim.jit.addresses import get_checked_address
from evobot.sim.jit.native_struct import NativeStruct, make_record_dtype
from evobot.sim.jit.precompiler import Call, precompile_calls
from evobot.sim.state import State

ComponentFunction = Callable[..., None]
# Three addresses, and the range of the batch's lanes that the state covers.
_CALL = make_record_dtype(function="i8", state="i8", data="i8", first_lane="i8", end_lane="i8")
_RULE_PHASES = ("rules", "publication", "activation")


class Component(NamedTuple):
    """The data and the functions of one simulation component. Each function takes `(scene, state, data)`."""

    data: NativeStruct  # its settings, and any state that no other component needs
    step: ComponentFunction | None = None  # runs once per control step, for all lanes
    begin: ComponentFunction | None = None  # also takes a lane, in which an episode begins
    measure: ComponentFunction | None = None  # also takes a lane, whose measures it updates
    measures: tuple[str, ...] = ()  # the names of the measures that `measure` or `step` writes
    restart: ComponentFunction | None = None  # also takes a lane, whose robot returns to its start pose
    required_measures: tuple[str, ...] = ()  # other components' measures, which must be current whenever it runs


class PhaseComponents(NamedTuple):
    """Components, grouped by the phase in which their `step` runs."""

    sense: Sequence[Component] = ()
    act: Sequence[Component] = ()
    opponents: Sequence[Component] = ()  # the controllers of the other teams
    actuate: Sequence[Component] = ()
    physics: Sequence[Component] = ()
    task: Sequence[Component] = ()
    rules: Sequence[Component] = ()
    publication: Sequence[Component] = ()  # runs before and after `rules`
    activation: Sequence[Component] = ()
    termination: Sequence[Component] = ()


class ComponentGroup(NamedTuple):
    """Components and the state that they operate on, which covers the batch's lanes from `first_lane`."""

    state: State
    first_lane: int
    components: PhaseComponents


type _GroupedComponent = tuple[ComponentGroup, Component]


@dataclass(frozen=True)
class Program(NativeStruct):
    """Arrays of `_CALL` records, which are valid while the scene and the groups that were linked are alive."""

    scene: int
    begin: np.ndarray
    sense: np.ndarray
    act: np.ndarray
    opponents: np.ndarray
    actuate: np.ndarray
    physics: np.ndarray
    task: np.ndarray
    rule_inputs: np.ndarray  # the `measure` functions whose results the rules read
    rules: np.ndarray
    restart: np.ndarray
    publication: np.ndarray
    activation: np.ndarray
    termination: np.ndarray
    measure: np.ndarray
    pose: np.ndarray

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Program holds raw memory addresses, so it cannot be copied or pickled")


EMPTY_PROGRAM = Program(0, *(np.empty(0, _CALL) for _ in fields(Program)[1:]))  # has the Numba type of every program


def link_program(
    scene: NativeStruct, groups: Sequence[ComponentGroup], write_poses: ComponentFunction, kernel_calls: Sequence[Call]
) -> Program:
    """Return the program of `groups`, whose functions are compiled eagerly or loaded from the cache.

    Args:
        scene: The constant data that every function receives.
        groups: The components. The last group must have the state of all lanes.
        write_poses: The function that writes one slot's `state.poses`.
        kernel_calls: The kernels that will run the program, which are compiled in parallel with it.
    """
    pose_call = Call(write_poses, (scene, groups[-1].state, NO_DATA))
    precompile_calls([*kernel_calls, *_list_component_calls(scene, groups), pose_call])
    base_components = _select_components(groups, "physics", "actuate", "sense", "act", "opponents", "task")
    rule_components = _select_components(groups, *_RULE_PHASES)
    required_components = [
        (group, component)
        for group, component in base_components
        if any({*rule.required_measures} & {*component.measures} for rule in group.components.rules)
    ]
    rule_inputs = _link_calls(scene, "measure", required_components)
    base_begin = _link_calls(scene, "begin", base_components)
    rule_begin = _link_calls(scene, "begin", rule_components)
    restart = _link_calls(scene, "restart", base_components if rule_components else [])
    return Program(
        scene.address,
        begin=np.concatenate([base_begin, rule_inputs, rule_begin]),
        rule_inputs=rule_inputs,
        restart=np.concatenate([restart, rule_inputs]),
        **{phase: _link_calls(scene, "step", _select_components(groups, phase)) for phase in PhaseComponents._fields},
        measure=_link_calls(scene, "measure", base_components + rule_components),
        pose=_link_calls(scene, "step", [(groups[-1], Component(NO_DATA, write_poses))]),
    )


def _list_component_calls(scene: NativeStruct, groups: Sequence[ComponentGroup]) -> list[Call]:
    has_rules = bool(_select_components(groups, *_RULE_PHASES))
    return [
        Call(function, (scene, group.state, component.data))
        for group, component in _select_components(groups, *PhaseComponents._fields)
        for function in (component.step, component.begin, component.measure, has_rules and component.restart)
        if function
    ]


def _select_components(groups: Sequence[ComponentGroup], *phases: str) -> list[_GroupedComponent]:
    """Return the (group, component) pairs of `phases`, ordered by phase and then by group."""
    return [
        (group, component) for phase in phases for group in groups for component in getattr(group.components, phase)
    ]


def _link_calls(scene: NativeStruct, hook_name: str, components: Sequence[_GroupedComponent]) -> np.ndarray:
    """Return a `_CALL` record for each of `components` that has the function `hook_name`."""
    calls = []
    for (state, first_lane, _), component in components:
        if function := getattr(component, hook_name):
            address = get_checked_address(function, scene, state, component.data)
            calls.append((address, state.address, component.data.address, first_lane, first_lane + len(state.commands)))
    return np.array(calls, _CALL)


@dataclass(frozen=True)
class NoData(NativeStruct):
    """The empty data of a component that needs none."""


NO_DATA = NoData()
