"""The compiled simulator, which does not import torch: physics, sensors, drives, controllers and metrics.

`step.py` is the entry point, and lists the phases of a control step. docs/architecture.md describes the design.
"""
