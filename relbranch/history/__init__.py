"""What git history says: the commits of a PR, presence, reverts and follow-ups."""
