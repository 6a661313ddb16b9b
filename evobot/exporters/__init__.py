"""Exporters of models to formats that run without evobot."""
