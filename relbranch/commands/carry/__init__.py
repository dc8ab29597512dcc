"""`carry` moves the changes of one release to the base of the next."""
