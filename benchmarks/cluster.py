"""Measures the overhead of a Dask cluster per generation: two local workers against two threads."""

import distributed
from workloads import measure_median_seconds, print_table

import evobot


def measure_generation_times(population_size: int, scheduler_address: str) -> tuple[float, ...]:
    """Return `population_size` and the milliseconds per generation with local threads and with Dask workers."""
    world = evobot.load_world(
        "light", {"evolution.population": population_size, "evolution.generations": 9, "episode.growth": 0}
    )
    local_ms, remote_ms = (
        measure_median_seconds(lambda scheduler=scheduler: evobot.evolve(world, scheduler=scheduler), 1) * 100
        for scheduler in (None, scheduler_address)
    )
    return population_size, local_ms, remote_ms


if __name__ == "__main__":
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        rows = (
            measure_generation_times(population_size, cluster.scheduler_address) for population_size in (20, 200, 2000)
        )
        print_table("A cluster's overhead", "Population in `light` | Threads, ms a generation | Workers", rows)
