"""Validates the settings that every kind of resolved world has."""

from evobot.config import limits
from evobot.config.controllers import ScaledInputConfig
from evobot.expressions.formula import Formula
from evobot.issues import IssueCode, WorldError
from evobot.world.base import BaseWorld


def validate_resolved_world(world: BaseWorld) -> None:
    """Raise WorldError if a size exceeds its limit, the controller does not fit the inputs, or a formula is invalid."""
    _validate_input_scaling(world)
    _validate_sizes(world)
    for path, text in world.episode_formulas.items():
        Formula(text, world.scope, path)
    if (genes := world.stored_genes) is not None and len(genes) != world.gene_count:
        message = f"has {len(genes):,} values, but the controller has {world.gene_count:,} parameters"
        raise WorldError.from_issue(("genes",), IssueCode.CONFLICT, message)


def _validate_input_scaling(world: BaseWorld) -> None:
    controller = world.controller
    if not isinstance(controller, ScaledInputConfig):
        return
    for key, values in (("input_center", controller.input_center), ("input_scale", controller.input_scale)):
        if isinstance(values, tuple) and len(values) != len(world.inputs):
            message = f"has {len(values)} values for {len(world.inputs)} inputs; set one value, or one for each input"
            raise WorldError.from_issue(("controller", key), IssueCode.CONFLICT, message)


def _validate_sizes(world: BaseWorld) -> None:
    training = world.evolution
    gene_count = world.gene_count
    cell_count = training.options.count_archive_cells(len(training.behaviour))
    for path, quantity, count, limit in (
        (("evolution", "cells"), "archive cells x genes", cell_count * gene_count, limits.POPULATION_GENES),
        (("sensors",), "the input count", len(world.inputs), limits.INPUTS),
        (("controller", "hidden"), "the gene count", gene_count, limits.GENES),
        (("evolution", "population"), "population x genes", training.population * gene_count, limits.POPULATION_GENES),
        (
            ("evolution", "population"),
            "population x episodes",
            training.population * training.episodes,
            limits.EPISODES,
        ),
    ):
        if count > limit:
            raise WorldError.from_issue(
                path, IssueCode.LIMIT_EXCEEDED, f"{quantity} is {count:,}; the limit is {limit:,}"
            )
