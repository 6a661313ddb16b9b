"""Export of a model to a file that runs without evobot."""

import contextlib
import dataclasses
import functools
import io
import json
import logging
import os
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
from torch import nn

from evobot.config.json_text import format_json
from evobot.controllers.graph_compaction import compact_graph_model
from evobot.controllers.model import Model, ModelSource, open_model
from evobot.controllers.modules import create_example_arguments
from evobot.controllers.sanitizer import STATE_EXPRESSION, SanitizedController, SanitizedRecurrentController, Sanitizer
from evobot.errors import InputError, require_extra, validate_suffix
from evobot.exporters.codegen.header import generate_c_header
from evobot.exporters.codegen.languages import JAVASCRIPT, PYTHON, Language
from evobot.exporters.codegen.scripts import generate_script
from evobot.exporters.manifest import Manifest, build_manifest
from evobot.io.overwrite_policy import validate_replaceable, write_output
from evobot.io.paths import expand_user_path
from evobot.io.serialization import BOT_MODULE, NET_MODULE
from evobot.resolve.loader import WorldSource, load_world


def export(
    model: ModelSource,
    out: str | os.PathLike[str],
    controller: nn.Module | None = None,
    *,
    world: WorldSource | None = None,
    force: bool = False,
) -> Path:
    """Write `model` to `out`, with a manifest that describes each input and output.

    Args:
        model: A model name, a path, a model or a module.
        out: The output path. Its suffix selects the format: `.pt2`, `.pt`, `.onnx`, `.h`, `.py` or `.js`.
        controller: A module that matches a custom model's weights.
        world: A world with the same sensors, whose walls a `.py` file embeds as its known map. Default: the model's.
        force: Whether to overwrite files that evobot did not write.

    Returns:
        The path of the manifest, which is `out` with `.json` appended.
    """
    out = expand_user_path(out)
    serialize = _SERIALIZERS[validate_suffix(out, _SERIALIZERS)]
    manifest_path = out.with_name(f"{out.name}.json")
    for path in (out, manifest_path):
        validate_replaceable(path, force)
    world = None if world is None else load_world(world)
    model = open_model(model, controller, world)
    if teams := model.score.get("teams"):
        raise InputError(
            f"model: the run has a champion for each of {', '.join(teams)}; append a team to the run name, as in "
            f"{model.world.name}/{next(iter(teams))}, or in Python use run.teams[name]"
        )
    if world:
        model = dataclasses.replace(model, world=model.adapt_world(world))
    model = compact_graph_model(model)
    module = model.build_module()
    manifest = build_manifest(model, getattr(module, "state_size", 0))
    write_output(out, serialize(model, module, manifest), force)
    write_output(manifest_path, f"{format_json(manifest)}\n".encode(), force)
    return manifest_path


def _trace_module(model: Model, module: nn.Module, has_dynamic_batch: bool = True) -> torch.export.ExportedProgram:
    """Trace `module` with input and output sanitization, which built-in modules already apply."""
    arguments = create_example_arguments(module, len(model.world.inputs), 2 if has_dynamic_batch else 1)
    batch = torch.export.Dim("batch")
    sanitized = module
    if model.module not in (NET_MODULE, BOT_MODULE):
        wrapper = SanitizedRecurrentController if len(arguments) > 1 else SanitizedController
        sanitized = wrapper(
            module, Sanitizer(model.world.inputs, has_discrete_actions=model.world.has_discrete_actions)
        )
    try:
        return torch.export.export(
            sanitized, arguments, dynamic_shapes=[{0: batch}] * len(arguments) if has_dynamic_batch else None
        )
    except (RuntimeError, ValueError) as error:
        raise InputError(f"torch.export cannot trace {type(module).__name__}: {str(error).splitlines()[0]}") from error


def _serialize_pt2(model: Model, module: nn.Module, manifest: Manifest) -> bytes:
    program = _trace_module(model, module)
    file = io.BytesIO()
    for node in program.graph.nodes:
        node.meta.pop("stack_trace", None)  # it contains local file paths
    torch.export.save(program, file, extra_files={"evobot.json": json.dumps(manifest)})
    return file.getvalue()


def _serialize_state_dict(model: Model, module: Any, manifest: Manifest) -> bytes:
    """Serialize the state dict of `module`, and add the sanitization expressions to `manifest`.

    For a dense controller, the state dict is that of an `nn.Sequential`, with the input scaling folded into its
    first layer.
    """
    if model.module == BOT_MODULE:
        raise InputError(
            "model: the rule-based bot has no weights, so it has no state dict; export it as .pt2, .onnx or .h"
        )
    weights = dict(module.state_dict())
    file = io.BytesIO()
    raw_commands = "output"
    if model.module == NET_MODULE and model.world.controller.type == "dense":
        weights = _fold_input_scaling(module)
        manifest["sequential"] = _format_sequential(module.layers, weights)
        if module.output == "sigmoid":
            raw_commands = "(1 - 2 * output)"
    sanitizer = Sanitizer(model.world.inputs, has_discrete_actions=model.world.has_discrete_actions)
    manifest["readings"] = sanitizer.format_readings_expression()
    manifest["commands"] = sanitizer.format_commands_expression(raw_commands)
    if manifest["state_size"]:
        manifest["next_state"] = STATE_EXPRESSION
    torch.save(weights, file)
    return file.getvalue()


def _fold_input_scaling(module: Any) -> dict[str, torch.Tensor]:
    """Return the state dict of a dense controller's layers, with its input scaling folded into the first layer."""
    weights = {name: tensor.clone() for name, tensor in module.layers.state_dict().items()}
    input_weights = weights["0.weight"][:, : len(module.scale)]
    input_weights /= module.scale
    if module.center.any():
        weights["0.bias"] = (weights.get("0.bias", 0) - input_weights.double() @ module.center.double()).float()
    return weights


def _format_sequential(layers: nn.Sequential, weights: dict[str, torch.Tensor]) -> str:
    """Return a Python expression that constructs an `nn.Sequential` into which `weights` can be loaded."""
    expressions = []
    for index, layer in enumerate(layers):
        if isinstance(layer, nn.Linear):
            bias_argument = "" if f"{index}.bias" in weights else ", bias=False"
            expressions.append(f"nn.Linear({layer.in_features}, {layer.out_features}{bias_argument})")
        else:
            expressions.append(f"nn.{layer!r}")
    return f"nn.Sequential({', '.join(expressions)})"


def _serialize_onnx(model: Model, module: nn.Module, manifest: Manifest) -> bytes:
    require_extra("onnx", "onnxscript")
    argument_count = 2 if manifest["state_size"] else 1
    names: dict[str, Any] = {
        "input_names": ["readings", "state"][:argument_count],
        "output_names": ["commands", "next_state"][:argument_count],
    }
    with _suppress_onnx_warnings():
        exported: Any = torch.onnx.export(
            _trace_module(model, module), dynamic_shapes=[{0: "batch"}] * argument_count, verbose=False, **names
        )
    # The exporter does not check that a parameter, a buffer or an intermediate value has another name.
    graph = exported.model.graph
    interface = [*graph.inputs, *graph.outputs]
    for value in [*graph.initializers.values(), *(value for node in graph for value in node.outputs)]:
        if value not in interface and value.name in (*names["input_names"], *names["output_names"]):
            value.name = f"internal.{value.name}"
    proto = exported.model_proto
    for element in (proto.graph, *proto.graph.node):
        del element.metadata_props[:]  # they contain local file paths
    proto.metadata_props.add(key="evobot", value=json.dumps(manifest))
    return proto.SerializeToString()


def _serialize_c_header(model: Model, module: nn.Module, manifest: Manifest) -> bytes:
    return generate_c_header(_trace_module(model, module, has_dynamic_batch=False), model.world, manifest).encode()


def _serialize_script(language: Language, model: Model, module: nn.Module, manifest: Manifest) -> bytes:
    return generate_script(
        _trace_module(model, module, has_dynamic_batch=False), model.world, manifest, language
    ).encode()


@contextlib.contextmanager
def _suppress_onnx_warnings() -> Iterator[None]:
    """Suppress the ONNX exporter's warnings about torch internals and about torchvision not being installed."""
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logger.setLevel(level)


_SERIALIZERS: dict[str, Callable[[Model, nn.Module, Manifest], bytes]] = {
    ".pt2": _serialize_pt2,
    ".pt": _serialize_state_dict,
    ".onnx": _serialize_onnx,
    ".h": _serialize_c_header,
    ".py": functools.partial(_serialize_script, PYTHON),
    ".js": functools.partial(_serialize_script, JAVASCRIPT),
}
