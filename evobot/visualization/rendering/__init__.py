"""Draws worlds, episodes and networks on an off-screen canvas."""
