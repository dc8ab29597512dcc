"""Applying patches as the consumer's build would, to tell what becomes of each."""
