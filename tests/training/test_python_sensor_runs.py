import json
import runpy

import numpy as np
import pytest
import torch
from helpers import SHORT_RUN_OVERRIDES

import evobot
from evobot import InputError
from evobot.training.evolve import evolve


def sense_home(state):
    return np.column_stack(state.compute_offsets([50, 50])) / 100


SENSORS = {"home": sense_home}


def train(generations=2, world="arena", **options):
    return evolve(world, changes=SHORT_RUN_OVERRIDES | {"evolution.generations": generations}, **options)


@pytest.fixture
def run():
    return train(sensors=SENSORS, out="runs/home")


def test_saved_model_reproduces_its_score(run):
    assert evobot.assess("home", sensors=SENSORS).fitness == run.fitness


def test_run_model_holds_the_function(run):
    assert evobot.assess(run.model).fitness == run.fitness


def test_model_supplies_its_declaration_to_another_world(run):
    assert evobot.assess("home", "arena", sensors=SENSORS).world.inputs[-1].name == "home_1"


@pytest.mark.parametrize(
    "use_model",
    [
        lambda: evobot.assess("home"),
        lambda: evobot.evaluate("arena", "home"),
        lambda: train(3, resume="runs/home"),
        lambda: train(start_from="home"),
    ],
)
def test_missing_function_error_names_the_argument(run, use_model):
    with pytest.raises(InputError, match=r"sensors=\{'home': function\}"):
        use_model()


def test_unknown_sensor_name_is_rejected(run):
    with pytest.raises(InputError, match="not trained with this Python sensor"):
        evobot.assess("home", sensors={"hom": sense_home})


def test_resumed_run_matches_uninterrupted_run(run):
    resumed = train(4, sensors=SENSORS, resume="runs/home")
    np.testing.assert_array_equal(resumed.chromosome, train(4, sensors=SENSORS).chromosome)


def test_resuming_refuses_a_changed_function(run):
    with pytest.raises(InputError, match="the sensor 'home' returns different readings"):
        train(4, sensors={"home": lambda state: 1.01 * sense_home(state)}, resume="runs/home")


def test_runner_run_resumes():
    sensors = {"rising": lambda state: state.vertical_speed > 0}
    first = train(1, "dino", sensors=sensors)
    assert train(2, "dino", sensors=sensors, resume=first).generation == 2


def test_export_needs_no_function(run):
    manifest = json.loads(evobot.export("home", "home.py").read_text())
    assert [entry["name"] for entry in manifest["inputs"][-2:]] == ["home_0", "home_1"]
    runpy.run_path("home.py")


def test_champion_module_reproduces_recorded_commands(run):
    result = evobot.evaluate(run.world, run.chromosome, record=True)
    commands = run.champion(torch.tensor(result.readings[0, :, 0])).detach()
    np.testing.assert_allclose(commands, result.commands[0, :, 0], atol=1e-4)


def test_custom_module_reads_python_sensors():
    module = torch.nn.Linear(18, 2)
    run = train(sensors=SENSORS, controller=module, out="runs/linear")
    assert evobot.assess("linear", controller=module, sensors=SENSORS).fitness == run.fitness


def test_controller_function_reads_python_sensors():
    result = evobot.evaluate("arena", lambda readings: [readings["home_0"], 0], record=True, sensors=SENSORS)
    np.testing.assert_array_equal(result.commands[..., 0], result.readings[..., -2])


def test_saved_model_renders_and_reports(run):
    assert evobot.render("arena", model="home", seconds=0.3, sensors=SENSORS).content.startswith(b"GIF")
    assert "the Python sensor home" in evobot.report("home", "home.html", sensors=SENSORS).read_text("utf-8")


def test_cluster_run_matches_local_run(run):
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=2, processes=False, dashboard_address=None, host="127.0.0.1", protocol="tcp"
    ) as cluster:
        remote = train(sensors={"home": lambda state: sense_home(state)}, scheduler=cluster.scheduler_address)
    assert remote.history == run.history
