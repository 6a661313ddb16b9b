"""The runner simulation: a dino that jumps and ducks to avoid obstacles.

Units are pixels and frames, and y points up from the ground.
"""
