"""Assembles an arena's scene, state and components. The data types are in `evobot.sim.core`."""
