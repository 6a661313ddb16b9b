"""Passes generations from the training thread to the window, and blocks training at the real-time pace."""

import threading
from enum import Enum, auto

from evobot.training.run import Run
from evobot.visualization.rendering.population import PopulationEpisode


class _State(Enum):
    REQUESTED = auto()  # the window needs an episode
    READY = auto()  # the training thread has created one
    TAKEN = auto()  # the window is playing it


class PopulationChannel:
    """A channel for one `PopulationEpisode` at a time.

    The training thread creates each episode, because sampling a layout or compiling would stall the window.
    """

    def __init__(self, is_blocking: bool) -> None:
        self._condition = threading.Condition()
        self._is_blocking = is_blocking
        self._state = _State.REQUESTED
        self._episode: PopulationEpisode | None = None
        self._episode_count = 0

    @property
    def is_blocking(self) -> bool:
        """Whether training waits until the window has played each generation."""
        return self._is_blocking

    def set_blocking(self, is_blocking: bool) -> None:
        """Set `is_blocking`. False releases a waiting training thread."""
        with self._condition:
            self._is_blocking = is_blocking
            self._condition.notify_all()

    def offer_generation(self, run: Run) -> None:
        """Send the population of `run` if the window has requested one. Called on the training thread.

        While `is_blocking`, this waits for a request, and then for the next, which follows the end of the episode.
        """
        if not self._wait_for_request():
            return
        episode = PopulationEpisode(run, self._episode_count)
        self._episode_count += 1
        with self._condition:
            self._episode = episode
            self._state = _State.READY
        self._wait_for_request()

    def request_episode(self) -> None:
        """Request the next generation, unless a request or an episode is pending."""
        with self._condition:
            if self._state is _State.TAKEN:
                self._state = _State.REQUESTED
                self._condition.notify_all()

    def take_episode(self) -> PopulationEpisode | None:
        """Return the pending episode, or None if there is none."""
        with self._condition:
            episode = self._episode
            if episode:
                self._episode = None
                self._state = _State.TAKEN
            return episode

    def _wait_for_request(self) -> bool:
        """Wait while `is_blocking` and no request is pending. Return whether a request is pending."""
        with self._condition:
            self._condition.wait_for(lambda: self._state is _State.REQUESTED or not self._is_blocking)
            return self._state is _State.REQUESTED
