"""Issues the warnings of `evobot check` through Python's `warnings` module."""

import os
import warnings

from evobot.io.paths import PACKAGE_DIRECTORY
from evobot.validation.lints import find_warnings
from evobot.world import World


class WorldWarning(UserWarning):
    """A world is valid, but has a setting that is unlikely to be intended."""


def emit_world_warnings(*worlds: World) -> None:
    """Issue each distinct warning about `worlds` once, attributed to the first caller outside evobot."""
    for issue in dict.fromkeys(issue for world in worlds for issue in find_warnings(world)):
        warnings.warn(str(issue), WorldWarning, skip_file_prefixes=(f"{PACKAGE_DIRECTORY}{os.sep}",))
