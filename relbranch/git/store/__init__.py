"""The throw-away repository of one run, and the work that git does on its objects."""
