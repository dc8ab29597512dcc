"""Pushes built commits, and opens and updates their pull requests."""
