"""The `rays` controller as a torch module. `config/ray_layout.py` defines its features."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from evobot.config.ray_layout import DIRECTION_EPSILON, FORWARD_GAIN, SCORE_GAIN, TURN_GAIN, build_ray_layout
from evobot.controllers.base import BuiltInController, create_linear_layers
from evobot.world.arena import Arena


class RaysController(BuiltInController):
    """A stateless controller that applies one shared network to every ray."""

    def __init__(self, world: Arena) -> None:
        super().__init__(world)
        layout = build_ray_layout(world)
        self.softness = layout.softness
        self.has_wheel_commands = world.robot.command == "wheels"
        self.is_holonomic = world.robot.command == "holonomic"
        self.reflex_gates = layout.reflex_gates.tolist()
        self.window_shape = layout.window.shape
        self.target_count = layout.targets.shape[1]
        self.ray, self.context, self.out = create_linear_layers(world, "ray", "context", "out")
        self.direct, self.reflex = create_linear_layers(world, "direct", "reflex")
        self.extra = create_linear_layers(world, "extra")[0] if world.outputs != world.drive_outputs else None
        indices = {"ray_inputs": layout.inputs, "context_inputs": layout.context, "window": layout.window.ravel()}
        indices |= {"first_factors": layout.factors[0], "second_factors": layout.factors[1]}
        constants = {"offset": layout.length[0], "range": layout.length[1], "cos": layout.cos, "sin": layout.sin}
        constants |= {"near_offset": layout.exponent[0], "near_slope": layout.exponent[1], "steer": layout.steer}
        constants |= {"target_x": layout.targets[0], "target_y": layout.targets[1], "reflexes": layout.reflexes}
        for arrays, dtype in ((indices, np.int64), (constants, np.float32)):
            for name, array in arrays.items():
                self.register_buffer(name, torch.tensor(np.ascontiguousarray(array, dtype)), persistent=False)

    def forward(self, readings: Tensor) -> Tensor:
        """Return (batch, outputs) commands for (batch, inputs) `readings`."""
        buffers = dict(self.named_buffers())
        readings = self.sanitizer.sanitize_readings(readings)
        inputs = torch.cat([readings, readings[..., :1] * 0 + 1], -1)
        rays = inputs.index_select(-1, buffers["ray_inputs"])
        proximity = (buffers["near_offset"] + buffers["near_slope"] * rays).clamp(-40, 40).exp()
        features = self._compute_features(inputs, rays, proximity, buffers)
        clipped = proximity.clamp(0, 1)
        reflexes = functional.linear(clipped * clipped * clipped, buffers["reflexes"]) * self.reflex.weight.flatten()
        for index in self.reflex_gates:
            reflexes = reflexes * (1 - inputs[..., index : index + 1])
        context_inputs = inputs.index_select(-1, buffers["context_inputs"])
        context = self.context(context_inputs)
        outputs = self.out(torch.relu(self.ray(features) + context.unsqueeze(-2)))
        ray_weights = torch.softmax(SCORE_GAIN * (outputs[..., 0] + self.direct(features)[..., 0]), -1)
        forward = (ray_weights * (outputs[..., 1] + FORWARD_GAIN * buffers["cos"])).sum(-1, True)
        turn = (ray_weights * (outputs[..., 2] + TURN_GAIN * buffers["steer"])).sum(-1, True)
        forward = (forward - reflexes[..., :1]).tanh()
        turn = (turn - reflexes[..., 1:]).tanh()
        commands = (
            [(forward - turn).clamp(-1, 1), (forward + turn).clamp(-1, 1)]
            if self.has_wheel_commands
            else [forward, turn]
        )
        if self.is_holonomic:
            commands.insert(1, forward * 0)
        if self.extra:
            commands.append(self.extra(torch.cat([torch.relu(context), context_inputs], -1)).tanh())
        return self.sanitizer.sanitize_commands(torch.cat(commands, -1))

    def _compute_features(self, inputs: Tensor, rays: Tensor, proximity: Tensor, buffers: dict[str, Tensor]) -> Tensor:
        """Return the features of each ray, with shape (batch, rays, features)."""
        cos = buffers["cos"]
        sin = buffers["sin"]
        window = torch.cat([proximity, rays[..., :1] * 0], -1).index_select(-1, buffers["window"])
        columns = [rays, rays * 0 + cos, rays * 0 + sin]
        if self.target_count:
            terms = inputs.index_select(-1, buffers["first_factors"]) * inputs.index_select(
                -1, buffers["second_factors"]
            )
            x = functional.linear(terms, buffers["target_x"])
            y = functional.linear(terms, buffers["target_y"])
            distance = (x * x + y * y).sqrt()
            ray_lengths = buffers["offset"] + buffers["range"] * rays
            x, y = x / (distance + DIRECTION_EPSILON), y / (distance + DIRECTION_EPSILON)
            for i in range(self.target_count):
                ahead = x[..., i : i + 1]
                left = y[..., i : i + 1]
                target_distance = distance[..., i : i + 1]
                visibility = ((ray_lengths - target_distance) / self.softness + 1).clamp(0, 1)
                columns += [ahead * cos + left * sin, left * cos - ahead * sin, visibility]
        return torch.cat([window.unflatten(-1, self.window_shape), *(column.unsqueeze(-1) for column in columns)], -1)
