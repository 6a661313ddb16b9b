"""The film of a run: its population in motion, in a sample of the generations."""
