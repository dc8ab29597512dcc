"""Runs gates, parses their logs, and gives verdicts on the results."""
