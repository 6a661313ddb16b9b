"""The command-line interface: output, exit status and error messages."""

import csv
import importlib.util
import json
import re
import shutil
import sys
from pathlib import Path

import pytest
from helpers import SHORT_RUN_ARGUMENTS, WORLDS, run_cli_process, run_python_process
from PIL import Image

import evobot

ONLY_LINUX = pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")


def test_train_eval_and_plot_write_outputs(cli):
    status, output, stderr = cli("train", "light", "--seed", 3, "--json", *SHORT_RUN_ARGUMENTS)
    trained = json.loads(output)
    assert (status, trained["generations"], trained["evaluations"], trained["seed"]) == (0, 5, 144, 3)
    assert "light.json" in stderr and "generation 5, champion" in stderr
    rows = list(csv.DictReader(Path("runs/light/history.csv").read_text("utf-8").splitlines()))
    assert list(rows[0])[:4] == ["generation", "episode_seconds", "best", "mean"] and len(rows) == 6
    assert all(Image.open(f"runs/light/{name}.png").width > 800 for name in ("fitness", "paths"))
    _, output, stderr = cli("eval", "light", "--json")
    scored = json.loads(output)
    assert str(Path("runs/light/champion.safetensors")) in stderr  # the run, not the bundled model
    assert (scored["fitness"], scored["unseen"], scored["episodes"]) == (trained["fitness"], True, 8)
    assert json.loads(cli("eval", "runs/light", "--episodes", 50, "--seconds", 1, "--json")[1])["measures"][
        "seconds"
    ] == pytest.approx(1, abs=0.01)
    assert "95% from" in cli("eval", "light")[1]
    assert cli("train", "light", *SHORT_RUN_ARGUMENTS)[0] == 2
    assert (
        json.loads(cli("train", "light", "--resume", "--set", "evolution.generations=6", "--json")[1])["evaluations"]
        == 168
    )
    assert (
        cli("train", "light", "--out", "other", *SHORT_RUN_ARGUMENTS)[0]
        == cli("plot", "light", "other", "--out", "both.svg")[0]
        == 0
    )
    svg = Path("both.svg").read_text("utf-8")
    curves = re.findall(r'<path d="([^"]*)" clip-path="[^"]*" style="fill: none; stroke: #(2b6cb0|dd6b20)', svg)
    assert {color: path.count("L") + 1 for path, color in curves} == {"2b6cb0": 7, "dd6b20": 6}  # points per run
    assert json.loads(cli("list", "--json")[1])["runs"] == ["light"]


def test_check_prints_world_and_new_writes_file(cli):
    Path("full.json").write_text(cli("check", "push")[1])
    assert json.loads(cli("check", "full.json", "--json")[1]) == json.loads(Path("full.json").read_text("utf-8"))
    assert cli("new", "mine")[0] == cli("new", "copy.json", "--from", "dino")[0] == 0
    assert json.loads(cli("check", "copy.json")[1])["name"] == "copy"
    assert json.loads(
        Path(json.loads(Path("mine.json").read_text("utf-8"))["$schema"]).read_text("utf-8")
    ) == json.loads(cli("schema")[1])
    assert cli("new", "mine")[0] == 2 and cli("train", "mine.json", *SHORT_RUN_ARGUMENTS)[0] == 0
    assert all(name in cli("list")[1] for name in WORLDS)


def test_compare_uses_identical_episodes(cli):
    scores = json.loads(
        cli("compare", "dino", "dino-bot", "--episodes", 6, "--seconds", 60, "--plot", "both.png", "--json")[1]
    )
    champion, bot = scores["dino"]["measures"], scores["dino-bot"]["measures"]
    assert champion["cleared"] == bot["cleared"] and champion["score"] > bot["score"] and Path("both.png").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train nowhere.json", "no file or bundled world 'nowhere.json'"),
        ("train arena --set evolution.populaton=5", "evolution.populaton: unknown key; did you mean 'population'"),
        ("train arena --set population", "KEY.PATH=VALUE"),
        ("train arena --set size.5=1", "invalid override 'size.5': index 5 is out of range"),
        ("train arena --seed -1", "seed"),
        ("train arena --out file", "is a file"),
        ("train arena --out file/inside", "error: file"),
        ("eval arna", "did you mean 'arena'"),
        ("eval arena --episodes 0", "episodes"),
        ("eval arena --world notebook", "different sensors"),
        ("eval arena --world dino", "the model has kind 'arena', but world 'dino' has kind 'runner'"),
        ("export arena model.txt", "use .pt2, .pt, .onnx, .h"),
        ("render arena a.jpg", "use .png, .svg, .pdf, .gif, .mp4"),
        ("render arena a.png --width 99999", "width"),
        ("render arena a.gif --seconds 90000", "seconds"),
        ("import file out.json", "cannot infer the format"),
        ("plot nothing", "no checkpoint"),
        ("eval ~nobody-here", "no model file"),
        ("train arena --set evolution.algorithm=cmaes --set evolution.population=2", "at least 4, not 2"),
        ("sweep arena --algorithms ga --vary evolution.algorithm=cmaes", "varied twice"),
        ("sweep arena --vary robot.mass=1,2 --set robot.mass=3", "both set and varied"),
        ("sweep arena --algorithms ga,cma", "did you mean 'cmaes'"),
        *(
            pytest.param(line, "no display.*evobot render", marks=ONLY_LINUX)
            for line in ("watch arena", "play arena", "edit arena", "train --watch arena", "play dino")
        ),
    ],
)
def test_invalid_input_exits_with_status_2(arguments, message, cli, monkeypatch):
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "SDL_VIDEODRIVER"):
        monkeypatch.delenv(name, raising=False)
    Path("file").touch()
    status, output, stderr = cli(*arguments.split())
    assert (status, output) == (2, "")
    assert all(part in stderr for part in message.split(".*")) and "Traceback" not in stderr
    assert [path.name for path in Path().iterdir()] == ["file"]


@pytest.mark.parametrize(
    ("arguments", "extra"),
    [
        ("export arena a.onnx", "onnx"),
        ("render arena a.mp4", "video"),
        ("train arena --scheduler localhost:1", "cluster"),
    ],
)
def test_missing_extra_error_includes_install_command(arguments, extra, cli, monkeypatch):
    real = importlib.util.find_spec
    monkeypatch.setattr(
        importlib.util,
        "find_spec",
        lambda name, *rest: None if name in ("onnxscript", "imageio_ffmpeg", "distributed") else real(name, *rest),
    )
    status, _, stderr = cli(*arguments.split())
    assert status == 2 and f'pip install ".[{extra}]"' in stderr


def test_world_name_is_escaped_in_output(cli):
    name = "../=1+$\\frac{$ [red]\x1b[2J\n部屋"
    Path("odd.json").write_text(json.dumps({"name": name, "size": [99, 99]}))
    status, output, stderr = cli("train", "odd.json", *SHORT_RUN_ARGUMENTS)
    assert status == 0 and "\x1b" not in output + stderr
    assert [path.parent.parent for path in Path().rglob("fitness.png")] == [Path("runs")]
    assert json.loads(cli("check", "odd.json")[1])["name"] == name
    assert cli("sweep", "odd.json", "--seeds", 1, "--out", "sweep", "--set", "name==1+1", *SHORT_RUN_ARGUMENTS)[0] == 0
    assert Path("sweep/runs.csv").read_text("utf-8").splitlines()[1].startswith("'=1+1,0,")


def test_help_and_check_import_no_simulation_libraries():
    source = """if True:
        import contextlib, io, sys
        from evobot.cli import app
        with contextlib.redirect_stdout(io.StringIO()):
            for arguments in (["--help"], ["check", "explore"], ["check", "dino"], ["list"]):
                app(arguments, standalone_mode=False)
        print({"torch", "numba", "pymunk", "matplotlib", "pygame"} & set(sys.modules))
    """
    assert run_python_process(source) == "set()\n"


def test_shell_completion_lists_worlds(monkeypatch):
    for name, value in {
        "_EVOBOT_COMPLETE": "complete_bash",
        "COMP_WORDS": "evobot train maze",
        "COMP_CWORD": "2",
    }.items():
        monkeypatch.setenv(name, value)
    assert run_cli_process().stdout.split() == ["maze-hard", "maze-medium"]


def test_world_or_export_passed_as_model_raises_error(cli):
    cli("new", "yard")
    cli("export", "arena", "robot.pt")
    assert "pass the run name" in cli("eval", "yard.json")[2]
    assert "is an export, not a model" in cli("eval", "robot.pt")[2]
    assert "selects the episode of a video" in cli("render", "arena", "a.png", "--model", "arena", "--start", 2)[2]


def test_help_omits_flag_types_and_pluralizes_counts(cli):
    for name in ([], ["train"], ["render"], ["plot"]):
        help_text = cli(*name, "--help")[1]
        assert "--help" in help_text
        assert "bool" not in help_text.lower()
    assert "in 1 unseen episode of" in cli("eval", "light", "--episodes", 1)[1]
    serial, parallel = (cli("compare", "light", "--threads", threads, "--episodes", 9)[1] for threads in (1, 2))
    assert "light" in serial
    assert parallel == serial


def test_plot_of_sweep_directory_matches_sweep_plot(cli):
    assert cli("sweep", "notebook", "--seeds", 2, "--vary", "controller.hidden=[2],[3,3]")[0] == 0
    assert cli("plot", "notebook-sweep", "--out", "again.png")[0] == 0
    assert Path("again.png").read_bytes() == Path("runs/notebook-sweep/curves.png").read_bytes()


def test_every_listed_run_resolves_by_name(cli, monkeypatch):
    monkeypatch.setenv("x", "y")
    names = ["a[1]", "$x", "$$ (b) {c}", "~d", ".e", "f" * 70, *(["<g>: h?"] * (sys.platform != "win32"))]
    Path("a1").mkdir()
    fitness = evobot.evolve("notebook", out="trained").fitness
    for name in names:
        shutil.copytree("trained", Path("runs", name))
    assert json.loads(cli("list", "--json")[1])["runs"] == sorted(names)
    for name in names:
        assert json.loads(cli("eval", name, "--json")[1])["fitness"] == fitness
    assert cli("plot", *names)[0] == 0


def test_resume_and_from_options_are_mutually_exclusive(cli):
    assert cli("train", "arena", *SHORT_RUN_ARGUMENTS)[0] == 0
    status, _, stderr = cli("train", "arena", "--resume", "--from", "explore")
    assert status == 2 and "omit --from" in stderr
