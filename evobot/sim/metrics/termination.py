"""Joint termination of all the robots in a multi-robot episode."""

from evobot.sim.core.data import ArenaScene, ArenaState
from evobot.sim.jit.lanes import GROUP_SIZE, get_lane_group
from evobot.sim.jit.vector import is_any_true
from evobot.sim.program import NoData


def synchronize_termination(scene: ArenaScene, state: ArenaState, data: NoData) -> None:
    """Terminate all lanes of an episode if any robot has `ended`, or all robots of one team have `finished`."""
    has_termination = False
    for first_lane in range(0, len(state.episodes), GROUP_SIZE):
        group = get_lane_group(state.episodes, first_lane)
        has_termination |= is_any_true((group.ended + group.finished) * group.running > 0)
    if not has_termination:
        return
    for slot in range(len(state.members)):
        lanes = state.members[slot]
        has_ended = False
        team_mask = 0
        unfinished_team_mask = 0
        if state.episodes[lanes[0]].running:
            for lane in lanes:
                episode = state.episodes[lane]
                team_bit = 1 << state.bodies[lane].solid_index
                has_ended = has_ended | (episode.ended > 0)
                team_mask = team_mask | team_bit
                unfinished_team_mask = unfinished_team_mask | (0 if episode.finished else team_bit)
                episode.finished = 0
            if has_ended or unfinished_team_mask != team_mask:
                for lane in lanes:
                    state.episodes[lane].ended = 1
