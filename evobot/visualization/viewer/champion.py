"""Plays consecutive episodes of the champion of a run that is training on another thread."""

from evobot.seeds import EVALUATE
from evobot.sim.builders import sample_episodes
from evobot.training.run import Run
from evobot.visualization.rendering.live import LiveEpisodeView
from evobot.world import World

_MAX_EPISODE_SECONDS = 20.0  # bounds the delay before a newer champion is shown
_RESTART_DELAY_SECONDS = 0.6


def create_champion_episode(run: Run, episode_index: int) -> LiveEpisodeView:
    """Return a view of the champion of `run` at the first step of a held-out episode."""
    model = run.model
    world = model.world  # includes the opponents
    start_count = world.start_count if world.has_fixed_starts else 1
    episode_batch = sample_episodes(world, (EVALUATE, episode_index, run.seed), start_count)
    return LiveEpisodeView(
        world,
        episode_batch,
        episode_index % start_count,
        world.count_steps(min(world.episode.seconds, _MAX_EPISODE_SECONDS)),
        model,
    )


class ChampionPlayback:
    """Steps the champion's episodes at `speed` times real time."""

    def __init__(self, speed: float) -> None:
        self.live: LiveEpisodeView | None = None
        self._world: World | None = None
        self._speed = speed
        self._pending_seconds = 0.0
        self._episode_count = 0

    def update_state(self, run: Run, seconds: float) -> None:
        """Advance by `seconds` of wall-clock time, starting a new episode after termination or a world change."""
        self._pending_seconds += seconds * self._speed
        is_delay_over = self._pending_seconds > _RESTART_DELAY_SECONDS * self._speed
        if not self.live or self._world is not run.world or (not self.live.is_running and is_delay_over):
            self.live = create_champion_episode(run, self._episode_count)
            self._pending_seconds = 0.0
            self._episode_count += 1
            self._world = run.world
        while self.live.is_running and self._pending_seconds >= run.world.step_seconds:
            self._pending_seconds -= run.world.step_seconds
            self.live.step()

    @property
    def interpolation(self) -> float:
        """The elapsed fraction of the current control step, from 0 to 1."""
        return min(self._pending_seconds / self.live.world.step_seconds, 1) if self.live else 1
