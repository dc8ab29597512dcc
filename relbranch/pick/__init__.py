"""The pick engine: a series of changes is put on a base, in memory. It knows no manifest."""
