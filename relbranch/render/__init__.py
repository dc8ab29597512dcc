"""Results as tables, JSON and Markdown."""
