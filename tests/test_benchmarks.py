"""The manual names a command for each table of measurements, and the scripts compute the documented metrics."""

import re
import runpy
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT

import evobot
from evobot.controllers.model import Model

MANUAL_PAGES = [ROOT / "README.md", ROOT / "models/README.md", *sorted(ROOT.glob("docs/*.md"))]
MEASUREMENT_COMMAND = re.compile(r"(python benchmarks/\w+\.py|pytest \S+|evobot (eval|compare|sweep|train) )")
CYLINDER_MODEL = """<model name='unit_cylinder'><pose frame=''>{} {} 0 0 0 0</pose>
    <link><collision><geometry><cylinder><radius>0.075</radius></cylinder></geometry></collision></link></model>"""


@pytest.fixture(scope="module")
def barn():
    return runpy.run_path(ROOT / "benchmarks/barn.py")


def write_barn_world(cylinder_centers):
    """Write world 0, with a reference path from (-2.25, 3) through (-1.575, 8.075) to (-2.25, 13)."""
    models = "".join(CYLINDER_MODEL.format(*center) for center in cylinder_centers)
    ground = "<model name='ground_plane'><pose>0 0 0 0 0 0</pose></model>"
    Path("world_0.world").write_text(f"<sdf><world>{ground}{models}<state>{models}</state></world></sdf>")
    Path("path_files").mkdir()
    np.save("path_files/path_0.npy", [[20, 20]])


def test_every_documented_script_exists():
    text = "".join(page.read_text("utf-8") for page in MANUAL_PAGES)
    scripts = set(re.findall(r"\b(?:benchmarks|tests|conformance)/[\w/]+\.py", text))
    assert {script for script in scripts if not (ROOT / script).exists()} == set()


def test_every_documented_pytest_filter_matches_test():
    text = "".join(page.read_text("utf-8") for page in MANUAL_PAGES)
    filters = re.findall(r"pytest (\S+\.py) -k (\w+)", text)
    assert filters
    for path, keyword in filters:
        assert re.search(rf"def test_\w*{keyword}", (ROOT / path).read_text("utf-8")), (path, keyword)


@pytest.mark.parametrize("page", ["performance", "gallery", "training", "groups", "dino"])
def test_every_section_with_results_table_specifies_command(page):
    sections = re.split(r"^#+ ", (ROOT / f"docs/{page}.md").read_text("utf-8"), flags=re.MULTILINE)
    measured_sections = [section for section in sections if re.search(r"\| [\d.,]+%? \|", section)]
    assert measured_sections
    assert [section.splitlines()[0] for section in measured_sections if not MEASUREMENT_COMMAND.search(section)] == []


@pytest.mark.parametrize(
    ("is_success", "seconds", "expected"), [(True, 5, 0.5), (True, 20, 0.3), (True, 99, 0.125), (False, 20, 0)]
)
def test_barn_score_of_12_metre_path(barn, is_success, seconds, expected):
    assert barn["compute_score"](is_success, seconds, 12) == pytest.approx(expected)


def test_barn_course_is_read_in_gazebo_frame(barn):
    write_barn_world([(-0.075, 0.075), (-3, 6)])
    course = barn["load_course"](Path(), 0)
    assert course.cylinder_centers.tolist() == [[-0.075, 0.075], [-3, 6]]
    assert course.reference_path_length == pytest.approx(np.hypot(0.675, 5.075) + np.hypot(0.675, 4.925))


@pytest.mark.parametrize(("cylinder_x", "expected_score"), [(-2.25, 0), (-3, 5.045 / 18)])
def test_barn_episode_fails_only_on_cylinder_collision(barn, cylinder_x, expected_score):
    """The robot drives straight for 9 m at 50 cm/s. The reference path takes 5.045 s at 2 m/s."""
    write_barn_world([(cylinder_x, 6)])
    robot = {"model": "jackal", "max_speed": 50, "sensors": [{"type": "range"}]}
    world = evobot.load_world({"size": [500, 500], "robot": robot, "controller": {"hidden": [], "output": "linear"}})
    genes = np.zeros(world.gene_count)
    genes[-2] = 1  # the bias of the forward command
    _, score = barn["run_course"](Model.from_genes(world, genes), barn["load_course"](Path(), 0))
    assert score == pytest.approx(expected_score, abs=0.005)


def test_arena_fitness_upper_bound_matches_full_speed_distance():
    world = evobot.load_world("arena", {"size": [400, 400], "starts": [[200, 200, 0]] * 5})
    assert evobot.evaluate(world, lambda readings: (1, 0)).fitness.item() == pytest.approx(255)
