"""`publish` pushes a build or a pin, and keeps its pull request up to date."""
