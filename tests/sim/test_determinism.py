"""An episode depends only on the world, the chromosome and the seed."""

import hashlib
import random
import textwrap
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from helpers import SHORT_RUN_OVERRIDES, WORLDS, load_world_with_opponents, run_python_process, sample_genes

import evobot
from evobot.sim import rollout
from evobot.sim.physics.chipmunk import structs
from evobot.threads import run_parallel


@pytest.mark.parametrize("name", WORLDS)
def test_results_are_bit_identical_across_threads_order_and_batches(name):
    world = load_world_with_opponents(name, {"episode.seconds": 12})
    chromosomes = sample_genes(world, 41)

    def evaluate_variant(rows, threads):
        result = evobot.evaluate(world, chromosomes[rows], seed=5, threads=threads)
        return np.column_stack([result.fitness, *result.measures.values()])

    complete, order = evaluate_variant(slice(None), 1), np.random.default_rng(0).permutation(41)
    assert len(np.unique(complete, axis=0)) > 1
    assert (evaluate_variant(order, 3) == complete[order]).all()
    assert (
        np.concatenate([evaluate_variant(rows, 2) for rows in (slice(1), slice(1, 18), slice(18, None))]) == complete
    ).all()


def test_results_match_in_new_process():
    source = "import evobot, hashlib; print(hashlib.md5(evobot.evolve('push', 0, changes=%r).population).hexdigest())"
    overrides = SHORT_RUN_OVERRIDES | {"episode.seconds": 8}
    assert (
        run_python_process(source % overrides).strip()
        == hashlib.md5(evobot.evolve("push", 0, changes=overrides).population).hexdigest()
    )


def test_seeds_differ_and_global_rng_state_is_untouched():
    def get_states():
        return random.getstate(), np.random.get_state()[1].tobytes(), torch.get_rng_state().numpy().tobytes()  # noqa: NPY002

    before = get_states()
    first, other = (evobot.evolve("explore", seed, changes=SHORT_RUN_OVERRIDES) for seed in (0, 1))
    assert (evobot.flatten(first.champion) != evobot.flatten(other.champion)).any()
    assert get_states() == before
    random.seed(9), np.random.seed(9), torch.manual_seed(9)  # noqa: NPY002
    assert evobot.evolve("explore", changes=SHORT_RUN_OVERRIDES).history == first.history


def test_concurrent_evaluations_are_independent():
    world = evobot.load_world("push", {"episode.seconds": 10})
    chromosomes = sample_genes(world, 20)

    def score_population(seed):
        return evobot.evaluate(world, chromosomes, seed).fitness.tolist()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(score_population, range(8))) == list(map(score_population, range(8)))


def test_space_step_counter_overflow_preserves_results():
    world = evobot.load_world("maze-hard")
    expected = evobot.evaluate(world, sample_genes(world, 300), threads=1).fitness
    space = next(iter(rollout._get_idle_workers(world).values()))[-1][0].pymunk_owner.create_engine([]).space
    space["stamp"] = 2**32 - 100
    assert (evobot.evaluate(world, sample_genes(world, 300), threads=1).fitness == expected).all()
    assert 0 < space["stamp"] < 2**31


@pytest.mark.parametrize("struct", ["BODY", "SPACE", "PIVOT", "GEAR", "CONTACT"])
def test_mismatched_pymunk_struct_layout_raises_error(monkeypatch, struct):
    structs.check_layout.__wrapped__()
    fields = getattr(structs, struct).fields
    monkeypatch.setattr(structs, struct, np.dtype({name: (kind, at + 8) for name, (kind, at) in fields.items()}))
    with pytest.raises(RuntimeError, match=r"install pymunk 7\.5\.0"):
        structs.check_layout.__wrapped__()


def test_interrupt_during_thread_start_leaks_no_thread(monkeypatch):
    started, start = [], threading.Thread.start

    def start_then_interrupt(thread):
        start(thread)
        started.append(thread)
        raise KeyboardInterrupt

    monkeypatch.setattr(threading.Thread, "start", start_then_interrupt)
    with pytest.raises(KeyboardInterrupt) as _held:  # an uncaught exception retains its frames
        run_parallel(lambda share, stop: time.sleep(0.01), range(64))
    started[0].join(10)
    assert not started[0].is_alive()


def test_concurrent_first_compilation_matches_single_thread():
    script = """
        from concurrent.futures import ThreadPoolExecutor
        import numpy as np, evobot
        world, evaluate = evobot.load_world("maze-hard"), evobot.evaluate
        genes = np.random.default_rng(0).standard_normal((50, world.gene_count))
        first = list(ThreadPoolExecutor(4).map(lambda _: evaluate(world, genes, threads=1).fitness, range(4)))
        litter = [np.zeros(size) for size in range(40) for _ in range(20)]  # overwrites the freed memory
        print(all((scores == evaluate(world, genes).fitness).all() for scores in first))
    """
    assert run_python_process(textwrap.dedent(script)).strip() == "True"
