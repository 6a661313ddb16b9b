"""The command that plays a round robin."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import evobot
from evobot.cli.options import AsJson, Force, Overrides, Seed, WorldName, open_named_model, open_world
from evobot.cli.terminal import print_json, print_result, print_status, print_table, register_compilation_notice
from evobot.errors import InputError
lazy from evobot.evaluation.outcomes import format_percentage
lazy from evobot.evaluation.round_robin import RoundRobin
lazy from evobot.evaluation.tables import save_frame


def play_tournament(
    world_name: WorldName,
    player_names: Annotated[list[str], Argument(metavar="PLAYER...", help="Models, or rules as FILE.py:FUNCTION.")],
    episodes: Annotated[int, Option(min=1, help="The episodes for each two players, half on each side.")] = 100,
    seed: Seed = 0,
    csv: Annotated[Path | None, Option(metavar="FILE", help="Write the standings as a CSV file.")] = None,
    overrides: Overrides = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Play every two players against each other in a world with two teams, and rate them."""
    register_compilation_notice()
    world = open_world(world_name, overrides)
    if len(set(player_names)) < len(player_names):
        raise InputError(f"{max(player_names, key=player_names.count)}: is listed twice")
    players = {name: open_named_model(name, world) for name in player_names}
    result = evobot.tournament(world, players, episodes=episodes, seed=seed)
    if csv:
        save_frame(result.to_frame(), csv, force)
        print_status(f"Wrote {csv}")
    if as_json:
        print_json({"standings": result.standings, "matches": result.matches})
    else:
        _print_standings(result)


def _print_standings(result: RoundRobin) -> None:
    standings = result.standings
    order = [result.names.index(row["player"]) for row in standings]
    columns = ("player", "rating", "wins", "draws", "losses")
    rows: list[tuple[Any, ...]] = [
        (
            f"{rank} {row['player']}",
            *(row[column] for column in columns[1:]),
            *(
                "" if other == index else f"{format_percentage(result.wins[index, other] / result.episodes)}%"
                for other in order
            ),
        )
        for rank, (index, row) in enumerate(zip(order, standings, strict=True), 1)
    ]
    print_table((*columns, *(f"beats {rank}" for rank in range(1, len(order) + 1))), rows)
    print_result(f"\nEach two players played {result.episodes:,} episodes, half on each side.")
