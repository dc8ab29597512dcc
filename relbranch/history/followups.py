"""Later upstream commits that fix or cite a change."""

from __future__ import annotations

from collections.abc import Sequence

from relbranch.history.changes import Change
from relbranch.history.claims import Pull, cites_key, names
from relbranch.history.history import History
from relbranch.history.reverts import fate


def follow_ups(history: History, commits: Sequence[str], pull: Pull | None) -> list[str]:
    """`commits` are the forms of one change, in order, and `pull` is its PR."""
    if not history.upstream:
        return []
    origins = [origin for commit in commits for origin in (commit, *history.claims(commit).copies)]
    keys = [*map(cites_key, origins), *([cites_key(pull)] if pull else [])]
    found = []
    for candidate in history.index.find(keys, history.upstream):
        claims = history.claims(candidate)
        cites_it = any(names(claims.cited_commits, origin) for origin in origins) or bool(
            pull and any(map(pull.may_be, claims.cited_pulls))
        )
        if cites_it and candidate not in commits and not history.index.contains(commits[0], candidate):
            found.append(candidate)
    if not found:
        return []
    undoings = {
        each for commit in commits for each in fate(history, Change(commit), history.upstream).undoings
    }
    return [
        candidate
        for candidate in found
        if candidate not in undoings and not fate(history, Change(candidate), history.upstream).revert
    ]
