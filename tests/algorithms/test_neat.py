"""Tests NEAT: its genomes against an independent interpreter, its training, its exports and neat-python's genomes."""

import random
import runpy
import sys
from pathlib import Path

import neat
import numpy as np
import pytest
import torch
from c_programs import run_header
from helpers import ROOT

import evobot
from evobot.algorithms.base import AlgorithmContext
from evobot.algorithms.neat.algorithm import Neat
from evobot.algorithms.neat.genomes import Genomes, compute_distances
from evobot.algorithms.neat.innovations import Innovations
from evobot.controllers.model import Model
from evobot.neat_python import convert_genome, evaluate_genomes
from evobot.visualization.rendering.topology import compute_node_columns

sys.path.insert(0, str(ROOT / "benchmarks"))
from neat_comparison import XOR_WORLD, create_peer_config

SETTINGS = {"algorithm": "neat", "population": 30, "add_node": 0.6, "add_link": 0.9, "generations": 8, "validation": 8}


def load_neat_world(is_recurrent=False, name="arena"):
    controller = {"type": "neat", "recurrent": is_recurrent}
    return evobot.load_world(name, {"evolution": SETTINGS, "controller": controller, "episode.seconds": 3})


def breed_at_random(world, generation_count=25):
    algorithm = Neat(AlgorithmContext(world, 0, world.gene_count))
    rng = np.random.default_rng(0)
    for _ in range(generation_count):
        algorithm.tell(algorithm.ask(), rng.random(world.evolution.population), None)
    return algorithm


def interpret_genome(state, row, readings):
    """Return the commands of genome `row`, by following its links node by node."""
    depths = state["depths"]
    is_enabled = state["enabled"][row]
    links = state["links"][row][is_enabled]
    edges = list(zip(state["sources"][links], state["targets"][links], state["weights"][row][is_enabled], strict=True))
    values = {}
    commands = []
    for inputs in readings:
        previous, values = values, dict(enumerate([*inputs, 1]))
        for node in sorted(state["nodes"][row][state["nodes"][row] >= 0], key=depths.__getitem__):
            terms = [w * (values[a] if depths[a] < depths[b] else previous.get(a, 0)) for a, b, w in edges if b == node]
            values[node] = np.tanh(sum(terms))
        commands.append([values[len(inputs) + 1], values[len(inputs) + 2]])
    return np.array(commands)


@pytest.mark.parametrize("is_recurrent", [False, True])
def test_compiled_nets_match_their_genomes(is_recurrent):
    world = load_neat_world(is_recurrent)
    algorithm = breed_at_random(world)
    state = algorithm.state_dict()
    result = evobot.evaluate(world, algorithm.ask(), record=True, seconds=0.5)
    assert (state["nodes"] >= 0).sum(axis=1).mean() > 6
    for row in range(30):
        expected = interpret_genome(state, row, result.readings[row, 0].astype(float))
        assert result.commands[row, 0] == pytest.approx(expected, abs=2e-3)


def test_result_does_not_depend_on_other_topologies_in_batch():
    world = load_neat_world(is_recurrent=True)
    chromosomes = breed_at_random(world).ask()
    alone = [evobot.evaluate(world, chromosome).fitness[0] for chromosome in chromosomes[:6]]
    assert evobot.evaluate(world, chromosomes).fitness[:6].tolist() == alone


def test_no_genome_has_duplicate_link_or_node():
    state = breed_at_random(load_neat_world(is_recurrent=True), 45).state_dict()
    for links, nodes in zip(state["links"], state["nodes"], strict=True):
        endpoints = list(zip(state["sources"][links[links > 0]], state["targets"][links[links > 0]], strict=True))
        assert len(set(endpoints)) == len(endpoints)
        assert sorted(nodes[nodes >= 0]) == sorted({target for _, target in endpoints})


def test_same_structure_gets_same_innovation_number():
    innovations = Innovations(2, 1)
    assert innovations.register_links(np.array([0, 1, 0]), np.array([3, 3, 3])).tolist() == [1, 2, 1]
    assert innovations.split_links(np.array([2, 1, 2]), np.random.default_rng(0)).tolist() == [5, 4, 5]


def test_distance_adds_unshared_links_and_mean_weight_difference():
    links = np.array([[1, 2, 3, 0], [2, 1, 4, 5]])
    genomes = Genomes(links, np.array([[1, 2, 9, 0], [3, -1, 9, 9]], "f4"), links > 0, np.zeros((2, 1), int))
    assert compute_distances(genomes, genomes, 6) == pytest.approx(np.array([[0, 1], [1, 0]]) * (0.2 * 3 + 1.5))


@pytest.mark.parametrize("seed", range(3))
def test_neat_solves_xor_with_hidden_node(seed):
    run = evobot.evolve(XOR_WORLD, seed)
    assert run.reached_target
    assert run.model.weights["hidden.weight"].any()


def test_neat_replaces_controller_and_keeps_its_input_scaling():
    dense, graph = (evobot.load_world("dino", {"evolution.algorithm": name}).controller for name in ("ga", "neat"))
    assert graph.type == "neat"
    assert graph.input_scale == dense.input_scale


def test_resumed_run_equals_uninterrupted_run():
    world = load_neat_world(is_recurrent=True, name="avoid")
    evobot.evolve(world, out="run", callback=lambda run: run.generation == 3)
    resumed, expected = evobot.evolve(world, out="run", resume=True), evobot.evolve(world)
    assert resumed.history == expected.history
    assert Path("run/species.png").is_file()


@pytest.mark.parametrize("is_recurrent", [False, True])
def test_warm_start_reproduces_its_net(is_recurrent):
    world = load_neat_world(is_recurrent)
    chromosomes = breed_at_random(world).ask()
    for chromosome in chromosomes[:10]:
        first = Neat(AlgorithmContext(world, 0, world.gene_count, start=chromosome[None])).ask()[0]
        assert first.tolist() == chromosome.tolist()


def test_warm_start_from_dense_weights_is_rejected():
    world = load_neat_world()
    with pytest.raises(evobot.InputError, match="only from a net that it evolved"):
        evobot.evolve(world, start_from=np.ones(world.gene_count))


@pytest.mark.parametrize(("name", "is_recurrent"), [("arena", False), ("arena", True), ("dino", False)])
def test_exports_match_compiled_net(name, is_recurrent):
    world = load_neat_world(is_recurrent, name)
    model = Model.from_genes(world, breed_at_random(world).ask()[0])
    result = evobot.evaluate(world, model, record=True, starts=1, seconds=0.5)
    readings, expected = result.readings[0, 0], result.commands[0, 0]
    for suffix in ("py", "h", "js", "pt2", "pt", "onnx"):
        evobot.export(model, f"model.{suffix}")
    controller = runpy.run_path("model.py")["Controller"]()
    arguments = [torch.tensor(readings[:1]), torch.zeros(1, len(controller.state))][: 1 + is_recurrent]
    first_commands = torch.export.load("model.pt2").module()(*arguments)[0]
    assert first_commands.detach().numpy().ravel() == pytest.approx(expected[0], abs=1e-3)
    assert np.array([controller.step(row) for row in readings]) == pytest.approx(expected, abs=1e-3)
    assert run_header(f"evobot_{name}", readings, is_recurrent)[:, : expected.shape[1]] == pytest.approx(
        expected, abs=1e-3
    )


def test_diagram_places_nodes_by_longest_chain():
    weights = np.array([[0, 0, 0, 0], [1, 0, 0, 0], [0, 0, 0, 0], [0, 0, 1, 0]])
    assert compute_node_columns(weights, np.array([False, False, False, True])).tolist() == [1, 2, 1, 3]


def create_peer_genomes(activation, **settings):
    random.seed(0)
    config = create_peer_config(16, 2, 8, activation, node_delete_prob=0.05, conn_delete_prob=0.1, **settings)
    genomes = list(neat.Population(config).population.values())
    for genome in genomes * 30:
        genome.mutate(config.genome_config)
    return genomes, config


@pytest.mark.parametrize("is_feed_forward", [True, False])
@pytest.mark.parametrize("activation", ["sigmoid", "tanh", "relu"])
def test_converted_genome_matches_neat_python(activation, is_feed_forward):
    genomes, config = create_peer_genomes(activation, feed_forward=is_feed_forward, response_init_stdev=0.3)
    network_class = neat.nn.FeedForwardNetwork if is_feed_forward else neat.nn.RecurrentNetwork
    for genome in genomes:
        result = evobot.evaluate("arena", convert_genome("arena", genome, config), record=True, seconds=0.4)
        net = network_class.create(genome, config)
        expected = np.clip([net.activate(row.tolist()) for row in result.readings[0, 0]], -1, 1)
        assert result.commands[0, 0] == pytest.approx(expected, abs=2e-3)


def test_genomes_get_fitness_of_their_models():
    genomes, config = create_peer_genomes("tanh")
    evaluate_genomes("arena", enumerate(genomes), config)
    expected = [evobot.evaluate("arena", convert_genome("arena", genome, config)).fitness[0] for genome in genomes]
    assert [genome.fitness for genome in genomes] == expected


@pytest.mark.parametrize(
    ("world", "activation", "message"), [("dino", "tanh", "needs 5 and 3"), ("arena", "sin", "use sin")]
)
def test_unsuitable_genomes_are_rejected(world, activation, message):
    with pytest.raises(evobot.InputError, match=message):
        evaluate_genomes(world, *create_peer_genomes(activation))
