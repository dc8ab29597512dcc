"""From a manifest to commits: picks, resolutions and the lock."""
