"""Generators of C, Python and JavaScript source."""
