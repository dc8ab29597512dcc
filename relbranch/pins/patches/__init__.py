"""Tries and rebases a consumer's patches. `verdicts.check_patches` is the way in."""
