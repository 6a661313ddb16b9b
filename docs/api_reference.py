"""Builds docs/api.md from the signatures and Google-style docstrings of the public API."""

import inspect
import re
from annotationlib import Format
from typing import Any

import evobot
from evobot import gym, neat_python, pettingzoo
from evobot.controllers.model import Model
from evobot.evaluation.assessment import Assessment
from evobot.evaluation.evaluator import Result
from evobot.evaluation.round_robin import RoundRobin
from evobot.evaluation.statistics import Estimate
from evobot.training.run import Run
from evobot.visualization.plots.render import RenderedMedia
from evobot.visualization.plots.sweeps import Sweep
from evobot.world.base import BaseWorld

INTRODUCTION = """\
This page lists the public functions and classes. The [Python guide](python.md) shows how to use them.

| Type | Accepted values |
| --- | --- |
| `WorldSource` | The name of a bundled world, a path, a dict or a loaded [`World`](#world) |
| `ModelSource` | The name of a run or a bundled model, a path, a [`Model`](#model), a torch module or a function |
| `Sensors` | A dict that maps each name to a sensor function or a [`Sensor`](#sensor) |
| `FitnessFunction`, `Search` | [A fitness function, and an optimizer](python.md#your-own-fitness-operators-or-search) |
"""
ENTRY_POINTS = {
    evobot: sorted(evobot.__all__, key=str.lower),
    gym: ["WorldEnv", "WorldVectorEnv"],
    pettingzoo: ["WorldParallelEnv", "make_aec_env"],
    neat_python: ["evaluate_genomes", "convert_genome"],
}
RESULT_CLASSES = {"World": BaseWorld} | {
    cls.__name__: cls for cls in (Result, Run, Model, Assessment, Estimate, Sweep, RoundRobin, RenderedMedia)
}
# The members that are public API. The others are internal, even without a leading underscore.
PUBLIC_MEMBERS = {
    "GA": "ask tell",
    "WorldEnv": "reset step",
    "WorldVectorEnv": "reset step",
    "WorldParallelEnv": "reset step state",
    "World": "inputs outputs measures gene_count step_seconds to_dict",
    "Result": "fitness scores measures poses robots objects readings commands steps to_frame",
    "Run": "champion chromosome model fitness success opponents assessment history generation evaluations population "
    "archive world seed teams tournament",
    "Model": "world weights seed score save",
    "Assessment": "fitness success success_estimate match_rates measures estimates values scores succeeded outcomes "
    "worst episodes seconds seed unseen replay to_frame steps_frame",
    "Estimate": "mean deviation low high",
    "Sweep": "runs summary comparisons not_compared equalized differences curves to_frame plot",
    "RoundRobin": "standings matches names wins episodes to_frame",
    "RenderedMedia": "suffix content",
}
SECTION_PATTERN = re.compile(r"^(Args|Attributes|Returns|Raises):\n((?: {4}.*\n?)+)", re.MULTILINE)


def parse_docstring(value: Any) -> tuple[str, dict[str, list[str]]]:
    """Return the description in the docstring of `value`, and the entries of each section, one line per entry."""
    docstring = inspect.getdoc(value)
    if not docstring:
        raise ValueError(f"{value!r} is public API, but has no docstring")
    sections = {
        title: [line.strip() for line in re.sub(r"\n {5,}", " ", body).splitlines()]
        for title, body in SECTION_PATTERN.findall(docstring)
    }
    return SECTION_PATTERN.sub("", docstring).strip(), sections


def format_table(header: list[str], rows: list[list[str]]) -> list[str]:
    """Return a Markdown table as a list of one paragraph, or an empty list if there are no `rows`."""
    lines = [" | ".join(cell.replace("|", r"\|") for cell in row) for row in (header, ["---"] * len(header), *rows)]
    return ["\n".join(f"| {line} |" for line in lines)] if rows else []


def format_callable(name: str, value: Any) -> list[str]:
    """Return the paragraphs that describe a function, a method or a constructor."""
    description, sections = parse_docstring(value)
    if inspect.isclass(value) and issubclass(value, Exception):
        return [description, f"It is a subclass of `{value.__base__.__name__}`."]
    signature = inspect.signature(value, annotation_format=Format.STRING)
    parameters = [parameter for parameter in signature.parameters.values() if parameter.name != "self"]
    untyped = inspect.Signature([parameter.replace(annotation=parameter.empty) for parameter in parameters])
    call = name + re.sub(r"<function .*? at \w+>", "...", str(untyped))
    result_type = name if inspect.isclass(value) else signature.return_annotation
    result = f"[`{result_type}`](#{result_type.lower()})" if result_type in RESULT_CLASSES else f"`{result_type}`"
    entries = [entry.split(": ", 1) for entry in sections.get("Args") or sections.get("Attributes", [])]
    rows = [[f"`{key}`", f"`{signature.parameters[key.lstrip('*')].annotation}`", text] for key, text in entries]
    return [
        f"`{call}`" if inspect.isclass(value) else f"`{call}` → {result}",
        description,
        *format_table(["Parameter", "Type", "Meaning"], rows),
        *(f"**Returns:** {entry}" for entry in sections.get("Returns", [])),
        *("**Raises** `{}`: {}".format(*entry.split(": ", 1)) for entry in sections.get("Raises", [])),
    ]


def format_members(class_name: str, cls: type) -> list[str]:
    """Return a table of the public attributes of `cls`, and a section for each of its public methods."""
    documented_bases = [base for base in reversed(cls.__mro__) if base.__module__.startswith("evobot")]
    attributes = dict(
        entry.split(": ", 1) for base in documented_bases for entry in parse_docstring(base)[1].get("Attributes", [])
    )
    rows, paragraphs = [], []
    for name in PUBLIC_MEMBERS[class_name].split():
        if inspect.isfunction(method := getattr(cls, name, None)):
            paragraphs += [f"#### {class_name}.{name}", *format_callable(name, method)]
        else:
            rows.append([f"`{name}`", attributes.get(name) or parse_docstring(getattr(cls, name))[0]])
    return format_table(["Attribute", "Meaning"], rows) + paragraphs


def build_api_page(notice: str) -> str:
    paragraphs = ["# API reference", notice.strip(), INTRODUCTION.strip()]
    for module, names in ENTRY_POINTS.items():
        paragraphs += [f"## {module.__name__}", parse_docstring(module)[0]]
        for name in names:
            paragraphs += [f"### {name}", *format_callable(name, getattr(module, name))]
            if name in PUBLIC_MEMBERS:
                paragraphs += format_members(name, getattr(module, name))
    paragraphs += ["## Result classes", "The functions above return these classes, which you need not import."]
    for name, cls in RESULT_CLASSES.items():
        paragraphs += [f"### {name}", parse_docstring(cls)[0], *format_members(name, cls)]
    return "\n\n".join(paragraphs) + "\n"
