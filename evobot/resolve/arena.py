"""Resolves an arena. Each stage depends only on the results of the preceding stages.

The order is: scene, robots, controllers and sensors, episode length, fitness, terminations, training.
"""

import contextlib
from collections.abc import Callable, Iterator, Sequence

from evobot.config.arena import ArenaConfig
from evobot.config.scene import Scene
from evobot.config.settings import ArenaEpisode, Evolution
from evobot.config.shapes import is_color_name
from evobot.config.spec import WorldSpec
from evobot.config.teams import TEAM_KEYS, Team, prefix_issue_with_team
from evobot.errors import suggest_choice
from evobot.issues import IssueCode, WorldError
from evobot.resolve.consistency import validate_resolved_world
from evobot.resolve.controller import add_default_sensors, resolve_arena_controller
from evobot.resolve.episode import (
    compute_episode_seconds,
    compute_no_progress_timeout,
    estimate_planned_steps,
    estimate_step_cost,
    get_training_seconds,
)
from evobot.resolve.graph import resolve_graph, scale_race_inputs
from evobot.resolve.matches import resolve_aliases, validate_self_play
from evobot.resolve.robot import resolve_robot, resolve_starts
from evobot.resolve.scene import resolve_scene, validate_team_in_scene
from evobot.resolve.training import TrainingProblem, resolve_growth, resolve_training
from evobot.resolve.tyres import TYRE_STEP_SECONDS
from evobot.tasks.composition import (
    build_default_end_condition,
    build_default_formula,
    build_default_success,
    find_default_terminations,
    is_default_reward,
)
from evobot.tasks.race import is_race
from evobot.world.arena import Arena
from evobot.world.planner_limits import validate_map_sizes
from evobot.world.team_view import TeamView

_SELF_PLAY_SIDE_GRIP = 0.5  # rubber on a hard floor, with some of the weight on a caster


def resolve_arena(config: ArenaConfig, spec: WorldSpec) -> Arena:
    """Return the resolved arena of the validated `config`.

    Raises:
        WorldError: The settings in `config` contradict each other, or exceed a limit.
    """
    config = resolve_scene(config)
    teams = config.teams or (Team.model_construct(name=None, **{key: getattr(config, key) for key in TEAM_KEYS}),)
    teams = _map_teams(config, teams, _resolve_robot)
    teams = _map_teams(config, teams, resolve_aliases)
    teams = _map_teams(config, teams, lambda view, team: _resolve_controller(view, team, config.evolution))
    views = _create_views(config, teams)
    episode = config.episode
    if any(view.tyres for view in views):
        episode = episode.with_defaults(step_seconds=TYRE_STEP_SECONDS)
    if episode.seconds is None:
        episode = episode.with_defaults(seconds=max(compute_episode_seconds(view, episode) for view in views))
    teams = _map_teams(config, teams, lambda view, team: _resolve_fitness(view, team, episode))
    has_default_reward = all(
        is_default_reward(view, episode, team.fitness.formula) for view, team in zip(views, teams, strict=True)
    )
    episode = _resolve_terminations(views[0], episode, has_default_reward)
    training_seconds = get_training_seconds(views[0], teams[0].controller.type) if has_default_reward else None
    episode = episode.with_defaults(training_seconds=training_seconds)
    training = resolve_training(config.evolution, _describe_problem(views, teams, episode, has_default_reward))

    subject = _find_subject_team(config, teams)
    world = Arena.model_construct(
        **{key: getattr(config, key) for key in Scene.model_fields},
        **{key: getattr(subject, key) for key in TEAM_KEYS},
        name=config.name,
        teams=teams if config.teams else (),
        team=subject.name,
        episode=resolve_growth(episode, training),
        evolution=training,
        spec=spec,
    )
    for index, view in enumerate(world.team_views):
        with _locate_errors(config, index):
            validate_resolved_world(view)
            validate_map_sizes(view)
    if world.self_play:
        validate_self_play(world.team_views)
    return world


def _create_views(config: ArenaConfig, teams: tuple[Team, ...]) -> list[TeamView]:
    scene = {key: getattr(config, key) for key in Scene.model_fields}
    scene["teams"] = teams if config.teams else ()
    return [TeamView.model_construct(**scene, robot=team.robot, starts=team.starts, team=team.name) for team in teams]


def _map_teams(
    config: ArenaConfig, teams: tuple[Team, ...], resolve: Callable[[TeamView, Team], Team]
) -> tuple[Team, ...]:
    resolved = []
    for index, view in enumerate(_create_views(config, teams)):
        with _locate_errors(config, index):
            resolved.append(resolve(view, teams[index]))
    return tuple(resolved)


@contextlib.contextmanager
def _locate_errors(config: ArenaConfig, team_index: int) -> Iterator[None]:
    """Prefix issues in per-team keys with the key path of the team at `team_index`."""
    try:
        yield
    except WorldError as error:
        if not config.teams:
            raise
        raise WorldError(prefix_issue_with_team(issue, team_index) for issue in error.issues) from None


def _resolve_robot(view: TeamView, team: Team) -> Team:
    robot = resolve_robot(team.robot)
    if is_color_name(team.name):
        robot = robot.with_defaults(color=team.name)
    if view.self_play and robot.command != "holonomic":
        robot = robot.with_defaults(side_grip=_SELF_PLAY_SIDE_GRIP)
    return team.with_values(robot=robot, starts=resolve_starts(team.starts, team.robot.count))


def _resolve_controller(view: TeamView, team: Team, evolution: Evolution) -> Team:
    validate_team_in_scene(view)
    controller = resolve_arena_controller(view, team.controller)
    controller = resolve_graph(controller, len(view.outputs), evolution if team.genes is None else None)
    robot = add_default_sensors(view, controller, team.fitness)
    return team.with_values(
        controller=scale_race_inputs(controller, robot) if is_race(view) else controller, robot=robot
    )


def _resolve_fitness(view: TeamView, team: Team, episode: ArenaEpisode) -> Team:
    fitness = team.fitness.with_defaults(formula=build_default_formula(view, episode))
    success = build_default_success(view, episode, fitness.formula)
    return team.with_values(fitness=fitness.with_defaults(success=success.formula if success else None))


def _resolve_terminations(view: TeamView, episode: ArenaEpisode, has_default_reward: bool) -> ArenaEpisode:
    episode = episode.with_defaults(
        end_on=find_default_terminations(view, has_default_reward),
        patience=compute_no_progress_timeout(view, episode, has_default_reward),
    )
    if has_default_reward:
        episode = episode.with_defaults(end_when=build_default_end_condition(view))
    for event, entities in (("goal", view.goal), ("food", view.food)):
        if event in episode.end_on and not entities:
            message = f"contains {event!r}, but the world has no {event}"
            raise WorldError.from_issue(("episode", "end_on"), IssueCode.MISSING_ENTITY, message)
    return episode


def _describe_problem(
    views: Sequence[TeamView], teams: Sequence[Team], episode: ArenaEpisode, has_default_reward: bool
) -> TrainingProblem:
    view = views[0]
    return TrainingProblem(
        controller_type=teams[0].controller.type,
        robot_count=sum(view.team_sizes),
        is_self_play=view.self_play,
        step_cost=estimate_step_cost(views),
        episode_steps=max(1, round(episode.max_training_seconds / episode.step_seconds)),
        typical_steps=estimate_planned_steps(view, episode),
        validation_length_ratio=episode.seconds / episode.max_training_seconds,
        start_count=view.start_count,
        has_fixed_starts=view.has_fixed_starts,
        is_random=view.is_random,
        has_default_reward=has_default_reward,
        needs_every_start=any(team.fitness.combine == "min" for team in teams),
        behaviour_ranges={"x": (0.0, view.size[0]), "y": (0.0, view.size[1])},
    )


def _find_subject_team(config: ArenaConfig, teams: Sequence[Team]) -> Team:
    """Return the team that `config.team` names, or else the first that evolves."""
    if config.team is None:
        return next((team for team in teams if team.genes is None), teams[0])
    by_name = {team.name: team for team in teams}
    if config.team not in by_name:
        hint = suggest_choice(config.team, by_name)
        message = f"the world {config.name!r} has no team named {config.team!r}; {hint}"
        raise WorldError.from_issue(("team",), IssueCode.UNKNOWN_NAME, message)
    return by_name[config.team]
