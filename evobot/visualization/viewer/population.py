"""Plays consecutive generations of a run that is training on another thread."""

from evobot.visualization.rendering.population import PopulationEpisode
from evobot.visualization.viewer.population_channel import PopulationChannel

_PLAYBACK_SPEEDS = (0.5, 1, 2, 4, 8, 16)
_END_DELAY_SECONDS = 0.6  # how long the last step of an episode is displayed
_FULL_SPEED_DISPLAY_SECONDS = 4.0  # bounds the delay before a newer generation is displayed


class PopulationPlayback:
    """Steps one generation's episode at `speed` times real time, and then requests the next from `channel`."""

    def __init__(self, channel: PopulationChannel) -> None:
        self.episode: PopulationEpisode | None = None
        self.speed: float = 1
        self._channel = channel
        self._pending_seconds = 0.0  # simulated time
        self._displayed_seconds = 0.0  # wall-clock time since the episode's start
        self._delay_seconds = 0.0  # wall-clock time until the next episode may start

    def change_speed(self, offset: int) -> None:
        """Select the playback speed that is `offset` entries of `_PLAYBACK_SPEEDS` above the current one."""
        index = _PLAYBACK_SPEEDS.index(self.speed) + offset
        self.speed = _PLAYBACK_SPEEDS[min(max(index, 0), len(_PLAYBACK_SPEEDS) - 1)]

    def skip_generation(self) -> None:
        """Start the next generation as soon as it is available."""
        self._delay_seconds = 0.0
        self._channel.request_episode()

    def update_state(self, seconds: float) -> None:
        """Advance by `seconds` of wall-clock time."""
        self._delay_seconds -= seconds
        if self._delay_seconds <= 0 and (episode := self._channel.take_episode()):
            self.episode = episode
            self._pending_seconds = self._displayed_seconds = 0.0
            return
        if not (episode := self.episode) or episode.is_over:
            return
        self._displayed_seconds += seconds
        self._pending_seconds += seconds * self.speed
        while self._pending_seconds >= episode.world.step_seconds:
            self._pending_seconds -= episode.world.step_seconds
            episode.step()
        if episode.is_over:
            self._delay_seconds = _END_DELAY_SECONDS
            self._channel.request_episode()
        elif not self._channel.is_blocking and self._displayed_seconds > _FULL_SPEED_DISPLAY_SECONDS:
            self._channel.request_episode()

    @property
    def interpolation(self) -> float:
        """The elapsed fraction of the current control step, from 0 to 1."""
        return self._pending_seconds / self.episode.world.step_seconds if self.episode else 1
