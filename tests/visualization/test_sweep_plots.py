"""Plots of a sweep, from Python and from its directory."""

from pathlib import Path

import pytest
from PIL import Image

import evobot
from evobot.visualization.plots.charts import PlotOptions, plot_run_groups

BUDGET = {"evolution.max_steps": 2000, "evolution.population": 4, "evolution.validation": 4, "episode.seconds": 1}


@pytest.fixture
def sweep():
    return evobot.sweep("arena", seeds=3, algorithms=["es", "ga"], changes=BUDGET, out="out")


def test_median_curve_holds_each_run_at_its_last_value():
    runs = [[(10, 1), (30, 5)], [(20, 3), (40, 9)]]
    histories = [[{"steps": steps, "champion": value} for steps, value in run] for run in runs]
    line = plot_run_groups({"world": {"setting": histories}}, PlotOptions(x="steps")).axes[0].lines[0]
    assert line.get_xydata().tolist() == [[20, 2], [30, 4], [40, 7]]


def test_algorithms_are_plotted_against_steps(sweep):
    assert sweep.plot().axes[0].get_xlabel() == "simulated steps"


def test_final_scores_show_each_run_and_name_their_episodes(sweep):
    axes = sweep.plot(measure="fitness", title="Mine").axes[0]
    assert axes.lines[0].get_xdata().tolist() == [row["fitness"] for row in sweep.runs[:3]]
    assert axes.get_xlabel().endswith(sweep.runs[0]["scored_on"])
    assert axes.get_title() == "Mine"


@pytest.mark.parametrize("measure", ["mean", "success_rate"])
def test_command_matches_python(sweep, cli, measure):
    sweep.plot("python.png", measure=measure, title="Mine", size=(3.5, 2.5))
    cli("plot", "out", "command.png", "--measure", measure, "--title", "Mine", "--size", "3.5x2.5")
    assert Path("command.png").read_bytes() == Path("python.png").read_bytes()
    with Image.open("command.png") as image:
        assert image.size == (1050, 750)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--measure", "fitnes"], "did you mean 'fitness'"),
        (["--measure", "fitness", "--x", "steps"], "applies only to the curves"),
        (["--x", "step"], "did you mean 'steps'"),
        (["--size", "3"], "expected WIDTHxHEIGHT"),
        (["--size", "800x600"], "from 1 to 50 inches"),
    ],
)
def test_invalid_option_is_rejected(sweep, cli, options, message):
    assert message in cli("plot", "out", "plot.pdf", *options)[2]
