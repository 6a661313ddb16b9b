"""Queries on an arena's state that sensors and metrics share: the nearest entity, and light and smell intensity."""
