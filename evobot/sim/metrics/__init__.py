"""Components that compute an arena's measures and terminate its episodes, one per module.

Each module has a `build_component(world, lane_count)` that returns a `Component`, which lists the measures that it
writes. Its `step` runs after the physics, and terminates a lane's episode by setting `ended` or `finished`. A world
gets only the components whose measures it defines.
"""

from evobot.sim.metrics import (
    battery,
    brush,
    collision_blame,
    contact,
    coverage,
    distances,
    food,
    goal,
    gripper,
    group,
    lap_times,
    light,
    markings,
    named_walls,
    objects,
    personal_space,
    route,
    signals,
    spl,
    travel,
)
from evobot.sim.program import Component
from evobot.world.arena import Arena


def build_task_components(world: Arena, lane_count: int) -> list[Component]:
    """Return the components that compute the measures of `world`, in execution order."""
    builders = {
        travel.build_component: True,
        coverage.build_component: True,
        personal_space.build_component: world.pedestrians,
        collision_blame.build_component: world.has_traffic,
        contact.build_component: True,
        named_walls.build_component: any(wall.name for wall in world.permanent_walls),
        gripper.build_component: world.gripper,
        goal.build_component: world.goal and not world.route,
        route.build_component: world.route,
        lap_times.build_component: world.route,
        spl.build_component: world.goal,
        objects.build_component: world.objects,
        brush.build_component: world.brush_width,
        battery.build_component: world.battery_seconds,
        food.build_component: world.food,
        light.build_component: world.lights,
        distances.build_light_distance: world.lights,
        markings.build_component: world.markings,
        signals.build_component: world.robot.signals,
        **dict.fromkeys(
            (group.build_robot_distance, group.build_dispersion_measure, group.build_cluster_measure), world.is_group
        ),
    }
    return [build(world, lane_count) for build, is_required in builders.items() if is_required]
