"""Reads the models that a world's teams name."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from evobot.config.migrations import migrate_world_data
from evobot.config.spec import StoredTeam, WorldSpec, get_stored_team_key
from evobot.errors import InputError
from evobot.io import serialization
from evobot.issues import IssueCode, WorldError
from evobot.resolve.resolver import resolve_world
from evobot.world.arena import Arena


def load_stored_teams(spec: WorldSpec) -> WorldSpec:
    """Return `spec` with the content of every model that its teams name. Models already in `spec` are not reread.

    A model is searched for in `spec.directory`, and then as on the command line.

    Raises:
        WorldError: A model is missing, or cannot drive a team.
    """
    teams = spec.data.get("teams")
    stored_teams = {}
    for index, team in enumerate(teams if isinstance(teams, list) else ()):
        if key := get_stored_team_key(team):
            try:
                stored_teams[key] = spec.stored_teams.get(key) or _read_team(
                    team["model"], spec.directory, team.get("name")
                )
            except InputError as error:
                raise WorldError.from_issue(
                    ("teams", index, "model"), IssueCode.INCOMPATIBLE_MODEL, str(error)
                ) from None
    return replace(spec, stored_teams=stored_teams)


def _read_team(model_name: str, directory: Path, team_name: object) -> StoredTeam:
    """Return the team that `model_name` selects, else the model's team called `team_name`, else its first."""
    local_path = directory / model_name
    is_local = local_path.exists() or local_path.parent.is_file()
    path, selected_name = serialization.find_model(local_path if is_local else model_name)
    weights, metadata = serialization.read_file(path, "model")
    with serialization.convert_content_errors(path):
        world = resolve_world(WorldSpec(migrate_world_data(dict(metadata["world"]))))
        if not isinstance(world, Arena) or metadata["module"] != serialization.NET_MODULE:
            raise InputError(f"{path}: a team's 'model' must be a built-in controller that was trained in an arena")
        genes = np.concatenate([weights[key].ravel() for key in world.parameter_shapes]).tolist()
    selected_name = selected_name or (str(team_name) if team_name in world.team_names else world.team)
    if selected_name != world.team:
        world = world.get_team_view(selected_name)
        genes = list(world.stored_genes or ())
    return StoredTeam(
        robot=world.robot.to_dict(), controller=world.controller.to_dict(), interface=world.interface, genes=genes
    )
