"""Where refs and objects are fetched from, and pushed to."""
