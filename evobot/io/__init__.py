"""Paths, atomic writes, overwrite protection and the stored file format."""
