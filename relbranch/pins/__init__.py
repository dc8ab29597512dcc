"""The consumers' side of a release: their pins, the digests in them, and their patches."""
