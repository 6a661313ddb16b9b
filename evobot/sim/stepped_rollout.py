"""Runs complete episodes with the built-in controllers in a world with Python sensors.

All the episodes advance together on one thread, so that each function is called once per step.
"""

import numpy as np

from evobot.sim.rollout import get_stored_opponent_genes
from evobot.sim.simulation import Simulation
from evobot.sim.state import EpisodeBatch
from evobot.sim.trajectories import NOT_RECORDED, Trajectories
from evobot.world import World
from evobot.world.compiled import cache_per_world

_MAX_IDLE_SIMULATIONS = 4  # training alternates between a few slot counts


@cache_per_world
def _get_idle_simulations(world: World) -> dict[int, Simulation]:
    """Return the idle simulations of `world` by slot count, oldest first. Linking one costs hundreds of steps."""
    return {}


def run_stepped_rollouts(
    world: World,
    episode_batch: EpisodeBatch,
    chromosomes: np.ndarray,
    *,
    start_indices: np.ndarray,
    max_steps: int,
    full_physics: bool,
    recording: Trajectories,
    opponent_genes: np.ndarray | None = None,
) -> np.ndarray:
    """Run chromosome i from the starts `start_indices[i]`, and return measure records in that array's shape.

    The other arguments are those of `run_rollouts`.
    """
    opponent_genes = get_stored_opponent_genes(world) if opponent_genes is None else opponent_genes
    starts = start_indices.ravel()
    idle_simulations = _get_idle_simulations(world) if recording is NOT_RECORDED else {}
    simulation = idle_simulations.pop(len(starts), None) or Simulation(
        world, episode_batch, len(starts), max_steps, recording=recording, controls_all_teams=True
    )
    simulation.episode_batch = episode_batch
    simulation.batch.set_options(max_steps, full_physics)
    gene_offsets = np.cumsum([team_view.gene_count for team_view in world.team_views])
    for team_index, genes in enumerate(np.split(opponent_genes, gene_offsets[:-1], axis=1)):
        if team_index == world.team_index:
            simulation.load_genes(team_index, chromosomes.repeat(start_indices.shape[1], axis=0))
        else:
            simulation.load_genes(team_index, genes[starts % len(genes)])
    simulation.restart_episodes(starts)
    while simulation.step(simulation.compute_policy_commands()):
        pass
    measures = simulation.measures.reshape(start_indices.shape).copy()
    idle_simulations[len(starts)] = simulation
    for slot_count in list(idle_simulations)[:-_MAX_IDLE_SIMULATIONS]:
        idle_simulations.pop(slot_count, None)
    return measures
