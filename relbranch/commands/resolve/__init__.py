"""`resolve` turns an open conflict of a manifest into a record."""
