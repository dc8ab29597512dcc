"""From a build to a merged, pinned release: publishing, and reading back how far it has come."""
