"""The optimization algorithms."""
