"""Strategies and records resolve conflicts. docs/internals/proposals.md has a map of this package."""
