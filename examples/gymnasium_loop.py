"""Runs a bundled champion, and then a random policy, in the Gymnasium environment of the champion's world."""

import gymnasium
import torch

import evobot
import evobot.gym

env = gymnasium.make("evobot/World-v0", world="forage")
champion = evobot.load_model("forage")
policies = {
    "champion": lambda readings: champion(torch.tensor(readings)).detach().numpy(),
    "random": lambda readings: env.action_space.sample(),
}
for name, policy in policies.items():
    readings, info = env.reset(seed=0)
    episode_return = 0.0
    is_done = False
    while not is_done:
        readings, reward, terminated, truncated, info = env.step(policy(readings))
        episode_return += float(reward)
        is_done = terminated or truncated
    print(f"{name}: return {episode_return:.1f}, ate {info['eaten']:.0f}")
