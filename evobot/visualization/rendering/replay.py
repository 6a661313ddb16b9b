"""Selects episodes of an assessment, and recreates them for replay."""

from evobot.controllers.model import Model
from evobot.errors import InputError
from evobot.evaluation.assessment import Assessment
from evobot.visualization.rendering.live import LiveEpisodeView


def select_episode_indices(assessment: Assessment, episode: int | str) -> list[int]:
    """Return all episode indices: worst first if `episode` is "worst", or else in cyclic order from `episode`."""
    if isinstance(episode, str):
        if episode != "worst":
            raise InputError(f'episode: should be an integer index or "worst", not {episode!r}')
        return assessment.worst.tolist()
    assessment.replay(episode)  # validates the index, and checks that the controller is deterministic
    return [*range(episode, assessment.episodes), *range(episode)]


def create_replay_view(assessment: Assessment, model: Model, episode_index: int) -> LiveEpisodeView:
    """Return a view of the episode `episode_index` at its first step. `model` must be the assessed model."""
    live = LiveEpisodeView(
        assessment.world, *assessment.source.locate_episode(episode_index), assessment.source.steps, model
    )
    live.title = f"{live.title}, #{episode_index}: {assessment.outcomes[episode_index]}"
    return live
