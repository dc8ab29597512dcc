"""`backport`: the same changes onto many branches. Each gets a manifest, so every other command can go on from it."""
