"""Which of upstream's changes the release branches say that they took. This is a statistic, and not presence."""

from __future__ import annotations

import glob
import re
from contextlib import suppress

from relbranch.errors import OutOfReach
from relbranch.git.store.graph import commits_between
from relbranch.history.changes import Change
from relbranch.history.index.references import authored_key, lands_key
from relbranch.history.presence.backports import match_of
from relbranch.history.repository import IndexedRepository
from relbranch.history.revisions import as_version

_VERSION = r"[0-9]+(?:\.[0-9]+)*"
_IN_A_FOLDER_OF_RELEASES = re.compile(rf"(.+/)(?:v?{_VERSION}(?:\.x)?|[a-z]+)")


def other_releases(repository: IndexedRepository, name: str) -> dict[str, str]:
    """Gives the tips of the branches that are named as this one is, but for its version."""
    name = name.removeprefix("origin/")
    if folder := _IN_A_FOLDER_OF_RELEASES.fullmatch(name):
        pattern, like = f"{glob.escape(folder[1])}*", f"{re.escape(folder[1])}[^/]+"
    else:
        pieces = re.split(_VERSION, name)
        pattern, like = "[0-9]*".join(map(glob.escape, pieces)), _VERSION.join(map(re.escape, pieces))
    tips: dict[str, str] = {}
    for repo in dict.fromkeys([repository.upstream.name, repository.project.name]):
        with suppress(OutOfReach):
            tips |= repository.project.source(repo).branches(pattern)
    others = (each for each in tips if each != name and re.fullmatch(like, each))
    return {each: tips[each] for each in sorted(others, key=as_version)}


def backported(repository: IndexedRepository, tip: str, since: int) -> set[str]:
    """Gives upstream's first parents that a branch took since that time."""
    # Some projects merge their release branches back, so main may have all of a branch's commits.
    fork = filter(None, [repository.index.fork_point(tip, repository.upstream_tip)])
    commits = commits_between(repository.store, fork, tip, "--no-merges", f"--max-age={since}")
    own = (each for each in commits if not repository.is_on_main_line(each))
    return {source for each in own for source in _sources(repository, each, tip)}


def _sources(repository: IndexedRepository, commit: str, tip: str) -> set[str]:
    """Goes by messages alone, and so reads no file. A squash may name several."""
    store, index, main = repository.store, repository.index, repository.upstream_tip
    said = repository.references(commit)
    keys = [*said.change_ids, *(lands_key(pull.number) for pull in (*said.cited_pulls, *said.lands))]
    keys.append(authored_key(store.commit(commit).author.time))
    named = filter(None, map(store.only_commit_starting, (*said.copies, *said.cited_commits)))
    return {
        index.merge_of(each, main)
        for each in {*filter(repository.is_upstream, named), *index.find(keys, main)} - {commit}
        if (match := match_of(repository, commit, Change(each))) and match.says_backport
        if not index.contains(tip, each)
    }
