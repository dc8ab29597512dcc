"""`notes`: release notes, with a line for each pull request under its own title and authors."""
