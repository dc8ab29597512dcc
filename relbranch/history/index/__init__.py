"""Commits by ancestry, by what their messages refer to and by the paths that they change, kept in the cache."""
