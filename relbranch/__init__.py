"""Assemble release branches from a manifest of pull requests."""

__version__ = "0.1.0"
