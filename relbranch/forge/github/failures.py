"""The failures of any forge, under the names that workflow gates import."""

from relbranch.forge.failures import RateLimited, Refused, Unanswered

__all__ = ["RateLimited", "Refused", "Unanswered"]
