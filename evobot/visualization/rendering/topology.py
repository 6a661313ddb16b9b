"""A diagram of a `neat` network, whose nodes are in columns by their distance from the inputs."""

from collections.abc import Mapping, Sequence

import numpy as np
from pygame import Rect

from evobot.controllers.graph_compaction import find_used_nodes
from evobot.visualization.rendering.canvas import MUTED_COLOR, PANEL_COLOR, PURPLE, TEXT_COLOR, Canvas
from evobot.visualization.rendering.layers import compute_unit_positions, draw_links, draw_units
from evobot.world import World

_MIN_LABEL_HEIGHT = 11  # pixels


def compute_node_columns(hidden_weights: np.ndarray, is_output: np.ndarray) -> np.ndarray:
    """Return each node's column, from 1: the longest chain of links that leads to it, with the outputs last."""
    columns = np.ones(len(hidden_weights), int)
    for node, weights in enumerate(hidden_weights):
        columns[node] += columns[:node][weights[:node] != 0].max(initial=0)
    return np.where(is_output, columns[~is_output].max(initial=0) + 1, columns)


def draw_topology(
    canvas: Canvas,
    rect: Rect,
    world: World,
    weights: Mapping[str, np.ndarray],
    activations: Sequence[np.ndarray] | None,
) -> None:
    """Draw the used nodes and links in `rect`. Recurrent links are purple, and a node's link to itself is a ring."""
    canvas.draw_box(rect, PANEL_COLOR, 8)
    inner = Rect(rect.left + 10, rect.top + 8, rect.width - 20, max(rect.height - 30, 4))
    nodes = np.union1d(find_used_nodes(weights), np.abs(weights["out.weight"]).argmax(axis=1))
    output_indices = np.abs(weights["out.weight"][:, nodes]).argmax(axis=1)
    hidden_weights = np.tril(weights["hidden.weight"], -1)[np.ix_(nodes, nodes)]
    recurrent_weights = weights.get("recurrent.weight", 0 * weights["hidden.weight"])[np.ix_(nodes, nodes)]
    columns = compute_node_columns(hidden_weights, np.isin(np.arange(len(nodes)), output_indices))
    names = [entry.name[:24] for entry in world.inputs]
    left = min(inner.left + 12 + max(canvas.measure_text(name, 10)[0] for name in names), inner.centerx)
    column_xs = np.linspace(left, max(inner.right - 60, left + 1), columns.max() + 1)
    input_positions = compute_unit_positions(inner, left, len(names))
    positions = np.zeros((len(nodes), 2))
    for column in np.unique(columns).tolist():
        positions[columns == column] = compute_unit_positions(inner, column_xs[column], int(np.sum(columns == column)))
    # Alternate columns are offset, so that a link that skips a column does not pass through a node.
    positions[:, 1] += np.where(columns < columns.max(), (columns % 2 - 0.5) * inner.height / 8, 0)

    links = np.hstack([weights["input.weight"][nodes], hidden_weights])
    input_values, node_values = np.zeros(len(names)), np.zeros(len(nodes))
    if activations is not None:
        input_values, node_values = np.nan_to_num(activations[0]), np.nan_to_num(activations[1][nodes])
    draw_links(canvas, links, np.vstack([input_positions, positions]), positions)
    for target, source in np.argwhere(recurrent_weights):
        if target == source:
            canvas.draw_circle(positions[target] - (0, 9), 7, PURPLE, 1)
        else:
            canvas.draw_line(
                [positions[source], positions[[source, target]].mean(axis=0) - (0, 14), positions[target]], PURPLE, 1
            )
    draw_units(canvas, input_positions, input_values, min(8, inner.height / len(names) * 0.36))
    draw_units(canvas, positions, node_values, min(7, inner.height / np.bincount(columns).max() * 0.36))
    stride = -(-_MIN_LABEL_HEIGHT * len(names) // inner.height)
    for name, position in zip(names[::stride], input_positions[::stride], strict=True):
        canvas.draw_text(name, position - (12, 0), 10, MUTED_COLOR, "midright")
    for name, position in zip(world.outputs, positions[output_indices], strict=True):
        canvas.draw_text(name, position + np.array([13, 0]), 11, TEXT_COLOR, "midleft")
    link_count = np.count_nonzero(links) + np.count_nonzero(recurrent_weights)
    caption = f"{len(nodes) - len(set(output_indices))} hidden nodes, {link_count} links"
    canvas.draw_fitted_text(caption, Rect(inner.left, rect.bottom - 20, inner.width, 16), 11, MUTED_COLOR)
