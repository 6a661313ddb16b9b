"""Pedestrians: where they walk, and how they avoid walls, robots and each other."""
