"""Tasks: what a world's content implies about its default sensors, reward, success, terminations and initial weights.

Each task is one module with a subclass of `base.Task`, listed in `registry.TASKS`. A world has every task that applies
to it, and `composition` combines them.
"""
