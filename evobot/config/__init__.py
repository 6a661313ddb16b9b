"""The schema of a world file, with its parser, overrides, differences and migrations."""
