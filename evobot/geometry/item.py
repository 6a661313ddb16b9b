"""Defines `PlacementItem`, the record of one entity for position sampling."""

from typing import NamedTuple

from evobot.config.entities import Placement
from evobot.issues import KeyPath, parse_key_path


class PlacementItem(NamedTuple):
    """One entity with a fixed or sampled position."""

    key: str  # its key path in the world file, for messages
    kind: str  # the field of ArenaSample that stores its pose
    placement: Placement
    radius: float  # of the disc that it occupies, in centimetres
    clearance: float  # the minimum distance from walls, if its position is sampled
    angle: float = 0

    @property
    def path(self) -> KeyPath:
        return parse_key_path(self.key)
