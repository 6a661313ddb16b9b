"""Sensors that are Python functions: the state that they receive, and the reader that calls them in each step."""
