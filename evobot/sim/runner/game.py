"""The runner's game loop: episode initialisation, the frame step, and the measures."""

import numpy as np

from evobot.sim.jit.decorators import compiled, inlined
from evobot.sim.jit.maths import sample_episode_value
from evobot.sim.jit.memory import clear_record
from evobot.sim.jit.native_struct import Row
from evobot.sim.jit.vector import minimum
from evobot.sim.physics.chipmunk import steps
from evobot.sim.physics.chipmunk.engine import Engine
from evobot.sim.program import NoData
from evobot.sim.runner import course, dino
from evobot.sim.runner.data import DINO, DUCK, OBSTACLE, RUN, RunnerScene, RunnerState, get_dino_height

_BROAD_PHASE_MARGIN = 0.5  # pixels; Pymunk is called for any distance below this


def reset_game(scene: RunnerScene, state: RunnerState, data: NoData, lane: int) -> None:
    """Reset `lane` to the start of its course."""
    episode = state.episodes[lane]
    game = state.games[lane]
    clear_record(game)
    episode.seed = scene.seeds[episode.start]
    game.speed = scene.start
    game.next_gain_frame = scene.every
    game.action = game.key = RUN
    game.latency = np.rint(sample_episode_value(scene.min_latency, scene.max_latency, episode.seed, 0))
    if scene.wait == 0:
        course.spawn_obstacle(scene, game, state.obstacles[lane], episode.seed)


def step_games(scene: RunnerScene, state: RunnerState, engine: Engine) -> None:
    """Advance every running lane by one frame."""
    for lane in range(len(state.episodes)):
        if state.episodes[lane].running:
            _step_frame(scene, state, engine, lane)


def write_measures(scene: RunnerScene, state: RunnerState, data: NoData, lane: int) -> None:
    """Write the measures that the frame step does not update: `alive`, `frames` and `seconds`."""
    episode = state.episodes[lane]
    measures = state.measures[lane]
    measures.alive = not episode.ended
    measures.frames = episode.step - episode.ended
    measures.seconds = measures.frames / scene.frames_per_second


def write_poses(scene: RunnerScene, state: RunnerState, data: NoData, lane: int) -> None:
    """Write the dino's distance, height and action, and each obstacle's x, width and table row (zeros if unused)."""
    game = state.games[lane]
    poses = state.poses[lane]
    obstacles = state.obstacles[lane]
    poses[DINO, 0] = game.distance
    poses[DINO, 1] = game.y
    poses[DINO, 2] = game.action
    for index in range(len(obstacles)):
        pose = poses[OBSTACLE + index]
        pose[0] = pose[1] = pose[2] = 0.0
        if index < game.obstacle_count:
            variant = scene.variants[obstacles[index].variant]
            pose[0] = obstacles[index].x
            pose[1] = variant.width
            pose[2] = variant.row


@inlined
def _step_frame(scene: RunnerScene, state: RunnerState, engine: Engine, lane: int) -> None:
    episode = state.episodes[lane]
    game = state.games[lane]
    measures = state.measures[lane]
    duration = course.sample_frame_duration(scene, episode.seed, int(episode.step))
    obstacles = state.obstacles[lane]
    dino.apply_action(scene, game, dino.dequeue_action(game, state.commands[lane]))
    points = scene.points[game.action]
    y = dino.integrate_jump(scene, game, duration)
    game.distance += course.compute_scroll_distance(scene, game.speed, duration)
    for index in range(game.obstacle_count):
        obstacle = obstacles[index]
        variant = scene.variants[obstacles[index].variant]
        obstacle.x -= course.compute_scroll_distance(scene, game.speed + variant.offset, duration)
        overlaps_in_x = (
            scene.x - variant.width - _BROAD_PHASE_MARGIN < obstacle.x < scene.x + scene.width + _BROAD_PHASE_MARGIN
        )
        is_near = (
            overlaps_in_x
            and variant.bottom - get_dino_height(scene, game) - _BROAD_PHASE_MARGIN
            < y
            < variant.top + _BROAD_PHASE_MARGIN
        )
        if (is_near or state.options.full_physics) and _has_collision(scene, game, engine, y, obstacle):
            episode.ended = True
    if episode.ended:
        return
    measures.score += points
    if episode.step + 1 == game.next_gain_frame:
        game.speed = minimum(game.speed + scene.gain, scene.max)
        game.next_gain_frame = game.next_gain_frame + scene.every
    measures.cleared += course.remove_passed_obstacle(scene, game, obstacles)
    if episode.step + 1 >= scene.wait and course.is_spawn_due(scene, game, obstacles):
        course.spawn_obstacle(scene, game, obstacles, episode.seed)


@compiled
def _has_collision(scene: RunnerScene, game: Row, engine: Engine, y: float, obstacle: Row) -> bool:
    """Return whether Pymunk finds a contact between any box of the dino and any box of `obstacle`."""
    variant = scene.variants[obstacle.variant]
    handle = engine.handles[DINO]
    is_ducking = game.action == DUCK
    obstacle_shape_offset = np.int64(engine.handles[OBSTACLE].first_shape)
    first_shape, end_shape = (
        (scene.first_duck_shape, np.int64(handle.end_shape)) if is_ducking else (0, scene.first_duck_shape)
    )
    body = steps.set_body_pose(engine, DINO, scene.x, y, 1.0, 0.0)
    body.vx = body.vy = 0.0
    steps.set_body_pose(engine, OBSTACLE, obstacle.x, 0.0, 1.0, 0.0)
    for dino_shape in range(first_shape, end_shape):
        steps.add_shape(engine, engine.shapes[dino_shape])
    for obstacle_shape in range(obstacle_shape_offset + variant.first_shape, obstacle_shape_offset + variant.end_shape):
        steps.add_shape(engine, engine.shapes[obstacle_shape])
        for dino_shape in range(first_shape, end_shape):
            steps.add_pair(engine, engine.shapes[dino_shape], engine.shapes[obstacle_shape])
    steps.step_space(engine, 1.0, 1)
    return steps.has_contact(engine, OBSTACLE)
