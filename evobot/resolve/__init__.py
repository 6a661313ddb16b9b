"""Resolution of a world's spec into a world with every default."""
