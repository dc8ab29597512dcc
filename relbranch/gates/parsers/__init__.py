"""Turns the output of test runners into results for each test. Each runner has a module."""
