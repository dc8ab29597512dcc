"""Finds a repository's pull requests by label and milestone, a hundred to a request."""

from __future__ import annotations

import difflib
from collections.abc import Collection, Sequence

from relbranch.errors import UsageError
from relbranch.forge.github.client import GitHub
from relbranch.names import RepoName
from relbranch.wording import listed


def pulls_with(github: GitHub, repo: RepoName, *, labels: Sequence[str], milestone: str | None) -> set[int]:
    """Gives the numbers of the PRs, open or closed, that have all the labels and the milestone of that title."""
    if not repo.slug:
        raise UsageError(
            f"{repo} is not on GitHub, so it has no labels or milestones",
            "name the repository as OWNER/NAME, or filter by path, author or message",
        )
    from github.Issue import Issue

    repository, query = github.repository(repo), dict[str, str | int](state="all")
    known = [label.name for label in repository.get_labels()] if labels else []
    wanted = {_named(repo, "label", name, known) for name in labels}
    # GitHub splits this filter at commas, so a label that holds one is only checked below.
    if plain := sorted(name for name in wanted if "," not in name):
        query["labels"] = ",".join(plain)
    if milestone is not None:
        numbers = {each.title: each.number for each in repository.get_milestones("all")}
        query["milestone"] = numbers[_named(repo, "milestone", milestone, numbers)]
    # Only the list of issues has these filters. It holds the pull requests too.
    return {
        issue.number
        for issue in github.pages(Issue, f"/repos/{repo.slug}/issues", ["pull_request"], **query)
        if issue.pull_request and wanted <= {label.name for label in issue.labels}
    }


def _named(repo: RepoName, kind: str, name: str, known: Collection[str]) -> str:
    """GitHub answers an unknown label with an empty list, which would read as "nothing is missing"."""
    by_lower_case = {title.lower(): title for title in known}
    if title := name if name in known else by_lower_case.get(name.lower()):
        return title
    if nearest := difflib.get_close_matches(name.lower()[:100], by_lower_case, n=1):
        hint = f"did you mean {by_lower_case[nearest[0]]!r}?"
    else:
        hint = f"it has {listed(map(repr, known), most=10)}" if known else f"it has no {kind}s at all"
    raise UsageError(f"{repo} has no {kind} {name!r}", hint)
