"""Whether a branch has a change."""
