"""Reads Starlark for its values and where they are written. Nothing that a file asks for is done."""
