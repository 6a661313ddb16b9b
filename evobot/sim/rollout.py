"""Runs complete episodes with the built-in controllers, in compiled code, on several threads.

Each thread runs several episodes concurrently, and starts the next pending episode whenever a slot becomes free.
"""

import threading
from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from evobot.errors import InputError
from evobot.sim.batch import Batch
from evobot.sim.builders import get_builder
from evobot.sim.jit.decorators import compiled, get_specialization, inlined, kernel
from evobot.sim.jit.memory import fetch_and_increment
from evobot.sim.jit.native_struct import NativeStruct
from evobot.sim.jit.precompiler import Call
from evobot.sim.jit.vector import VECTOR_WIDTH
from evobot.sim.program import EMPTY_PROGRAM, Program
from evobot.sim.state import EpisodeBatch, State, compute_team_means, get_measures_dtype
from evobot.sim.step import begin_episode, get_slot_episode, run_control_step, update_measures, update_poses
from evobot.sim.trajectories import Trajectories, record_step
from evobot.threads import run_parallel
from evobot.world import World
from evobot.world.compiled import cache_per_world

# Controller multiply-adds, or equivalent work, per lane before the kernel returns so that Python can handle Ctrl-C.
_OPERATIONS_PER_KERNEL_CALL = 2_000_000
_MIN_ROBOT_STEPS_PER_THREAD = 4_000
_LARGE_JOB_EPISODES_PER_THREAD = 128
_MIN_BLOCKS_PER_SLOT = 8
_SMALL_NETWORK_GENE_COUNT = 200
_MAX_TEAM_LANES = 80  # unless one episode needs more
_link_lock = threading.Lock()  # one thread builds its walls while the others run; two would contend for the GIL


class Job(NamedTuple):
    """The episodes of a population, indexed by chromosome and then by start. All threads share it.

    `Job` is not a `NativeStruct`, whose construction would take 5% of the run time of a small job.
    """

    chromosomes: np.ndarray  # (population, genes)
    start_offsets: np.ndarray  # (population,): the index of each chromosome's first start
    episodes_per_chromosome: int
    opponent_genes: np.ndarray  # (opponent sets, genes of all teams): start i uses row i % opponent sets
    results: np.ndarray  # (population * episodes_per_chromosome, measures)
    block_size: int  # the consecutive episodes that one slot runs, which all have the same chromosome
    next_block: np.ndarray  # (1,): the index of the first block that no thread has claimed
    slot_count: int  # per thread, limited so that a small job is divided evenly


@dataclass(frozen=True)
class Worker(NativeStruct):
    """One thread's episode assignments and controller genes."""

    episode_indices: np.ndarray  # (slots,): the job's episode in each slot
    genes: np.ndarray  # `Batch.genes`
    gene_rows: np.ndarray  # `Batch.gene_rows`
    gene_ranges: np.ndarray  # (robots, 2): the offset in `opponent_genes`, or -1 for the chromosome, and the count
    steps_per_call: int


@inlined
def _load_genes(state: State, job: Job, worker: Worker, slot: int, chromosome_index: int, start_index: int) -> None:
    """Copy the genes of each robot in `slot` into its lane of `worker.genes`."""
    for robot_index in range(len(worker.gene_ranges)):
        lane = state.members[slot, robot_index]
        offset = worker.gene_ranges[robot_index, 0]
        genes = (
            job.chromosomes[chromosome_index]
            if offset < 0
            else job.opponent_genes[start_index % len(job.opponent_genes), offset:]
        )
        row, column = worker.gene_rows[lane], lane % VECTOR_WIDTH
        for gene_index in range(worker.gene_ranges[robot_index, 1]):
            worker.genes[row + gene_index, column] = genes[gene_index]


@compiled
def _refill_slots(
    program: Program, state: State, team: State, job: Job, worker: Worker, recording: Trajectories
) -> bool:
    """Store the measures of newly ended episodes, and begin pending episodes. Return whether any slot runs."""
    is_any_running = False
    for slot in range(job.slot_count):
        episode = get_slot_episode(state, slot)
        if not episode.running:
            episode_index = worker.episode_indices[slot] + 1
            continues_block = episode.changed > 0 and episode_index % job.block_size > 0
            if episode.changed:
                update_measures(program, state, slot)
                compute_team_means(team, slot, job.results[worker.episode_indices[slot]])
                for lane in state.members[slot]:
                    state.episodes[lane].changed = False
            if not continues_block:
                episode_index = job.next_block[0] * job.block_size
                if episode_index < len(job.results):
                    episode_index = fetch_and_increment(job.next_block) * job.block_size
            if episode_index < len(job.results):
                worker.episode_indices[slot] = episode_index
                chromosome_index = episode_index // job.episodes_per_chromosome
                start_index = job.start_offsets[chromosome_index] + episode_index % job.episodes_per_chromosome
                if not continues_block or len(job.opponent_genes) > 1:
                    _load_genes(state, job, worker, slot, chromosome_index, start_index)
                begin_episode(program, state, slot, start_index)
                if len(recording.poses):
                    update_poses(program, slot)
                    record_step(team, slot, recording, episode_index)
        is_any_running |= episode.running > 0
    return is_any_running


@kernel
def _advance_slots(
    program: Program, state: State, team: State, job: Job, worker: Worker, recording: Trajectories
) -> bool:
    """Advance each slot by up to `worker.steps_per_call` control steps. Return whether any work remains."""
    has_any_ended = True
    for _ in range(worker.steps_per_call):
        if has_any_ended and not _refill_slots(program, state, team, job, worker, recording):
            return False
        has_any_ended = run_control_step(program, state)
        if len(recording.poses):
            for slot in range(job.slot_count):  # a separate loop, because the writes below are memory-bound
                if get_slot_episode(state, slot).changed:
                    update_poses(program, slot)
            for slot in range(job.slot_count):
                if get_slot_episode(state, slot).changed:
                    record_step(team, slot, recording, worker.episode_indices[slot])
    return True


@cache_per_world
def _get_idle_workers(world: World) -> dict[int, list[tuple[Batch, Worker]]]:
    """Return the pool of idle workers of `world` by slot count. Creating a worker takes longer than a small job."""
    return defaultdict(list)


@cache_per_world
def _get_slot_counts(world: World) -> tuple[int, int]:
    """Return the slots per thread for a small job and for a large job.

    Doubling the lane count hides more of a small network's latency, which raises throughput by 10%.
    """
    slot_count = _choose_slot_count(world.team_sizes)
    benefits_from_extra_lanes = (
        get_builder(world).benefits_from_extra_lanes
        and not world.is_multi_robot
        and world.controller.type == "dense"
        and world.gene_count < _SMALL_NETWORK_GENE_COUNT
    )
    return slot_count, 2 * slot_count if benefits_from_extra_lanes else slot_count


def _acquire_worker(world: World, slot_count: int) -> tuple[Batch, Worker]:
    """Return an idle batch and worker with `slot_count` slots, or create both if none is idle."""
    try:
        return _get_idle_workers(world)[slot_count].pop()
    except IndexError:
        return _create_worker(world, slot_count)


def _create_worker(world: World, slot_count: int) -> tuple[Batch, Worker]:
    team_count = len(world.team_views)
    batch = Batch(world, slot_count, controlled_teams=range(team_count))
    gene_counts = [team_view.gene_count for team_view in world.team_views]
    gene_offsets = np.where(np.arange(team_count) == world.team_index, -1, np.cumsum([0, *gene_counts[:-1]]))
    controller_cost = (max(gene_counts) + 100 * len(world.inputs)) * len(batch.gene_rows) // VECTOR_WIDTH
    step_cost = controller_cost + 200 * get_builder(world).bodies
    return batch, Worker(
        episode_indices=np.zeros(len(batch.state.members), np.int64),
        genes=batch.genes,
        gene_rows=batch.gene_rows,
        gene_ranges=np.repeat(np.column_stack([gene_offsets, gene_counts]), world.team_sizes, axis=0),
        steps_per_call=max(1, _OPERATIONS_PER_KERNEL_CALL // step_cost),
    )


def _choose_slot_count(team_sizes: list[int]) -> int:
    """Return the number of concurrent episodes that leaves the smallest fraction of controller lanes idle."""

    def compute_vectors_per_slot(slot_count: int) -> float:
        return sum(-(-slot_count * size // VECTOR_WIDTH) for size in team_sizes) / slot_count

    max_slot_count = max(min(_MAX_TEAM_LANES // max(team_sizes), VECTOR_WIDTH), 1)
    return min(range(1, max_slot_count + 1), key=compute_vectors_per_slot)


@cache_per_world
def get_stored_opponent_genes(world: World) -> np.ndarray:
    """Return the (1, genes of all teams) genes stored in `world`, with zeros for the team `world.team_index`.

    Raises:
        InputError: Another team has no stored genes.
    """
    team_genes = []
    for team_index, team_view in enumerate(world.team_views):
        genes = np.zeros(team_view.gene_count) if team_index == world.team_index else team_view.stored_genes
        if genes is None:
            raise InputError(
                f'teams[{team_index}]: this team has no controller parameters. Set its "model", or use a champion '
                "trained in this world, which includes its opponents"
            )
        team_genes.append(genes)
    return np.concatenate(team_genes, dtype=np.float32)[None]


def run_rollouts(
    world: World,
    episode_batch: EpisodeBatch,
    chromosomes: np.ndarray,
    *,
    start_offsets: np.ndarray,
    episodes_per_chromosome: int,
    max_steps: int,
    full_physics: bool,
    thread_count: int,
    recording: Trajectories,
    opponent_genes: np.ndarray | None = None,
) -> np.ndarray:
    """Run each chromosome from consecutive starts, and return (population, episodes_per_chromosome) measure records.

    Args:
        world: The world to simulate.
        episode_batch: The starts.
        chromosomes: (population, genes). The gene count is not validated.
        start_offsets: (population,) indices of each chromosome's first start.
        episodes_per_chromosome: The number of starts for each chromosome.
        max_steps: The maximum episode length in control steps.
        full_physics: Whether to call Pymunk even when no contact is possible.
        thread_count: The maximum number of threads.
        recording: The recording buffers, or `NOT_RECORDED`.
        opponent_genes: (n, genes of all teams), of which start i uses row i % n. Defaults to the genes in `world`.
    """
    episode_count = len(chromosomes) * episodes_per_chromosome
    if thread_count > 1:
        robot_step_count = episode_count * max_steps * sum(world.team_sizes)
        thread_count = max(1, min(thread_count, episode_count, robot_step_count // _MIN_ROBOT_STEPS_PER_THREAD))
    dtype = get_measures_dtype(world)
    opponent_genes = (
        get_stored_opponent_genes(world) if opponent_genes is None else np.array(opponent_genes, np.float32)
    )
    small_job_slots, large_job_slots = _get_slot_counts(world)
    is_large_job = episode_count >= thread_count * _LARGE_JOB_EPISODES_PER_THREAD
    slot_count = large_job_slots if is_large_job else small_job_slots
    workers = [_acquire_worker(world, slot_count) for _ in range(thread_count)]
    first_batch, first_worker = workers[0]
    # Loading genes can take longer than a short episode. With few chromosomes, whole blocks would leave slots idle.
    uses_blocks = len(chromosomes) >= _MIN_BLOCKS_PER_SLOT * thread_count * slot_count and world.gene_count > max_steps
    job = Job(
        chromosomes=np.ascontiguousarray(chromosomes, np.float32),
        start_offsets=np.ascontiguousarray(start_offsets, np.int64),
        episodes_per_chromosome=episodes_per_chromosome,
        opponent_genes=opponent_genes,
        results=np.empty((episode_count, len(dtype))),
        block_size=episodes_per_chromosome if uses_blocks else 1,
        next_block=np.zeros(1, np.int64),
        slot_count=min(len(first_worker.episode_indices), -(-episode_count // thread_count)),
    )

    def run_worker(work_item: tuple[Batch, Worker], stop_flag: list[bool]) -> None:
        batch, worker = work_item
        with _link_lock:
            arguments = batch.get_program(episode_batch), batch.state, batch.subject_state, job, worker, recording
        batch.rollout_kernel = batch.rollout_kernel or get_specialization(_advance_slots, *arguments)
        while not stop_flag and batch.rollout_kernel(*arguments):
            pass

    for batch, _ in workers:
        batch.set_options(max_steps, full_physics)
    # Compile on this thread, where Ctrl-C can interrupt it.
    kernel_arguments = EMPTY_PROGRAM, first_batch.state, first_batch.subject_state, job, first_worker, recording
    first_batch.get_program(episode_batch, kernel_calls=[Call(_advance_slots, kernel_arguments)])
    run_parallel(run_worker, workers)
    for batch, _ in workers:
        batch.release_episode_batch()
    _get_idle_workers(world)[slot_count].extend(workers)  # skipped after an interrupt, which leaves episodes running
    return np.ndarray((len(chromosomes), episodes_per_chromosome), dtype, job.results)
