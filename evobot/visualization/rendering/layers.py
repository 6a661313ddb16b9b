"""A diagram of a dense network: labeled inputs on the left, outputs on the right, and optional activations."""

import math
from collections.abc import Sequence

import numpy as np
from pygame import Rect

from evobot.visualization.rendering.canvas import (
    BLUE,
    BORDER_COLOR,
    MUTED_COLOR,
    ORANGE,
    PANEL_COLOR,
    TEXT_COLOR,
    Canvas,
    Color,
    blend_colors,
)

# Sizes are in pixels.
_MIN_LABEL_HEIGHT = 11
_MIN_UNIT_HEIGHT = 2
_MIN_DIAGRAM_WIDTH = 40  # from inputs to outputs; a narrower panel omits the labels
_MAX_LINKS_PER_LAYER = 160
_LINK_LEVEL_COUNT = 12  # color levels for each sign of a weight
_LINK_COLORS = {
    level: blend_colors(BLUE if level > 0 else ORANGE, PANEL_COLOR, 0.1 + 0.8 * abs(level) / _LINK_LEVEL_COUNT)
    for level in range(-_LINK_LEVEL_COUNT, _LINK_LEVEL_COUNT + 1)
}


def draw_layers(
    canvas: Canvas,
    rect: Rect,
    input_names: Sequence[str],
    output_names: Sequence[str],
    weights: Sequence[np.ndarray],
    activations: Sequence[np.ndarray] | None = None,
    has_discrete_actions: bool = False,
    label: str = "",
) -> None:
    """Draw a layered network in `rect`.

    If a layer's units or the input names do not all fit, an evenly spaced subset is drawn, as the caption indicates.

    Args:
        canvas: The target canvas.
        rect: The area of the diagram.
        input_names: The label of each input.
        output_names: The label of each output.
        weights: One matrix of shape (units, inputs) per layer.
        activations: The values of the inputs and of each layer, or None to draw only the weights.
        has_discrete_actions: Whether the largest output selects the action.
        label: Text to append to the caption.
    """
    canvas.draw_box(rect, PANEL_COLOR, 8)
    inner = Rect(rect.left + 10, rect.top + 8, rect.width - 20, max(rect.height - 30, 4))
    sizes = [len(input_names), *(len(layer) for layer in weights[:-1]), len(output_names)]
    visible_units = [_select_spaced_indices(size, inner.height // _MIN_UNIT_HEIGHT) for size in sizes]
    visible_counts = [len(units) for units in visible_units]
    label_rows = np.arange(0, visible_counts[0], math.ceil(_MIN_LABEL_HEIGHT * visible_counts[0] / inner.height))
    labels = [input_names[index][:24] for index in visible_units[0][label_rows]]
    left = inner.left + 12 + max(canvas.measure_text(name, 10)[0] for name in labels)
    right = inner.right - 60
    has_labels = right - left >= _MIN_DIAGRAM_WIDTH
    if not has_labels:
        left = inner.left
        right = inner.right
    caption = _format_caption(sizes, visible_counts, len(labels) if has_labels else 0, label)
    canvas.draw_fitted_text(caption, Rect(inner.left, rect.bottom - 20, inner.width, 16), 11, MUTED_COLOR)
    columns = np.linspace(left, right, len(sizes))
    positions = [compute_unit_positions(inner, x, count) for x, count in zip(columns, visible_counts, strict=True)]
    for index, layer in enumerate(weights):
        signals = 1 if activations is None else activations[index][visible_units[index]]
        links = layer[np.ix_(visible_units[index + 1], visible_units[index])] * signals
        draw_links(canvas, links, positions[index], positions[index + 1])
    for index, units in enumerate(visible_units):
        values = np.zeros(len(units)) if activations is None else np.nan_to_num(activations[index][units])
        draw_units(canvas, positions[index], values, radius=min(8, inner.height / len(units) * 0.36))
    if not has_labels:
        return
    for name, position in zip(labels, positions[0][label_rows], strict=True):
        canvas.draw_text(name, position - (12, 0), 10, MUTED_COLOR, "midright")
    for unit, (name, position) in enumerate(zip(output_names, positions[-1], strict=True)):
        is_selected = bool(activations is not None and has_discrete_actions and unit == activations[-1].argmax())
        canvas.draw_text(
            name, position + np.array([13, 0]), 11, BLUE if is_selected else TEXT_COLOR, "midleft", bold=is_selected
        )
        if activations is not None and not has_discrete_actions:
            canvas.draw_text(f"{activations[-1][unit]:+.2f}", position + np.array([13, 7]), 10, MUTED_COLOR)


def compute_unit_positions(rect: Rect, x: float, unit_count: int) -> np.ndarray:
    """Return the (unit_count, 2) pixel positions of a column of units, centered vertically in `rect`."""
    spacing = min(rect.height / unit_count, 46)
    y = rect.centery + (np.arange(unit_count) - (unit_count - 1) / 2) * spacing
    return np.column_stack([np.full(unit_count, x), y])


def draw_links(canvas: Canvas, links: np.ndarray, source_positions: np.ndarray, target_positions: np.ndarray) -> None:
    """Draw the `_MAX_LINKS_PER_LAYER` entries of `links`, of shape (targets, sources), with the largest magnitude."""
    links = np.nan_to_num(links, posinf=0, neginf=0)
    strengths = np.abs(links) / (np.abs(links).max() + 1e-9)
    targets, sources = np.unravel_index(np.argsort(strengths, axis=None)[-_MAX_LINKS_PER_LAYER:], links.shape)
    is_link = links[targets, sources] != 0
    targets, sources = targets[is_link], sources[is_link]
    segments = np.stack([source_positions[sources], target_positions[targets]], axis=1).tolist()
    levels = np.rint(np.copysign(_LINK_LEVEL_COUNT * strengths, links)[targets, sources]).astype(int).tolist()
    for segment, level in zip(segments, levels, strict=True):
        canvas.draw_line(segment, _LINK_COLORS[level], 0.5 + 1.4 * abs(level) / _LINK_LEVEL_COUNT)


def draw_units(canvas: Canvas, positions: np.ndarray, values: np.ndarray, radius: float) -> None:
    """Draw a circle at each of `positions`, coloured by its entry of `values`."""
    for position, value in zip(positions, values / max(1, np.abs(values).max()), strict=True):
        if radius > 2:
            canvas.draw_circle(position, radius + 1, MUTED_COLOR if value else BORDER_COLOR)
        canvas.draw_circle(
            position, max(radius, 1.5), _get_activation_color(float(value), PANEL_COLOR if radius > 2 else BORDER_COLOR)
        )


def _select_spaced_indices(size: int, max_count: int) -> np.ndarray:
    return np.unique(np.linspace(0, size - 1, min(size, max(2, max_count))).round().astype(int))


def _format_caption(sizes: Sequence[int], visible_counts: Sequence[int], label_count: int, label: str) -> str:
    input_count = sizes[0]
    if visible_counts[0] != input_count:
        phrases = [f"{visible_counts[0]} of {input_count} inputs"]
    else:
        phrases = [f"{input_count} inputs" if input_count > 1 else f"{input_count} input"]
    if label_count < input_count:
        phrases.append(f"{label_count} named")
    for visible_count, size in zip(visible_counts[1:], sizes[1:], strict=True):
        if visible_count < size:
            phrases.append(f"{visible_count} of {size} units")
    if label:
        phrases.append(label)
    return ", ".join(phrases)


def _get_activation_color(value: float, zero_color: Color) -> Color:
    return blend_colors(BLUE if value > 0 else ORANGE, zero_color, abs(value))
