"""A pin may name an archive of its commit. These modules read its URL, and get and check its digest."""
