"""Finds the names that a pick uses and the branch lacks, with no compiler. `check.NameCheck` is the way in."""
