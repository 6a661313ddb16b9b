"""The `velocities` controller as a torch module. `config/velocity_layout.py` defines its features."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from evobot.config.velocity_layout import (
    ABSENT_DISTANCE,
    CROWDING_DISTANCE,
    CROWDING_GAIN,
    MISS_READING,
    SCORE_GAIN,
    build_velocity_layout,
)
from evobot.controllers.base import BuiltInController, create_linear_layers
from evobot.world.arena import Arena

type Buffers = dict[str, Tensor]
_AXES = ("x", "y")


class VelocitiesController(BuiltInController):
    """A stateless controller that applies one shared network to every candidate velocity."""

    def __init__(self, world: Arena) -> None:
        super().__init__(world)
        layout = build_velocity_layout(world)
        self.has_tracks = bool(layout.track_inputs.size)
        self.has_rays = bool(layout.ray_inputs.size)
        self.target_inputs = layout.target_inputs.tolist()
        self.speed_inputs = layout.speed_inputs.tolist()
        self.hidden, self.context, self.out, self.direct = create_linear_layers(
            world, "hidden", "context", "out", "direct"
        )
        arrays = {
            "context_inputs": layout.context,
            "commands": layout.commands.T,
            "facing_gains": layout.facing_gains,
            "speeds": np.hypot(*layout.velocities),
            "seen_inputs": layout.track_inputs[0],
            "ray_inputs": layout.ray_inputs,
            "position_gains": layout.track_gains[0, :, None],
            "velocity_gains": layout.track_gains[1, :, None],
            "track_drifts": layout.track_gains[2, :, None],
            "wall_drifts": layout.wall_drifts[:, None],
        }
        for index, axis in enumerate(_AXES):
            arrays |= {
                f"velocity_{axis}": layout.velocities[index],
                f"heading_{axis}": layout.headings[index],
                f"position_inputs_{axis}": layout.track_inputs[1 + index],
                f"velocity_inputs_{axis}": layout.track_inputs[3 + index],
                f"track_points_{axis}": layout.track_points[index, ..., None],
                f"wall_points_{axis}": layout.wall_points[index, ..., None],
                f"hit_offset_{axis}": layout.ray_hits[2 * index],
                f"hit_slope_{axis}": layout.ray_hits[2 * index + 1],
            }
        for name, array in arrays.items():
            values = np.ascontiguousarray(array, np.int64 if array.dtype.kind == "i" else np.float32)
            if values.size:
                self.register_buffer(name, torch.tensor(values), persistent=False)

    def forward(self, readings: Tensor) -> Tensor:
        """Return (batch, outputs) commands for (batch, inputs) `readings`."""
        buffers = dict(self.named_buffers())
        readings = self.sanitizer.sanitize_readings(readings)
        inputs = torch.cat([readings, readings[..., :1] * 0], -1)
        cos, sin, distance = (inputs[..., index : index + 1] for index in self.target_inputs)
        speeds = [inputs[..., index : index + 1] for index in self.speed_inputs]
        progress = cos * buffers["velocity_x"] + sin * buffers["velocity_y"]
        motion = [
            progress,
            progress * (1 - distance),
            (cos * buffers["velocity_y"] - sin * buffers["velocity_x"]).abs(),
            speeds[0] * buffers["velocity_x"] + speeds[1] * buffers["velocity_y"],
            cos * 0 + buffers["speeds"],
            cos * buffers["heading_x"] + sin * buffers["heading_y"],
        ]
        features = torch.cat(
            [
                *(_compute_track_features(inputs, speeds, buffers) if self.has_tracks else ()),
                *([_compute_wall_features(inputs, speeds, buffers)] if self.has_rays else ()),
                *(column.unsqueeze(-1) for column in motion),
            ],
            -1,
        )
        context = self.context(inputs.index_select(-1, buffers["context_inputs"]))
        scores = self.out(torch.relu(self.hidden(features) + context.unsqueeze(-2))) + self.direct(features)
        commands = functional.linear(torch.softmax(SCORE_GAIN * scores[..., 0], -1), buffers["commands"])
        return self.sanitizer.sanitize_commands(commands + sin * buffers["facing_gains"])


def _compute_squared_distances(positions: list[Tensor], is_present: Tensor, points: list[Tensor]) -> Tensor:
    """Return (batch, candidates, times, n) for (batch, times, n) `positions` and (candidates, times, 1) `points`."""
    dx, dy = (
        torch.where(is_present.unsqueeze(-2), position, ABSENT_DISTANCE).unsqueeze(-3) - point
        for position, point in zip(positions, points, strict=True)
    )
    return dx * dx + dy * dy


def _compute_track_features(inputs: Tensor, speeds: list[Tensor], buffers: Buffers) -> list[Tensor]:
    """Return the proximities and the soft counts, each with shape (batch, candidates, horizons)."""
    positions = [
        inputs.index_select(-1, buffers[f"position_inputs_{axis}"]).unsqueeze(-2) * buffers["position_gains"]
        + inputs.index_select(-1, buffers[f"velocity_inputs_{axis}"]).unsqueeze(-2) * buffers["velocity_gains"]
        - speed.unsqueeze(-2) * buffers["track_drifts"]
        for axis, speed in zip(_AXES, speeds, strict=True)
    ]
    is_seen = inputs.index_select(-1, buffers["seen_inputs"]) > 0.5
    squares = _compute_squared_distances(positions, is_seen, [buffers[f"track_points_{axis}"] for axis in _AXES])
    crowding = torch.relu(1 - squares * CROWDING_DISTANCE**-2).sum(-1)
    return [_compute_proximity(squares.amin(-1)), CROWDING_GAIN * crowding]


def _compute_wall_features(inputs: Tensor, speeds: list[Tensor], buffers: Buffers) -> Tensor:
    """Return the proximities of the ray hits, with shape (batch, candidates, samples)."""
    rays = inputs.index_select(-1, buffers["ray_inputs"])
    positions = [
        (buffers[f"hit_offset_{axis}"] + rays * buffers[f"hit_slope_{axis}"]).unsqueeze(-2)
        - speed.unsqueeze(-2) * buffers["wall_drifts"]
        for axis, speed in zip(_AXES, speeds, strict=True)
    ]
    points = [buffers[f"wall_points_{axis}"] for axis in _AXES]
    square = _compute_squared_distances(positions, rays < MISS_READING, points).amin(-1)
    return _compute_proximity(square * square)


def _compute_proximity(value: Tensor) -> Tensor:
    return 2 * (1 + value).reciprocal()
