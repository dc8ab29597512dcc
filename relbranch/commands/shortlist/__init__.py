"""Deciding on the rows of `missing`."""
