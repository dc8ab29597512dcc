"""Ways to resolve a conflict: strategies and recorded resolutions."""
