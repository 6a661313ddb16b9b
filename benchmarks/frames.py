"""Measures the frame rate of the windows during training. Requires a display, such as that of `xvfb-run`."""

import json
import os
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from workloads import print_table

import evobot
from evobot.resolve.loader import load_spec
from evobot.threads import count_threads_with_window
from evobot.training.run import Run
from evobot.visualization.editor.window import Editor
from evobot.visualization.viewer.training import TrainingWindow
from evobot.visualization.viewer.window import Window

FRAME_COUNT = 300
CAR_COUNT = 200
PACES = {"Real time": True, "Full speed": False}  # the value of `is_real_time`
SWARM_FILENAME = "swarm-100.json"


class FrameTiming(NamedTuple):
    frames_per_second: float
    mean_cpu_ms: float  # of the window's thread, per frame
    percentile_99_cpu_ms: float


def measure_frames(window: Window, is_ready: Callable[[], object]) -> FrameTiming:
    while not is_ready():
        window.run_frame()
    window.run_frame()
    start_time = time.perf_counter()
    cpu_times = [time.thread_time()]
    for _ in range(FRAME_COUNT):
        window.run_frame()
        cpu_times.append(time.thread_time())
    frames_per_second = FRAME_COUNT / (time.perf_counter() - start_time)
    cpu_ms = 1000 * np.diff(cpu_times)
    return FrameTiming(frames_per_second, float(cpu_ms.mean()), float(np.percentile(cpu_ms, 99)))


def measure_training_window(world_name: str, is_real_time: bool, population: int | None = None) -> FrameTiming:
    window = TrainingWindow(is_real_time)
    stop_event = threading.Event()

    def publish_run(run: Run) -> bool:
        window.publish_run(run)
        return stop_event.is_set()

    changes = {"evolution.generations": 9999} | ({"evolution.population": population} if population else {})
    settings = {"changes": changes, "threads": count_threads_with_window(), "callback": publish_run}
    training_thread = threading.Thread(target=evobot.evolve, args=[world_name], kwargs=settings)
    training_thread.start()
    timing = measure_frames(window, lambda: window.playback.episode)
    stop_event.set()
    window.channel.set_blocking(False)
    training_thread.join()
    return timing


def measure_editor(world_name: str) -> float:
    editor = Editor(world_name)
    editor.is_evolving = True
    frames_per_second = measure_frames(editor, lambda: editor.trainer.latest).frames_per_second
    editor.trainer.stop_thread()
    return frames_per_second


if __name__ == "__main__":
    os.chdir(tempfile.mkdtemp())
    Path(SWARM_FILENAME).write_text(json.dumps(load_spec("aggregate", {"robot.count": 100}).data), "utf-8")
    print_table(
        f"`train race --watch` with {CAR_COUNT} cars",
        "Pace | Frames a second | Mean CPU ms a frame | 99th percentile",
        ((pace, *measure_training_window("race", is_real_time, CAR_COUNT)) for pace, is_real_time in PACES.items()),
    )
    rows = (
        (
            f"`{world_name}`",
            *(measure_training_window(world_name, is_real_time).frames_per_second for is_real_time in PACES.values()),
            measure_editor(world_name),
        )
        for world_name in ("arena", "explore", "light", "push", "dino", SWARM_FILENAME)
    )
    print_table("Frames a second while training", "World | `train --watch` | At full speed | `edit`", rows)
