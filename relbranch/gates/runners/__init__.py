"""Runs each kind of gate, and keeps what it did in a record."""
