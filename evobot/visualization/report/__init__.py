"""The HTML report of a model, which replays recorded vector frames and therefore requires no simulator."""
