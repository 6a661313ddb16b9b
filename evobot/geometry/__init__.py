"""World geometry: shapes and walls, layout generation, and the sampling of entity positions."""
