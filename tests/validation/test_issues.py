"""Validators report a key path and a code, and classification gives an `Outcome`, independent of the message text."""

import numpy as np
import pytest

import evobot
from evobot.evaluation.outcomes import EpisodeOutcome, Outcome, classify_episodes
from evobot.issues import IssueCode, WorldError
from evobot.validation.lints import find_warnings

ROOM = {"size": [200, 150]}
DIVIDER = {"type": "line", "points": [[100, 0], [100, 150]]}


@pytest.mark.parametrize(
    ("settings", "path", "code"),
    [
        ({"walls": [DIVIDER], "starts": [[50, 50, 0], [100, 50, 0]]}, ("starts", 1), IssueCode.COLLISION),
        (
            {"walls": [DIVIDER], "starts": [[50, 50, 0]], "goal": {"center": [170, 50]}},
            ("goal",),
            IssueCode.UNREACHABLE,
        ),
        ({"robot": {"count": 500}}, ("starts",), IssueCode.INSUFFICIENT_SPACE),
        (
            {"teams": [{"name": "a"}, {"name": "b", "robot": {"latency": 2}}], "episode": {"seconds": 1}},
            ("teams", 1, "robot", "latency"),
            IssueCode.CONFLICT,
        ),
    ],
)
def test_invalid_geometry_raises_issue_with_path_and_code(settings, path, code):
    with pytest.raises(WorldError) as captured:
        evobot.load_world(ROOM | settings)
    assert [(issue.path, issue.code) for issue in captured.value.issues] == [(path, code)]


def test_warning_about_team_has_path_of_that_team():
    world = evobot.load_world(ROOM | {"teams": [{"name": "a"}, {"name": "b", "robot": {"max_speed": 1}}]})
    assert ("teams", 1, "robot", "max_speed") in [issue.path for issue in find_warnings(world)]


@pytest.mark.parametrize(("name", "is_latched"), [("touched_wall", True), ("touched_gate", True), ("touched_n", False)])
def test_restart_warning_applies_to_contact_measures_and_not_to_variables(name, is_latched):
    settings = {
        "walls": [DIVIDER | {"name": "gate"}],
        "variables": {"touched_n": {"step": "touching"}},
        "episode": {"restart_when": name},
    }
    paths = [issue.path for issue in find_warnings(evobot.load_world(ROOM | settings))]
    assert (("episode", "restart_when") in paths) == is_latched


def test_failures_of_custom_success_formula_list_their_unmet_clauses():
    world = evobot.load_world(ROOM | {"fitness": {"success": "x > 100 and y > 100"}})
    values = {"seconds": np.ones(3), "x": np.array([150.0, 150, 0]), "y": np.array([120.0, 0, 0])}
    assert classify_episodes(world, values, seconds=1) == [
        EpisodeOutcome(Outcome.SUCCEEDED),
        EpisodeOutcome(Outcome.UNMET_CLAUSES, ("y > 100",)),
        EpisodeOutcome(Outcome.UNMET_CLAUSES, ("x > 100", "y > 100")),
    ]
