"""A module a command: read options, call the library, print."""
