"""Running gates, reading their logs, and judging the results."""
