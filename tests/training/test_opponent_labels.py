"""Every training metric of a team names the opponents that it was measured against."""

import json
import sys
from pathlib import Path
from types import SimpleNamespace

import pandas as pd

import evobot
from evobot.resolve.loader import load_spec

TINY = {"evolution.population": 4, "evolution.generations": 1, "evolution.validation": 4, "episode.seconds": 1}
TINY_OPTIONS = [part for key, value in TINY.items() for part in ("--set", f"{key}={value}")]
ARCHIVE_OF = "archived and mutated champions of"


def test_progress_history_and_result_include_opponents(cli):
    _, output, stderr = cli("train", "chase", *TINY_OPTIONS)
    assert "for predator against the final champion of prey" in output
    history = pd.read_csv("runs/chase/history.csv")
    for team, opponent in (("predator", "prey"), ("prey", "predator")):
        assert f"% against {ARCHIVE_OF} {opponent}" in stderr
        assert set(history[history["team"] == team]["opponents"]) == {f"{ARCHIVE_OF} {opponent}"}
    result = json.loads(cli("train", "chase", "--resume", "--json")[1])
    assert result["teams"]["prey"]["opponents"] == "the final champion of predator"


def test_stored_opponent_is_labeled(cli):
    world = load_spec("chase", TINY | {"name": "hunt"}).data
    world["teams"][1] = {"name": "prey", "model": "chase/prey", "starts": world["teams"][1]["starts"]}
    Path("hunt.json").write_text(json.dumps(world))
    _, output, stderr = cli("train", "hunt.json")
    assert "against the stored model of prey" in stderr
    assert "for predator against the stored model of prey" in output


def test_jupyter_progress_includes_opponents(monkeypatch):
    texts = []
    handle = SimpleNamespace(update=lambda data, raw: texts.append(data["text/plain"]))
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "IPython", SimpleNamespace(get_ipython=lambda: SimpleNamespace(kernel=None)))
        patch.setitem(sys.modules, "IPython.display", SimpleNamespace(display=lambda *args, **options: handle))
        evobot.evolve("chase", changes=TINY)
    assert f"against {ARCHIVE_OF} prey" in texts[0]
    assert "against the final champion of predator" in texts[-1]
