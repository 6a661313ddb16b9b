"""The scene and state types of an arena and their tables, which all arena components share."""
