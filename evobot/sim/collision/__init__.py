"""Collision geometry that needs no simulation state: shapes, the wall grid, distances and ray intersections."""
