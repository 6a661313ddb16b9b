"""Evolves your own torch module, for a fitness that is written in Python."""

import numpy as np
import torch
from torch import nn

import evobot


class Residual(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Linear(16, 6)
        self.norm = nn.LayerNorm(6)
        self.mix = nn.Linear(6, 6)
        self.head = nn.Linear(6, 2)

    def forward(self, readings: torch.Tensor) -> torch.Tensor:
        hidden = self.norm(self.embed(readings))
        return torch.tanh(self.head(hidden + torch.relu(self.mix(hidden))))


def compute_fitness(measures: dict[str, np.ndarray], commands: np.ndarray) -> np.ndarray:
    """Return each episode's contact-free displacement minus the total variation of its commands.

    `commands` has shape (population, starts, steps, 2).
    """
    command_variation = np.abs(np.diff(commands, axis=2)).sum(axis=(2, 3))
    return measures["displacement"] * (1 - measures["touched"]) - command_variation


if __name__ == "__main__":
    world = evobot.load_world("arena", {"evolution.population": 100, "evolution.generations": 40})
    run = evobot.evolve(world, controller=Residual(), fitness=compute_fitness)
    run.model.save("residual.safetensors")
    module = evobot.load_model("residual.safetensors", controller=Residual())
    print(f"fitness {run.fitness:.1f}, and {evobot.evaluate(world, module).fitness[0]:.1f} by the world's own formula")
