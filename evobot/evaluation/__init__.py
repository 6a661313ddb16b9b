"""Scoring of controllers, and the statistics of the results."""
