"""Rigid-body physics in a walled arena: ray casts, contacts and motion. Pymunk solves the contacts."""
