"""Draws controller diagrams. A `rays` diagram shows the network shared by all rays, and the attention weights."""

from collections.abc import Mapping, Sequence
from typing import cast

import numpy as np
from pygame import Rect

from evobot.config.controllers import Velocities
from evobot.config.ray_layout import build_ray_layout
from evobot.config.velocity_layout import MOTION_FEATURES, build_velocity_layout
from evobot.visualization.rendering.canvas import (
    BLUE,
    BORDER_COLOR,
    MUTED_COLOR,
    PANEL_COLOR,
    TEXT_COLOR,
    Canvas,
    blend_colors,
)
from evobot.visualization.rendering.layers import draw_layers
from evobot.visualization.rendering.topology import draw_topology
from evobot.world import World
from evobot.world.arena import Arena


def draw_network(
    canvas: Canvas,
    rect: Rect,
    world: World,
    weights: Mapping[str, np.ndarray],
    activations: Sequence[np.ndarray] | None = None,
    label: str = "",
) -> None:
    """Draw the diagram of a controller in `rect`.

    `weights` holds the parameters of a built-in controller by name. For any other controller, `weights` is empty and
    `label` identifies the controller.
    """
    if weights and isinstance(world, Arena) and world.controller.type == "rays":
        return _draw_ray_network(canvas, rect, world, weights, activations)
    if weights and isinstance(world, Arena) and world.controller.type == "velocities":
        return _draw_velocity_network(canvas, rect, world, weights, activations)
    if weights and world.controller.type == "neat":
        return draw_topology(canvas, rect, world, weights, activations)
    layers = [weights[name] for name in world.parameter_shapes if name.endswith(".weight")] if weights else []
    if layers and world.controller.type == "mirrored":  # the state and the linear term are omitted
        layers = [weights["hidden.weight"][:, : len(world.inputs)], weights["out.weight"]]
    elif layers and world.controller.type != "dense":  # recurrent weights and GRU gates are omitted
        layers = [weights["input.weight"][-world.memory :], weights["out.weight"]]
    names = [entry.name for entry in world.inputs]
    return draw_layers(canvas, rect, names, world.outputs, layers, activations, world.has_discrete_actions, label)


def _draw_velocity_network(
    canvas: Canvas,
    rect: Rect,
    world: Arena,
    weights: Mapping[str, np.ndarray],
    activations: Sequence[np.ndarray] | None = None,
) -> None:
    """Draw a `velocities` network in `rect`, with the candidates above if `activations` are given."""
    layout = build_velocity_layout(world)
    horizons = cast(Velocities, world.controller).horizons[: layout.track_points.shape[2]]
    names = [f"{feature} {seconds:g} s" for feature in ("near", "crowd") for seconds in horizons]
    names += [*(f"wall {index + 1}" for index in range(layout.wall_points.shape[2])), *MOTION_FEATURES]
    is_input = layout.context < len(world.inputs)
    if activations is not None:
        rect = _draw_choices(canvas, rect, world, layout.velocities, activations)
    hidden_weights = np.hstack([weights["hidden.weight"], weights["context.weight"][:, is_input]])
    names += [world.inputs[index].name for index in layout.context[is_input]]
    label = f"run for each of {len(layout.commands)} velocities"
    draw_layers(canvas, rect, names, ("score",), [hidden_weights, weights["out.weight"]], label=label)


def _draw_choices(
    canvas: Canvas, rect: Rect, world: Arena, vectors: np.ndarray, activations: Sequence[np.ndarray]
) -> Rect:
    """Draw the (2, n) forward and left `vectors` by softmax weight at the top of `rect`. Return the rest of `rect`."""
    top_rect = Rect(rect.left, rect.top, rect.width, rect.height // 3)
    _, choice_weights, commands = map(np.nan_to_num, activations)
    canvas.draw_box(top_rect, PANEL_COLOR, 8)
    center = np.array([top_rect.centerx, top_rect.centery + 6])
    ends = -vectors[::-1].T * max(min(top_rect.size) / 2 - 16, 1)
    for end, weight in zip(ends, (choice_weights / (choice_weights.max() + 1e-9)).tolist(), strict=True):
        canvas.draw_line([center, center + end], blend_colors(BLUE, BORDER_COLOR, weight), 1 + 2.5 * weight)
    canvas.draw_circle(center, 4, TEXT_COLOR)
    command_text = "   ".join(f"{name} {value:+.2f}" for name, value in zip(world.outputs, commands, strict=True))
    canvas.draw_text(command_text, (top_rect.left + 10, top_rect.top + 6), 10, MUTED_COLOR)
    return Rect(rect.left, top_rect.bottom + 8, rect.width, rect.bottom - top_rect.bottom - 8)


def _draw_ray_network(
    canvas: Canvas,
    rect: Rect,
    world: Arena,
    weights: Mapping[str, np.ndarray],
    activations: Sequence[np.ndarray] | None = None,
) -> None:
    """Draw a `rays` network in `rect`, with the rays above if the compiled network's `activations` are given."""
    layout = build_ray_layout(world)
    window_radius = layout.window.shape[1] // 2
    names = [*(f"near {offset:+d}" for offset in range(-window_radius, window_radius + 1)), "reading", "cos", "sin"]
    names += [f"{target} {feature}" for target in layout.target_names for feature in ("cos", "sin", "clear")]
    context = layout.context[layout.context < len(world.inputs)]
    names += [world.inputs[index].name for index in context]
    if activations is not None:
        lengths = 0.15 + 0.85 * np.nan_to_num(activations[0])[layout.inputs]
        rect = _draw_choices(canvas, rect, world, np.array([layout.cos, layout.sin]) * lengths, activations)
    hidden_weights = np.hstack([weights["ray.weight"], weights["context.weight"][:, : len(context)]])
    output_weights = weights["out.weight"]
    if "extra.weight" in weights:
        output_weights = np.vstack([output_weights, weights["extra.weight"][:, : output_weights.shape[1]]])
    pixel_count = (len(world.inputs) - len(layout.inputs) - len(context)) // 3
    label = f"run at each of {len(layout.inputs)} rays"
    if pixel_count:
        label += f"; {pixel_count} pixels give the colours"
    draw_layers(
        canvas,
        rect,
        names,
        ("score", "forward", "turn", *world.outputs[len(world.drive_outputs) :]),
        [hidden_weights, output_weights],
        label=label,
    )
