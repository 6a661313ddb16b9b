"""Controllers as torch modules, their chromosomes, and model files."""
