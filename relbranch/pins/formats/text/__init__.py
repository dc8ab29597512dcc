"""Pins in any text file, which the manifest lists under `files`."""
