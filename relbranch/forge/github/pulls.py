from relbranch.forge.model import PullRequest as Pull

__all__ = ["Pull"]
