"""Turns records into verdicts. Whatever is in doubt is not a pass."""
