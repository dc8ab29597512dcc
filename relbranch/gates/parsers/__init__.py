"""From the output of test runners to results per test. A module a runner."""
