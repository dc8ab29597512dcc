"""Reads and edits a manifest and its lock. `reading.read_manifest` is the way in."""
