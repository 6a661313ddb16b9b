"""Parameter sweeps, and distributed execution on a real local Dask cluster."""

import csv
import json
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import SHORT_RUN_OVERRIDES
from torch import nn

import evobot
from evobot import InputError
from evobot.evaluation import statistics
from evobot.training import distributed
from evobot.training.sweeps import sweep

CHOICES = {"evolution.algorithm": ["ga", "cmaes"], "controller.hidden": [[], [3, 3]]}


def read_table(path):
    return list(csv.DictReader(Path(path).read_text("utf-8").splitlines()))


def remove_wall_times(rows):
    return [{key: value for key, value in row.items() if key != "wall_seconds"} for row in rows]


def test_median_interval_matches_order_statistics():
    assert statistics.estimate_median(range(1, 21)) == (10.5, 6, 15)  # as in the tables of the sign test
    assert statistics.estimate_median(range(1, 11)) == (5.5, 2, 9)
    assert statistics.estimate_median([3, 1, 2]) == (2, 1, 3)


def test_sweep_results_match_individual_runs(cli):
    settings = [
        part
        for key, value in (SHORT_RUN_OVERRIDES | {"evolution.target": 60}).items()
        for part in ("--set", f"{key}={value}")
    ]
    arguments = (
        "sweep",
        "arena",
        "--seeds",
        3,
        "--algorithms",
        "ga,cmaes",
        "--vary",
        "controller.hidden=[],[3,3]",
        "--out",
        "out",
        *settings,
    )
    summary = json.loads(cli(*arguments, "--json")[1])["summary"]
    runs = read_table("out/runs.csv")
    assert [(row["evolution.algorithm"], row["controller.hidden"], row["seed"]) for row in runs[2:4]] == [
        ("ga", "[]", "2"),
        ("ga", "[3, 3]", "0"),
    ]
    single = evobot.evolve(
        "arena",
        2,
        changes=SHORT_RUN_OVERRIDES
        | {"evolution.target": 60, "evolution.algorithm": "cmaes", "controller.hidden": [3, 3]},
    )
    assert float(runs[-1]["fitness"]) == single.fitness == evobot.assess(Path("out", runs[-1]["folder"])).fitness
    for row, group in zip(summary, np.reshape([float(row["fitness"]) for row in runs], (4, 3)), strict=True):
        assert (row["fitness"], row["success"]) == (np.median(group), np.mean(group >= 60))
    assert (
        len(read_table("out/curves.csv")) == sum(int(row["generations"]) + 1 for row in runs)
        and Path("out/curves.png").exists()
    )
    assert "12 finished already" in cli(*arguments)[2]


def test_interrupted_sweep_reuses_finished_runs(monkeypatch):
    def stop_at_three(done, total, text):
        if done == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        sweep.run_sweep(["arena"], CHOICES, 2, Path("out"), changes=SHORT_RUN_OVERRIDES, callback=stop_at_three)
    complete, created, real = (
        sweep.run_sweep(["arena"], CHOICES, 2, Path("whole"), changes=SHORT_RUN_OVERRIDES),
        [],
        sweep.run_job,
    )
    monkeypatch.setattr(sweep, "run_job", lambda *task: created.append(1) or real(*task))
    assert remove_wall_times(
        sweep.run_sweep(["arena"], CHOICES, 2, Path("out"), changes=SHORT_RUN_OVERRIDES).runs
    ) == remove_wall_times(complete.runs)
    assert len(created) == 5
    Path("out/runs.csv").unlink()
    sweep.run_sweep(["arena"], CHOICES, 1, Path("out"), changes=SHORT_RUN_OVERRIDES | {"robot.max_speed": 9})
    assert len(created) == 9  # a changed world is not a finished run


def find_free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@pytest.fixture
def scheduler_and_workers(tmp_path_factory):
    address, processes = f"tcp://127.0.0.1:{find_free_port()}", []
    scheduler = ["scheduler", "--host", address, "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    worker = [
        "worker",
        address,
        "--host",
        "127.0.0.1",
        "--nthreads",
        "1",
        "--no-nanny",
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
    ]
    try:
        for arguments in (scheduler, worker, worker):
            directory = tmp_path_factory.mktemp("node")
            processes.append(
                subprocess.Popen([sys.executable, "-m", "dask", *arguments], cwd=directory, stderr=subprocess.DEVNULL)
            )
        import distributed

        with distributed.Client(address, timeout=60, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
        yield address, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_cluster_result_matches_local_after_worker_loss(scheduler_and_workers):
    address, workers = scheduler_and_workers
    remote, local = (
        sweep.run_sweep(["arena"], CHOICES, 2, Path(name), changes=SHORT_RUN_OVERRIDES, scheduler=where)
        for name, where in (("remote", address), ("local", None))
    )
    assert remove_wall_times(remote.runs) == remove_wall_times(local.runs)

    def kills_its_worker_once(measures, doomed=workers[0].pid):
        import os

        if os.getpid() == doomed and measures["seconds"].max() > 4:
            os.kill(doomed, 9)
        return measures["goal_progress"] + measures["pushed"]

    arguments = {
        "changes": SHORT_RUN_OVERRIDES | {"episode.seconds": 8, "episode.growth": 1, "evolution.generations": 9},
        "fitness": kills_its_worker_once,
    }
    remote, local = (evobot.evolve("push", scheduler=where, **arguments) for where in (address, None))
    assert workers[0].poll() in (-9, 9)  # Windows returns the signal number unchanged
    assert remote.history == local.history and (remote.population == local.population).all()
    custom = {"changes": SHORT_RUN_OVERRIDES, "controller": nn.Sequential(nn.Linear(16, 2), nn.Tanh())}
    assert evobot.evolve("arena", scheduler=address, **custom).fitness == pytest.approx(
        evobot.evolve("arena", **custom).fitness
    )
    workers[1].kill()
    with pytest.MonkeyPatch.context() as patch, pytest.raises(ConnectionError, match="no workers"):
        patch.setattr(distributed, "_NO_WORKER_TIMEOUT_SECONDS", 0)
        evobot.evolve("arena", scheduler=address)


def test_unreachable_scheduler_raises_error(monkeypatch):
    monkeypatch.setattr(distributed, "_CONNECT_TIMEOUT_SECONDS", 0.5)
    with pytest.raises(InputError, match="cannot connect to a Dask scheduler at"):
        evobot.evolve("arena", scheduler=f"tcp://127.0.0.1:{find_free_port()}")


def test_sweep_can_add_but_not_drop_runs():
    def run(rates, seeds, **options):
        sweep.run_sweep(["notebook"], {"evolution.mutation.rate": rates}, seeds, Path("out"), **options)
        return len(read_table("out/runs.csv"))

    assert (run([0.1], 2), run([0.6, 0.1], 3)) == (2, 6)
    with pytest.raises(InputError, match="contains another sweep, with 4 runs that are not in this one"):
        run([0.1, 0.3], 2)
    assert (len(read_table("out/runs.csv")), run([0.3], 1, force=True)) == (6, 1)
