"""Hand-written players for `sumo` and `soccer`, as in `evobot tournament sumo sumo examples/match_rules.py:charge`."""

import math


def stand_still(readings):
    return 0, 0


def charge(readings):
    """In `sumo`, turn towards the opponent, and drive at it at full speed. The commands are left and right."""
    angle = math.atan2(readings["opponent1_left"], readings["opponent1_ahead"])
    forward = 1 if abs(angle) < 0.5 else 0
    turn = max(-0.6, min(0.6, 0.6 * angle))
    return forward - turn, forward + turn


def chase_ball(readings):
    """In `soccer`, drive at the ball. The commands are forward and turn."""
    angle = math.atan2(readings["ball_left"], readings["ball_ahead"])
    return max(math.cos(angle), 0), 2 * angle
