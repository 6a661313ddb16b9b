"""Compares the training time of the defaults and Stable-Baselines3's PPO in the tutorial's crowded rooms, on one core.

Both use the same sensors and fitness. The time spent on assessment in unseen episodes is excluded.
Requires `pip install stable-baselines3`. Usage: ppo.py [SEED_COUNT] [PPO_TIMEOUT_SECONDS]
"""

import sys
import time

import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.policies import ActorCriticPolicy

import evobot
from evobot.controllers.initialization import sample_initial_genes
from evobot.controllers.model import Model
from evobot.gym import WorldEnv
from evobot.training.run import Run

WORLD = evobot.load_world(
    {"size": [200, 150], "layout": {"type": "room", "boxes": [6, 8]}, "goal": {"center": "random", "radius": 12}}
)


class MeanActionPolicy(torch.nn.Module):
    """A deterministic controller that outputs the mean action of a PPO policy."""

    def __init__(self, policy: ActorCriticPolicy) -> None:
        super().__init__()
        self.policy_net = policy.mlp_extractor.policy_net
        self.action_net = policy.action_net

    def forward(self, readings: torch.Tensor) -> torch.Tensor:
        return self.action_net(self.policy_net(readings)).clamp(-1, 1)


def has_success_rate(model: Model | torch.nn.Module, min_success_rate: float) -> bool:
    """Return whether `model` reaches `min_success_rate`. A 200-episode stage rejects most models cheaply."""
    stages = (200, min_success_rate - 0.05), (1000, min_success_rate)
    return all(
        evobot.assess(model, WORLD, episodes=episode_count, seed=1000).success >= threshold
        for episode_count, threshold in stages
    )


def time_evolution(seed: int, initial_genes: np.ndarray | None) -> str:
    """Return the training seconds until evolution reaches 90% success, as a table cell."""
    training_seconds = 0.0
    start_time = time.perf_counter()
    champion = None
    is_target_reached = False

    def check_target(run: Run) -> bool:
        nonlocal training_seconds, start_time, champion, is_target_reached
        training_seconds += time.perf_counter() - start_time
        is_target_reached = run.chromosome is not champion and has_success_rate(run.model, 0.9)
        start_time = time.perf_counter()
        champion = run.chromosome
        return is_target_reached

    evobot.evolve(WORLD, seed, threads=1, start_from=initial_genes, callback=check_target)
    return f"{training_seconds:.1f}" if is_target_reached else "never"


def time_ppo(seed: int, timeout_seconds: float) -> str:
    """Return the training seconds until PPO reaches 80% success, as a table cell."""
    ppo = PPO("MlpPolicy", make_vec_env(lambda: WorldEnv(WORLD), 8, seed), n_steps=512, seed=seed)
    training_seconds = 0.0
    while training_seconds < timeout_seconds:
        start_time = time.perf_counter()
        ppo.learn(8 * 512 * 8, reset_num_timesteps=False)
        training_seconds += time.perf_counter() - start_time
        if has_success_rate(MeanActionPolicy(ppo.policy), 0.8):
            return f"{training_seconds:.0f} ({ppo.num_timesteps:,} steps)"
    return f"over {timeout_seconds:.0f}"


if __name__ == "__main__":
    seed_count = int(sys.argv[1]) if sys.argv[1:] else 3
    timeout_seconds = float(sys.argv[2]) if sys.argv[2:] else 600
    torch.set_num_threads(1)
    evobot.evolve(WORLD, changes={"evolution.generations": 0, "evolution.validation": 1})  # loads the kernels
    print("| Seed | Seconds to 90% | From random weights | PPO's seconds to 80% |\n| --- | --- | --- | --- |")
    for seed in range(seed_count):
        cells = (
            time_evolution(seed, None),
            time_evolution(seed, sample_initial_genes(WORLD.gene_count, seed)),
            time_ppo(seed, timeout_seconds),
        )
        print(f"| {seed} | {' | '.join(cells)} |", flush=True)
