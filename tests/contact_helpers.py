"""Worlds that the contact and force tests share."""

NO_END = {"seconds": 100, "end_on": []}
ROOM = {"size": [100, 100], "starts": [[50, 50, 0]], "episode": NO_END}
TRAPS = [
    {"type": "line", "points": [[10, 30], [95, 45], [10, 60]]},  # a wedge
    {"type": "line", "points": [[0, 80], [50, 80]]},  # a free end
    {"type": "circle", "center": [75, 80], "radius": 0.3},
    {"type": "polygon", "points": [[40, 0], [44, 14], [48, 0]]},
]
