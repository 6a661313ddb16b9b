"""The `neat` controller as a torch module."""

import torch
from torch import Tensor

from evobot.controllers.base import ScaledController, create_linear_layers
from evobot.controllers.sanitizer import sanitize_state
from evobot.sim.state_limit import MAX_NODE_VALUE
from evobot.world import World


class _GraphBase(ScaledController):
    """Nodes that are evaluated in order, each from the inputs and the earlier nodes."""

    def __init__(self, world: World) -> None:
        super().__init__(world)
        config = world.controller
        assert config.type == "neat"
        self.activation = config.activation
        names = ("input", "hidden", "recurrent", "out") if config.recurrent else ("input", "hidden", "out")
        for name, layer in zip(names, create_linear_layers(world, *names), strict=True):
            self.add_module(name, layer)

    def _compute_nodes(self, totals: Tensor) -> Tensor:
        """Return the (batch, nodes) values, given each node's weighted sum from everything but this step's nodes."""
        weights = self.get_parameter("hidden.weight")
        values = []
        for node in range(len(weights)):
            total = totals[..., node : node + 1]
            values.append(
                total.clamp(0, MAX_NODE_VALUE) if self.activation == "relu" else getattr(total, self.activation)()
            )
            totals = totals + values[-1] * weights[:, node]
        return torch.cat(values, -1)

    def _compute_commands(self, nodes: Tensor) -> Tensor:
        return self.sanitizer.sanitize_commands(self.get_submodule("out")(nodes))


class GraphController(_GraphBase):
    """A feed-forward network of any topology."""

    def forward(self, readings: Tensor) -> Tensor:
        """Return (batch, outputs) commands for (batch, inputs) `readings`."""
        return self._compute_commands(self._compute_nodes(self.get_submodule("input")(self.scale_readings(readings))))


class RecurrentGraphController(_GraphBase):
    """A network of any topology, whose state is its nodes' last values."""

    @property
    def state_size(self) -> int:
        """The number of nodes."""
        return self.world.memory

    def forward(self, readings: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """Return (batch, outputs) commands and the next (batch, state_size) state."""
        totals = self.get_submodule("input")(self.scale_readings(readings)) + self.get_submodule("recurrent")(state)
        nodes = self._compute_nodes(totals)
        return self._compute_commands(nodes), sanitize_state(nodes)
