"""Moves and checks the pins of a release's consumers. docs/internals/pins.md has a map of this package."""
