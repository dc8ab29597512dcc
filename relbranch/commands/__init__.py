"""A manifest's flow, with a module for each command: from `init` and `check` to `publish` and `status`."""
