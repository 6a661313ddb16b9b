"""Windows for watching a model, watching training, and manual play."""
