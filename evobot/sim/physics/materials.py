"""Masses, friction coefficients and forces that are sampled for each episode.

All episodes of a thread share the same Pymunk objects, so each solve first applies the values of its episode.
"""

from evobot.sim.collision.shapes import ELASTICITY, FORCE, FRICTION, MASS, SPEED_FRACTION
from evobot.sim.core.data import ArenaScene, ArenaState
from evobot.sim.jit.decorators import compiled, inlined
from evobot.sim.jit.maths import sample_episode_value
from evobot.sim.jit.memory import call_c_function
from evobot.sim.jit.native_struct import Row
from evobot.sim.physics.chipmunk.engine import Engine

_FIRST_RANDOM_CHANNEL = 10_000  # Follows the channels of the drive and the sensors.


@inlined
def _sample_property(scene: ArenaScene, state: ArenaState, lane: int, body: Row, property_index: int) -> float:
    """Return the value of material property `property_index` of `body` in the episode of `lane`."""
    bounds = scene.shapes.materials[body.solid_index, property_index]
    seed = scene.starts[state.episodes[lane].start].seed
    return sample_episode_value(
        bounds[0],
        bounds[1],
        seed,
        _FIRST_RANDOM_CHANNEL + body.index * scene.shapes.materials.shape[1] + property_index,
    )


@inlined
def sample_speed_fraction(scene: ArenaScene, state: ArenaState, lane: int, mover: Row) -> float:
    """Return the speed of `mover` in the episode of `lane`, as a fraction of the maximum speed of its solid."""
    return _sample_property(scene, state, lane, mover, SPEED_FRACTION) if len(scene.shapes.materials) else 1.0


@compiled
def apply_materials(scene: ArenaScene, state: ArenaState, engine: Engine, lane: int, body: Row) -> None:
    """Apply the material properties of the episode of `lane` to the Pymunk objects of the robot or object `body`."""
    handle = engine.handles[body.index]
    calls = engine.calls
    solid = scene.shapes.solids[body.solid_index]
    mass = _sample_property(scene, state, lane, body, MASS)
    force = _sample_property(scene, state, lane, body, FORCE)
    is_object = body.solid_index >= scene.shapes.first_object
    force *= mass if is_object else 1.0
    call_c_function(calls.set_mass, handle.body, mass)
    call_c_function(calls.set_moment, handle.body, mass * solid.unit_moment)
    call_c_function(calls.set_force, handle.pivot, force)
    call_c_function(calls.set_force, handle.gear, force * solid.torque_arm)
    for shape in range(handle.first_shape, handle.end_shape):
        call_c_function(calls.set_friction, engine.shapes[shape], _sample_property(scene, state, lane, body, FRICTION))
        if is_object:
            call_c_function(
                calls.set_elasticity, engine.shapes[shape], _sample_property(scene, state, lane, body, ELASTICITY)
            )
