"""What can be wrong with a pick that git made without a conflict."""
