"""Converts a vector canvas to a matplotlib figure, which can be saved as SVG or PDF."""

from typing import Any

import numpy as np
from matplotlib import patches
from matplotlib.figure import Figure
from matplotlib.path import Path

from evobot.visualization.rendering.vector import Shape, VectorCanvas


def convert_to_figure(canvas: VectorCanvas) -> Figure:
    """Return `canvas` as a matplotlib figure, at one point per canvas pixel."""
    width, height = canvas.rect.size
    figure = Figure(figsize=(width / 72, height / 72))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(height, 0))
    axes.set_axis_off()
    clips = [canvas.rect]
    for z_order, shape in enumerate(canvas.shapes):
        color = tuple(channel / 255 for channel in shape.color)
        if shape.kind == "clip":
            clips.append(clips[-1].clip(list(shape.coordinates)))
        elif shape.kind == "unclip":
            clips.pop()
        elif shape.kind in ("text", "bold"):
            left, top, _, text_height = shape.coordinates
            style: dict[str, Any] = {"size": shape.size, "weight": "bold" if shape.kind == "bold" else "normal"}
            axes.text(
                left,
                top + text_height / 2,
                shape.text,
                color=color,
                va="center",
                zorder=z_order,
                parse_math=False,
                **style,
            )
        else:
            clip = patches.Rectangle(clips[-1].topleft, *clips[-1].size, transform=axes.transData)
            for patch in _create_patches(shape):
                is_filled = shape.kind == "halo" or not shape.size
                patch.set(color=color, fill=is_filled, linewidth=0 if is_filled else shape.size, zorder=z_order)
                patch.set(joinstyle="round", capstyle="round")
                axes.add_artist(patch).set_clip_path(clip)
    return figure


def _create_patches(shape: Shape) -> list[patches.Patch]:
    if shape.kind == "line":
        return [patches.PathPatch(Path(np.reshape(shape.coordinates, (-1, 2))))]
    if shape.kind == "polygon":
        return [patches.Polygon(np.reshape(shape.coordinates, (-1, 2)))]
    left, top, width, height, *radius = shape.coordinates
    if shape.kind == "box":
        return [patches.FancyBboxPatch((left, top), width, height, boxstyle=f"round,pad=0,rounding_size={radius[0]}")]
    scales = np.linspace(0.9, 0.1, 9) if shape.kind == "halo" else [1]
    alpha = shape.size / 8 if shape.kind == "halo" else None
    return [
        patches.Ellipse((left + width / 2, top + height / 2), scale * width, scale * height, alpha=alpha)
        for scale in scales
    ]
