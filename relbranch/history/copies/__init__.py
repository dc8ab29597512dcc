"""Which change is a copy of which, and the parts that a squash or a merge is made of."""
