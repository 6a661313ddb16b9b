"""Names the opponents against which a team's fitness and success were measured."""

from evobot.world import World
from evobot.world.arena import Arena


def describe_opponents(world: World, *, is_final: bool) -> str:
    """Return the opponents of `world.team`, such as "the final champion of blue", or "" if it has none.

    Args:
        world: One team's view of a world in training, where only teams with a stored model have genes.
        is_final: Whether the score is from the final assessment. If False, evolving teams are represented by an
            archive of their earlier champions and by mutated copies, which are much weaker opponents.
    """
    if not isinstance(world, Arena):
        return ""
    if world.is_self_play:
        return "itself" if is_final else "its archived and mutated champions"
    evolved_kind = "the final champion" if is_final else "archived and mutated champions"
    return " and ".join(
        f"{evolved_kind if team.genes is None else 'the stored model'} of {team.name}"
        for team in world.teams
        if team.name != world.team
    )
