import numpy as np
import pytest

import evobot
from evobot.visualization.rendering.canvas import Canvas
from evobot.visualization.rendering.network import draw_network


@pytest.mark.parametrize("width", [56, 150, 200, 260, 330])
def test_diagram_layers_are_ordered_and_disjoint_at_any_width(width, monkeypatch):
    across, canvas = [], Canvas(width, 300)
    monkeypatch.setattr(canvas, "draw_circle", lambda place, *_: across.append(place[0]))
    draw_network(
        canvas,
        canvas.rect,
        evobot.load_world("push"),
        {"layers.0.weight": np.ones((8, 6)), "layers.2.weight": np.ones((2, 8))},
    )
    inputs, hidden, outputs = dict.fromkeys(across)
    assert 0 < inputs < hidden - 16 < outputs - 32 < width - 32
