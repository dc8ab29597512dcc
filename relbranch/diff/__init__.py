"""Hunks and line deltas of texts. Nothing here knows git."""
