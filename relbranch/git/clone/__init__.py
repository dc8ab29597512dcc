"""The user's clone, its work branch, and the checkouts that are made for a person or a command."""
