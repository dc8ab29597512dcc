"""The text of a new manifest."""

from __future__ import annotations

from dataclasses import dataclass

from relbranch.manifest.editing import scalar
from relbranch.manifest.model import SCHEMA

_GUIDE = """
# pull-request:
#   title: Fixes for this release
#   supersedes: [101, 102]

# Entries go under `picks`, in order; `relbranch add` appends them. The forms:
#   - pr: 123                      a PR of upstream, merged or open
#   - commit: 13dc711ab5           a commit, or a range A..B
#   - patch: patches/local.patch   a release-only change, from git format-patch
#   - {group: A title, picks: [...]}
picks: []

# consumers:   # repositories that pin this one
#   app: {repo: owner/app, branch: main, dependency: bazel_repository_name}

# gates:       # what must pass
#   tests: {run: [make, test]}
"""


@dataclass(frozen=True)
class Starter:
    repo: str
    branch: str
    upstream: str | None = None
    upstream_branch: str | None = None
    base: str | None = None

    def __str__(self) -> str:
        settings = (
            ("repo", self.repo, "", "holds the release branch"),
            ("upstream", self.upstream, "owner/name", "where PRs land; default: repo"),
            ("upstream-branch", self.upstream_branch, "main", "default: upstream's default branch"),
            ("branch", self.branch, "", "the release branch"),
            ("base", self.base, "COMMIT", "default: the branch's tip, frozen in the lock"),
        )
        lines = [
            f"{key}: {scalar(value)}  # {meaning}" if value else f"# {key}: {example}  # {meaning}"
            for key, value, example, meaning in settings
        ]
        return "\n".join([f"schema: {SCHEMA}", *lines, _GUIDE])
