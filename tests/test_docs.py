"""The manual's commands and snippets, the examples and the notebook all run, and the generated pages are current."""

import inspect
import os
import re
import runpy
import shlex
import subprocess
import sys
from annotationlib import Format
from pathlib import Path

import nbclient
import nbformat
import pytest
import typer
from helpers import ROOT, WORLDS, require_gcc, run_python_process

import evobot
from evobot.cli import app

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLES = ROOT / "examples"


def extract_code_blocks(page):
    return [
        block
        for block in re.findall(r"^```(\w+) ?(\S*)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)
        if block[0] != "text"
    ]


@pytest.mark.filterwarnings("ignore::ResourceWarning")
@pytest.mark.parametrize("page", [page for page in PAGES if extract_code_blocks(page)], ids=lambda page: page.name)
def test_documentation_code_blocks_execute(page, cli, monkeypatch):
    names = {}
    monkeypatch.syspath_prepend(Path.cwd())  # as it is for a user's script
    for language, file, source in extract_code_blocks(page):
        if language == "json":
            Path(file).write_text(source)
            evobot.load_world(file)
        elif language == "python":
            if file:
                Path(file).write_text(source)
            exec(source, names)
        elif language == "c":
            require_gcc()
            subprocess.run(
                ["gcc", "-Wall", "-Werror", "-fsyntax-only", "-I.", "-xc", "-"], input=source, text=True, check=True
            )
        else:
            for line in source.splitlines():
                program, *arguments = shlex.split(line)
                status, _, stderr = cli(*arguments)
                assert (program, status) == ("evobot", 0) and "warning" not in stderr, (line, stderr)


def test_documentation_links_resolve():
    for page in [*PAGES, ROOT / "CHANGELOG.md"]:
        prose = re.sub(r"(?s)(`+).*?\1", "", page.read_text("utf-8"))
        for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", prose):
            path = page.parent / target if target else page
            assert path.exists(), (page, target)
            assert not anchor or anchor in [
                re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")
                for title in re.findall("^#+ (.*)", path.read_text("utf-8"), re.M)
            ]


def test_generated_pages_are_current():
    for page, write in runpy.run_path(ROOT / "docs/generate.py")["PAGES"].items():
        assert (ROOT / "docs" / page).read_text("utf-8") == write(), "run `make docs`"


def test_manual_documents_every_command_option_and_world():
    rows = (ROOT / "docs/commands.md").read_text("utf-8").splitlines()
    for name, command in typer.main.get_command(app).commands.items():
        row = next(row for row in rows if re.match(f"\\| `{name}\\b", row))
        options = [(option.secondary_opts or option.opts)[0] for option in command.params]
        assert set(re.findall(r"--[\w-]+", row)) == {option for option in options if option.startswith("--")} - {
            "--json"
        }
    assert all(f"pictures/{name}.png" in (ROOT / "docs/gallery.md").read_text("utf-8") for name in WORLDS)


@pytest.mark.parametrize("name", sorted(set(evobot.__all__) - {"InputError"}))
def test_manual_api_reference_has_every_parameter(name):
    reference = (ROOT / "docs/api.md").read_text("utf-8")
    documented_parameters = re.search(rf"^### {name}\n\n`{name}\((.*?)\)`", reference, re.M)[1]
    expected_names = list(inspect.signature(getattr(evobot, name), annotation_format=Format.STRING).parameters)
    assert re.findall(r"(?:^|, )(\w+)", documented_parameters) == expected_names


def test_example_scripts_produce_expected_output(capsys):
    for name in ("custom_module", "gymnasium_loop"):
        runpy.run_path(EXAMPLES / f"{name}.py", run_name="__main__")
    output = capsys.readouterr().out
    assert float(re.search(r"([\d.]+) by the world's own", output)[1]) > 150 and re.search("champion: .* ate 6", output)
    evobot.export("explore", "explore.pt2")
    source = f"import runpy, sys; sys.modules['evobot'] = None; runpy.run_path({str(EXAMPLES / 'plain_pymunk.py')!r})"
    output = run_python_process(source, "explore.pt2", 3, env=os.environ | {"SDL_VIDEODRIVER": "dummy"})
    assert int(re.search(r"drove (\d+) cm", output)[1]) > 20


def test_example_notebook_renders_expected_outputs(monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    notebook = nbclient.execute(nbformat.read(EXAMPLES / "experiments.ipynb", 4), cwd=".")
    displayed = [output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", ())]
    assert sum("image/png" in data for data in displayed) == 5
    pages = " ".join(data.get("text/html", "") for data in displayed)
    assert pages.count("image/gif") == 2 and "generation 20, fitness" in pages
