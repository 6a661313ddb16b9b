"""Evaluation on a Dask cluster. Each task includes all its inputs, so workers need no shared file system."""

import contextlib
import functools
import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
lazy import cloudpickle
lazy import distributed

from evobot.errors import InputError, require_extra
from evobot.evaluation.evaluator import EvaluationSpec, Evaluator, FitnessFunction, Scores
from evobot.resolve.loader import load_world
from evobot.world import World

_CONNECT_TIMEOUT_SECONDS = 5
_NO_WORKER_TIMEOUT_SECONDS = 300  # a batch queue may be slow to start workers
_logger = logging.getLogger("evobot")


class Cluster:
    """A connection to a Dask scheduler."""

    def __init__(self, client: Any) -> None:
        self._client = client

    @property
    def threads(self) -> int:
        return sum(self._client.nthreads().values())

    def run_tasks(self, function: Callable[..., Any], tasks: Sequence[tuple[Any, ...]]) -> Iterator[tuple[int, Any]]:
        """Yield the index and the result of each task as it completes. Dask reassigns the tasks of a failed worker."""
        futures = {self._client.submit(function, *task, pure=False): index for index, task in enumerate(tasks)}
        last_worker_time = time.monotonic()
        while futures:
            try:
                with self._client.as_current():
                    finished = distributed.wait(list(futures), 2, "FIRST_COMPLETED").done
                for future in finished:
                    yield futures.pop(future), future.result()
            except TimeoutError:
                if self.threads:
                    last_worker_time = time.monotonic()
                elif time.monotonic() - last_worker_time > _NO_WORKER_TIMEOUT_SECONDS:
                    raise ConnectionError(
                        f"the scheduler has had no workers for {_NO_WORKER_TIMEOUT_SECONDS} s"
                    ) from None
            except (distributed.KilledWorker, distributed.CancelledError) as error:
                raise ConnectionError(f"a Dask task was cancelled, or its worker terminated: {error}") from error


@contextlib.contextmanager
def connect_cluster(address: str) -> Iterator[Cluster]:
    """Connect to the Dask scheduler at `address`. Raise InputError if the connection fails or times out."""
    require_extra("cluster", "distributed")
    try:
        client = distributed.Client(address or "?", timeout=_CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot connect to a Dask scheduler at {address!r}: {error}") from None
    with client:
        cluster = Cluster(client)
        if not cluster.threads:
            _logger.warning("The scheduler has no workers yet. Start some with: dask worker %s", address)
        yield cluster


@contextlib.contextmanager
def open_remote_evaluator(
    address: str, evaluator: Evaluator
) -> Iterator[Callable[[np.ndarray, EvaluationSpec], Scores]]:
    """Yield a replacement for `evaluator.score_population` that assigns one slice to each thread of the cluster."""
    with connect_cluster(address) as cluster:
        payload = cloudpickle.dumps(
            (
                evaluator.world.to_dict(),
                evaluator.world.sensor_functions,
                evaluator.custom and evaluator.custom.module,
                evaluator.fitness,
            )
        )

        def score_population(chromosomes: np.ndarray, spec: EvaluationSpec) -> Scores:
            slices = np.array_split(chromosomes, min(max(cluster.threads, 1), len(chromosomes)))
            offsets = np.cumsum([0, *map(len, slices)]).tolist()
            tasks = [
                (payload, chunk, spec._replace(chromosome_offset=offset))
                for chunk, offset in zip(slices, offsets, strict=False)
            ]
            results = dict(cluster.run_tasks(_score_slice, tasks))
            return Scores.concatenate_chunks(results[index] for index in range(len(slices)))

        yield score_population


def _score_slice(payload: bytes, chromosomes: np.ndarray, spec: EvaluationSpec) -> Scores:
    return _get_worker_evaluator(payload, threading.get_ident()).score_population(np.array(chromosomes), spec)


@functools.lru_cache(maxsize=256)
def _get_worker_evaluator(payload: bytes, thread_id: int) -> Evaluator:
    """Return the evaluator for `payload`, cached per `thread_id` because a custom module is not thread-safe."""
    world, controller, fitness = _deserialize_payload(payload)
    return Evaluator(world, controller, fitness, threads=1)


@functools.lru_cache(maxsize=4)
def _deserialize_payload(payload: bytes) -> tuple[World, Any, FitnessFunction | None]:
    world_data, sensor_functions, controller, fitness = cloudpickle.loads(payload)
    return load_world(world_data).with_sensor_functions(sensor_functions), controller, fitness
