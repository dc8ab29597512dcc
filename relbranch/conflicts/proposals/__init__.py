"""Proposals are resolutions for a person to choose from. `ranking.propose` gathers them from the other modules."""
