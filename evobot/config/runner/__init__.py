"""The schema of a world of kind `runner`: the game, its entities and its sensors."""
