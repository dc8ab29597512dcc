"""The manifest: its model, reading and editing."""
