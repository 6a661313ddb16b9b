"""Finds errors and warnings in a world. Each message gives the key path, the value and the fix."""
