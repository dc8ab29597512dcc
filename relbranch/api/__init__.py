"""The Python interface, which the command line uses too. Nothing here prints or exits."""

from relbranch.api.logs import triage
from relbranch.api.release import Release, each_release, open_release
from relbranch.api.repository import Repository, open_repository

__all__ = ["Release", "Repository", "each_release", "open_release", "open_repository", "triage"]
