"""Resolves a runner."""

from evobot.config import limits
from evobot.config.base import Untyped
from evobot.config.controllers import Controller, Dense, Mirrored, Rays, Velocities
from evobot.config.runner.entities import MIN_BIRD_HEIGHT, Box
from evobot.config.runner.game import Game, RunnerConfig
from evobot.config.spec import WorldSpec
from evobot.expressions.formula import find_names
from evobot.issues import IssueCode, WorldError
from evobot.resolve.consistency import validate_resolved_world
from evobot.resolve.controller import select_controller
from evobot.resolve.graph import resolve_graph
from evobot.resolve.training import TrainingProblem, resolve_growth, resolve_training
from evobot.world.runner import Runner

_DEFAULT_MAX_SPEED = 40.0
_ACTION_COUNT = 3
_DEFAULT_SECONDS = 240.0


def resolve_runner(config: RunnerConfig, spec: WorldSpec) -> Runner:
    """Return the resolved runner of the validated `config`.

    Raises:
        WorldError: The settings in `config` contradict each other, or exceed a limit.
    """
    config = _resolve_game(config)
    controller = resolve_graph(_resolve_controller(config, config.controller), _ACTION_COUNT, config.evolution)
    episode = config.episode.with_defaults(seconds=_DEFAULT_SECONDS)
    fitness = config.fitness.with_defaults(formula="frames", success="alive")
    frame_count = max(1, round(episode.seconds * config.timing.frames_per_second))
    problem = TrainingProblem(
        controller_type=controller.type,
        episode_steps=frame_count,
        start_count=config.starts.random,
        has_default_reward=find_names(fitness.formula) == {"frames"},
        needs_every_start=fitness.combine == "min",
        behaviour_ranges={"frames": (0.0, float(frame_count)), "score / max(frames, 1)": (0.0, 1.0)},
    )
    training = resolve_training(config.evolution, problem)
    world = Runner.model_construct(
        **{key: getattr(config, key) for key in Game.model_fields},
        name=config.name,
        episode=resolve_growth(episode, training),
        fitness=fitness,
        controller=controller,
        evolution=training,
        spec=spec,
    )
    _validate_obstacles(world)
    _validate_speeds(world)
    validate_resolved_world(world)
    return world


def _resolve_game(config: RunnerConfig) -> RunnerConfig:
    dino = config.dino
    if dino.duck_height > dino.height:
        message = f"{dino.duck_height:g} exceeds dino.height ({dino.height:g})"
        raise WorldError.from_issue(("dino", "duck_height"), IssueCode.CONFLICT, message)
    return config.with_values(
        dino=dino.with_defaults(duck_width=dino.width),
        speed=config.speed.with_defaults(max=max(_DEFAULT_MAX_SPEED, config.speed.start)),
        obstacles=tuple(
            row.with_defaults(look="bird" if row.bottom >= MIN_BIRD_HEIGHT else "cactus") for row in config.obstacles
        ),
    )


def _resolve_controller(game: Game, controller: Controller | Untyped) -> Controller:
    controller = select_controller(controller, "dense")
    if isinstance(controller, Mirrored | Rays | Velocities):
        message = f"{controller.type!r} requires an arena; in a runner, use 'dense', 'gru' or 'ctrnn'"
        raise WorldError.from_issue(("controller", "type"), IssueCode.CONFLICT, message)
    if isinstance(controller, Dense):
        controller = controller.with_defaults(hidden=(16,), activation="relu", output="linear")
    scaling = [pair for sensor in game.dino.sensors for pair in sensor.get_input_scaling(game.dino, game.speed)]
    scaling += [(0, 1)] * sum(sensor.size for sensor in game.dino.python_sensors)
    return controller.with_defaults(
        input_center=tuple(float(center) for center, _ in scaling),
        input_scale=tuple(float(scale) for _, scale in scaling),
    )


def _validate_obstacles(world: Runner) -> None:
    rows = world.obstacles
    start_speed = world.speed.start
    if not any(row.chance for row in rows):
        raise WorldError.from_issue(
            ("obstacles",), IssueCode.CONFLICT, "every 'chance' is 0; at least one must be positive"
        )
    if not any(row.chance and row.from_speed <= start_speed for row in rows):
        message = f"no obstacle can spawn at speed.start ({start_speed:g}); lower the 'from_speed' of one"
        raise WorldError.from_issue(("obstacles",), IssueCode.CONFLICT, message)
    box_count = sum(len(row.widths) * row.group * len(row.speed_offsets) * max(len(row.boxes), 1) for row in rows)
    if box_count > limits.EDGES:
        message = f"the obstacle variants have {box_count:,} collision boxes; the limit is {limits.EDGES:,}"
        raise WorldError.from_issue(("obstacles",), IssueCode.LIMIT_EXCEEDED, message)
    if world.max_active_obstacles > limits.ENTITIES:
        message = (
            f"{world.max_active_obstacles:,} obstacles could be on screen at once; the limit is {limits.ENTITIES}. "
            "Increase spawn.gap"
        )
        raise WorldError.from_issue(("spawn", "gap"), IssueCode.LIMIT_EXCEEDED, message)


def _validate_speeds(world: Runner) -> None:
    speed = world.speed
    timing = world.timing
    min_pixels = 1 if timing.whole_pixels else 0.001
    for index, row in enumerate(world.obstacles):
        pixels = (max(speed.start, row.from_speed) + min(row.speed_offsets)) * speed.scroll
        if pixels < min_pixels and (timing.whole_pixels or min(row.speed_offsets) < 0):
            message = (
                f"could move {pixels:g} pixels per frame, and so never reach the dino; the minimum is {min_pixels}"
            )
            raise WorldError.from_issue(("obstacles", index), IssueCode.CONFLICT, message)
    dino_width = min(_measure_width(world.dino.get_collision_boxes(ducking)) for ducking in (False, True))
    max_speed = min(
        (dino_width + _measure_width(row.get_collision_boxes(min(row.widths))) - 1)
        / (speed.scroll * timing.longest_frame)
        - max(row.speed_offsets)
        for row in world.obstacles
    )
    if speed.max >= max_speed:
        message = (
            f"at {speed.max:g} the narrowest obstacle could pass through the dino between two frames; "
            f"keep it under {max_speed:.4g}"
        )
        raise WorldError.from_issue(("speed", "max"), IssueCode.CONFLICT, message)


def _measure_width(boxes: tuple[Box, ...]) -> float:
    """Return the distance in pixels from the leftmost to the rightmost edge of `boxes`."""
    return max(x + width for x, _, width, _ in boxes) - min(x for x, *_ in boxes)
