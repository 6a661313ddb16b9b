"""The .py export, and the exports' physical-value and laser-scan inputs. `conformance/` tests other runtimes."""

import json
import math
import runpy
import subprocess
from pathlib import Path

import numpy as np
import pytest
from c_programs import STRICT, approximate_commands
from export_helpers import record_episode
from helpers import ROOT, get_champion_name, require_gcc, sample_genes

import evobot
from evobot.controllers.model import Model

WORLD = ROOT / "examples/turtlebot3.json"


def load_export(model):
    evobot.export(model, "controller.py")
    return runpy.run_path("controller.py")


@pytest.fixture
def turtlebot():
    world = evobot.load_world(WORLD)
    return Model.from_genes(world, sample_genes(world, 1, scale=0.3)[0])


@pytest.mark.parametrize("name", ["arena", "tidy", "t-maze", "sonar-car", "remember", "dino-bot", "chase"])
def test_python_matches_torch_and_imports_only_math(name):
    readings, commands = record_episode(get_champion_name(name))
    controller = load_export(get_champion_name(name))["Controller"]()
    for _ in range(2):
        assert np.array([controller.step(row) for row in readings]) == approximate_commands(commands)
        controller.reset()
    assert [line for line in Path("controller.py").read_text("utf-8").splitlines() if "import " in line] == [
        "import math"
    ]


def test_physical_values_and_scans_convert_to_readings(turtlebot):
    """Sectors are 15 degrees wide from -180. The scan begins straight ahead, with a beam at each half degree."""
    scan = [math.inf] * 360
    scan[0], scan[359], scan[8], scan[9], scan[90], scan[180], scan[270] = 0.9, 0.6, 0.3, math.nan, 0, -math.inf, 3
    others, expected = (
        [0.6, -0.8, 50, turtlebot.world.robot.max_speed / 2, -326],
        np.array([1.0] * 24 + [0.6, -0.8, 0.25, 0.5, -1]),
    )
    expected[[12, 13, 0]] = 0.4, 0.2, 0
    export, angles = load_export(turtlebot), (math.radians(0.5), math.radians(1))
    assert export["scaled"](export["sectors"](scan, *angles) + others) == pytest.approx(expected, abs=1e-4)
    assert export["sectors"](scan[::-1], math.radians(359.5), -angles[1]) == export["sectors"](scan, *angles)
    assert export["Controller"]().step_scan(scan, *angles, others) == pytest.approx(
        export["Controller"]().step(expected), abs=1e-3
    )
    with pytest.raises(ValueError, match="expected 5 values, not 0"):
        export["Controller"]().step_scan(scan, *angles)

    require_gcc()
    evobot.export(turtlebot, "model.h")
    Path("main.c").write_text("""#include <stdio.h>
        #include "model.h"
        int main(void) {
            float given[389], readings[29];
            if (fread(given, sizeof given, 1, stdin) != 1) return 1;
            evobot_turtlebot3_sectors(given, 360, 0.008726646f, 0.017453292f, given + 360);
            evobot_turtlebot3_scale(given + 360, readings);
            return fwrite(readings, sizeof readings, 1, stdout) != 1;
        }""")
    subprocess.run(["gcc", "-std=c99", *STRICT, "main.c", "-o", "main"], check=True)
    output = subprocess.check_output(["./main"], input=np.array(scan + [0] * 24 + others, "f4").tobytes())
    assert np.frombuffer(output, "f4") == pytest.approx(expected, abs=1e-4)


def test_manifest_includes_numeric_scaling_and_map_frame(cli):
    assert cli("import", ROOT / "tests/data/maps/door-margin.yaml", "map.json")[0] == 0
    world = evobot.load_world("map.json", {"robot.model": "sonar-car"})
    metadata = json.loads(evobot.export(Model.from_genes(world, np.zeros(world.gene_count)), "a.js").read_text("utf-8"))
    expected = {"offset": 0, "scale": 150, "unit": "cm", "blank": 1, "degrees": -45, "width": 30, "position": [7, -5]}
    assert expected.items() <= metadata["inputs"][0].items() and metadata["outputs"][1]["scale"] == 45
    assert metadata["drive"]["wheel_weights"] == [[45, 0], [0, 45]]
    assert "({x:.3f}, {y:.3f}) m".format(**metadata["map_frame"]) in world.description
