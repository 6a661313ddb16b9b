"""The defaults of a minimal world: routes, layouts, the evolution strategy and the result summary."""

import math

import numpy as np
import pytest
import shapely
from helpers import DISC, SHORT_RUN_OVERRIDES, build_commands, run_commands

import evobot
from evobot.algorithms.base import AlgorithmContext
from evobot.algorithms.evolution_strategy import EvolutionStrategy
from evobot.controllers.initialization import apply_heuristic_initialization, sample_initial_genes
from evobot.controllers.model import Model
from evobot.evaluation.evaluator import EvaluationSpec, Evaluator
from evobot.evaluation.outcomes import format_percentage, format_summary
from evobot.geometry.sampling import sample_arena
from evobot.validation.lints import find_warnings

DETOUR = {
    "size": [200, 200],
    "walls": [{"type": "line", "points": [[100, 0], [100, 150]]}],
    "robot": {"body": DISC},
    "starts": [[50, 30, 0]],
    "goal": {"center": [150, 30]},
}
# Two tangents to a circle of the robot's radius round the wall's end, and the arc between them.
TO_THE_END = math.hypot(50, 120)
WAY = 2 * math.sqrt(TO_THE_END**2 - 8**2) + 8 * 2 * (math.atan2(120, 50) + math.asin(8 / TO_THE_END))


def test_route_distance_includes_detour_around_wall():
    measures = run_commands(DETOUR, build_commands(((0, 0), 1)))[0].measures
    assert (measures["goal_distance"][0], measures["route_distance"][0]) == (100, pytest.approx(WAY, rel=0.03))


def test_route_progress_ranks_detour_above_blocked_straight_path():
    direct_route = run_commands(DETOUR, build_commands(((1, 0), 20)))[0].measures
    route_variant = run_commands(DETOUR | {"starts": [[50, 30, 75]]}, build_commands(((1, 0), 20)))[0].measures
    assert (
        direct_route["goal_progress"] > route_variant["goal_progress"]
        and 2 * direct_route["route_progress"] < route_variant["route_progress"]
    )


@pytest.mark.parametrize(("seconds", "warns"), [(10, True), (WAY / 20, False)])
def test_episode_shorter_than_travel_time_emits_warning(seconds, warns):
    warnings = find_warnings(evobot.load_world(DETOUR, {"episode.seconds": seconds}))
    assert any(issue.path == ("episode", "seconds") for issue in warnings) == warns


def test_default_episode_length_allows_detours():
    assert evobot.load_world(DETOUR).episode.seconds > 3 * WAY / 20


def test_max_reverse_limits_only_reverse_speed():
    world = {"size": [200, 200], "starts": [[100, 100, 0]], "robot": {"max_reverse": 5, "ramp_seconds": 0}}
    assert [
        run_commands(world, build_commands(((route_variant, 0), 10)))[0].measures["x"][0] for route_variant in (-1, 1)
    ] == pytest.approx([95, 120])


def test_flat_layout_rooms_are_connected():
    world = evobot.load_world({"size": [600, 400], "layout": {"type": "flat", "furniture": [0, 0]}})
    for walls in sample_arena(world, np.random.default_rng(0), 20).layouts:
        assert len(walls.shapes) >= 4 and len(walls.get_regions(24)) == 1


def test_cave_layout_has_passage_of_gap_width():
    world = evobot.load_world({"size": [450, 650], "layout": {"type": "cave", "within": [[0, 100], [450, 550]]}})
    for walls in sample_arena(world, np.random.default_rng(0), 10).layouts:
        ends = shapely.MultiPoint([(225, 45), (225, 605)])
        assert len(walls.circles) >= 60 and any(region.contains(ends) for region in walls.get_regions(35))


def test_layout_list_samples_every_layout():
    world = evobot.load_world({"size": [200, 200], "layout": [{"type": "maze"}, {"type": "room"}]})
    assert {walls.shapes[0].type for walls in sample_arena(world, np.random.default_rng(0), 20).layouts} == {
        "line",
        "box",
    }


def create_strategy(gene_count):
    return EvolutionStrategy(AlgorithmContext(evobot.load_world(DETOUR), 0, gene_count, np.zeros((1, gene_count))))


def test_evolution_strategy_converges_despite_pair_noise():
    search, rng = create_strategy(10), np.random.default_rng(0)
    for _ in range(150):
        genes = search.ask()
        search.tell(genes, -((genes - 1.0) ** 2).sum(axis=1) + np.repeat(rng.normal(0, 1000, len(genes) // 2), 2), None)
    assert search.state_dict()["average"] == pytest.approx(np.ones(10), abs=0.05)


@pytest.mark.parametrize("invalid", [-np.inf, -1e308])
def test_evolution_strategy_handles_infinite_and_extreme_fitness(invalid):
    search = create_strategy(3)
    for _ in range(10):
        genes = search.ask()
        search.tell(genes, np.where(genes[:, 0] > 0, invalid, 1e308), None)
    assert np.isfinite(search.state_dict()["average"]).all() and search.state_dict()["average"][0] < -0.2


def test_detour_sensor_reads_distance_above_running_minimum():
    sensor = {"type": "detour", "range": 10, "drift": 5}
    world = DETOUR | {"robot": {"ramp_seconds": 0, "sensors": [sensor]}}
    readings = run_commands(world, build_commands(((1, 0), 3), ((-1, 0), 3), ((0, 0), 3)))[1].readings[0, :, 0]
    assert readings == pytest.approx([0, 0, 0, 0, 0.15, 0.3, 0.45, 0.4, 0.35])  # 2 cm a step, less 0.5 of drift


def test_no_progress_timeout_ends_only_training_episodes():
    evaluator = Evaluator(evobot.load_world({"size": [200, 150], "goal": {}, "episode": {"patience": 3, "wait": 9}}))
    genes, trial = np.zeros((2, evaluator.gene_count), "f4"), EvaluationSpec((1, 0, 0), 1, 50)
    assert [evaluator.score_population(genes, trial._replace(pool_size=pool)).steps[0] for pool in (8, 0)] == [30, 50]


def test_heuristic_initialization_outperforms_random_in_maze():
    world = evobot.load_world({"size": [200, 200], "layout": {"type": "maze"}, "goal": {}})
    genes = sample_initial_genes(world.gene_count, 0)
    reached = (
        evobot.evaluate(world, [genes, apply_heuristic_initialization(world, genes)], starts=100)
        .measures["reached"]
        .mean(axis=1)
    )
    assert reached[1] > 2 * reached[0] > 0


def test_antithetic_pairs_share_episodes_across_population_slices():
    evaluator = Evaluator(evobot.load_world({"size": [200, 150], "goal": {}}))
    genes, trial = np.full((8, evaluator.gene_count), 0.1, "f4"), EvaluationSpec((1, 0, 0), 2, 30, pool_size=200)
    fitness = evaluator.score_population(genes, trial).fitness
    assert (fitness[0::2] == fitness[1::2]).all() and len(set(fitness)) == 4
    assert (evaluator.score_population(genes[3:], trial._replace(chromosome_offset=3)).fitness == fitness[3:]).all()


@pytest.mark.filterwarnings("ignore::evobot.validation.emit.WorldWarning")
def test_resumed_evolution_strategy_matches_uninterrupted_run():
    world, overrides = {"size": [200, 150], "goal": {}}, SHORT_RUN_OVERRIDES | {"evolution.generations": 20}
    complete = evobot.evolve(world, changes=overrides)
    evobot.evolve(world, changes=overrides, out="run", callback=lambda run: run.generation == 7)
    resumed = evobot.evolve(world, changes=overrides, out="run", resume=True)
    assert resumed.history == complete.history and (resumed.chromosome == complete.chromosome).all()


def test_default_training_solves_open_room_and_stops_early():
    run = evobot.evolve({"size": [150, 150], "goal": {}})
    assert run.success > 0.97 and run.generation < 1000
    assert run.assessment.measures["reversing"] < 0.1 * run.assessment.measures["path_length"]


def test_low_success_summary_includes_likely_cause():
    starts = [[50, 30, 0], [50, 170, 0], [130, 30, 0], [20, 100, 180]]  # at the wall, past it, at the goal, away
    overrides = {"starts": starts, "episode.seconds": 4, "controller": {"hidden": [], "output": "linear"}}
    straight = np.eye(40)[38]  # only the bias of `forward`
    result = evobot.assess(Model.from_genes(evobot.load_world(DETOUR, overrides), straight))
    assert result.to_summary()["success"] == 0.25
    assert format_summary(result).startswith(
        "Reaches the goal untouched from 1 of the world's 4 fixed starts. Of all episodes, 50% touched a wall, 25% "
        "timed out. This is a poor result: gaps"
    )


def test_percentage_rounds_to_0_or_100_only_when_exact():
    assert [format_percentage(fraction) for fraction in (0, 0.001, 0.964, 0.9995, 1)] == [
        "0",
        "0.1",
        "96",
        "99.95",
        "100",
    ]


def test_warm_start_supplies_omitted_controller():
    run = evobot.evolve({"size": [200, 150]}, changes=SHORT_RUN_OVERRIDES, start_from="arena")
    assert (run.world.controller.hidden, len(run.chromosome)) == ((4,), 78)


def test_summary_lists_unmet_success_clause():
    fitness = {"formula": "x", "success": "seconds > 0 and x > 1000 and not touched_wall"}
    world = evobot.load_world("arena", {"fitness": fitness, "episode.seconds": 0.2})
    assert "100% did not meet `x > 1000`" in format_summary(evobot.assess("arena", world))


def test_group_episode_does_not_end_when_first_robot_is_done():
    episode = evobot.load_world({"size": [300, 200], "goal": {}, "food": [{}], "robot": {"count": 3}}).episode
    assert (episode.end_on, episode.end_when) == ((), None)
