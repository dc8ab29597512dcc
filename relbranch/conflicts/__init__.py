"""The ways to resolve a conflict. docs/internals/proposals.md has a map of this package."""
