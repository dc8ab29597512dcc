"""Branches, revisions and changes, as a person names them on a command line."""

from __future__ import annotations

import difflib
import fnmatch
import glob
import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from relbranch.errors import Finding, OutOfReach, UsageError
from relbranch.git.remotes.revisions import typed_revision
from relbranch.git.store.graph import commits_between
from relbranch.history.repository import IndexedRepository
from relbranch.names import BadName, CommitRef, PullRef, RepoName, parse_branch, parse_change
from relbranch.wording import counted


class ReleaseBranch(NamedTuple):
    repo: RepoName
    tip: str


def matching_branches(
    repository: IndexedRepository, globs: Sequence[str], repos: Sequence[RepoName] = ()
) -> dict[str, ReleaseBranch]:
    """Gives the branches in the order of their versions. They are looked for in `repos`."""
    repos = repos or _repo_and_upstream(repository)
    found = _branches(repository, globs, repos)
    for each in globs:
        if not any(fnmatch.fnmatchcase(name, each) for name in found):
            hints = list(nearest_branch(repository, each, repos))
            raise UsageError(
                f"no branch of {' or '.join(map(str, repos))} matches {each!r}",
                *(hints or ["check the name; quote a pattern, so that the shell leaves it alone"]),
            )
    return {name: found[name] for name in sorted(found, key=as_version)}


def nearest_branch(repository: IndexedRepository, text: str, repos: Sequence[RepoName] = ()) -> Iterator[str]:
    """Gives a hint, if a branch has a like name."""
    names = []
    for repo in repos or _repo_and_upstream(repository):
        with suppress(OutOfReach):
            names += repository.project.source(repo).branch_names()
    # Branches are named as their server has them, so `origin/1.2` stands for `1.2`.
    bare = text.partition("/")[2]
    nearest = [bare] if bare in names else difflib.get_close_matches(text[:200], names, n=1)
    yield from (f"the nearest is {name}" for name in nearest)


def branch_or_revision(repository: IndexedRepository, text: str) -> str:
    """Gives the tip of a release branch as its server has it, or else any revision."""
    found = _branches(repository, [glob.escape(text)], _repo_and_upstream(repository))
    return found[text].tip if text in found else revision(repository, text)


def revision(repository: IndexedRepository, text: str) -> str:
    """Gives what the text means to git in the user's clone, else in the repository, else upstream."""
    try:
        commit = typed_revision(repository.project, text)
    except (UsageError, OutOfReach) as error:
        with suppress(UsageError, OutOfReach, BadName):
            return repository.project.find_revision(repository.upstream.name, parse_branch(text))
        error.hints = (*nearest_branch(repository, text), *error.hints)
        raise
    clone = repository.project.user_clone
    if (
        clone
        and clone.branch_tip(text) == commit
        and clone.commit_named(f"origin/{text}") not in (None, commit)
    ):
        repository.progress.note(f"{text} is your own branch, which is not at origin/{text}")
    return commit


def revision_range(repository: IndexedRepository, text: str) -> tuple[str, str]:
    first, dots, last = text.partition("..")
    if not dots:
        raise UsageError(f"{text!r} is not a range", "write OLDER..NEWER, with branches, tags or commit ids")
    return revision(repository, first), revision(repository, last.removeprefix(".") or "HEAD")


def change_named(repository: IndexedRepository, text: str) -> PullRef | CommitRef:
    """Reads a PR, a commit or a range. Unlike a manifest, a command line may name commits by branch or tag."""
    text = text.strip()
    try:
        change = parse_change(text, repository.upstream.name, repository.project.name)
        return (
            repository.as_numbered(change)
            if isinstance(change, PullRef) and not change.repo.server
            else change
        )
    except BadName as error:
        if ".." in text:
            since, commit = revision_range(repository, text)
            return CommitRef(commit, since)
        if _copies(repository, [glob.escape(text)], _repo_and_upstream(repository)):
            raise UsageError(
                f"{text} is a branch, and not a change",
                f"give each branch an option of its own, or write {text}~0 for its last commit",
            ) from None
        with suppress(UsageError, OutOfReach):
            return CommitRef(revision(repository, text))
        raise UsageError(error.message, error.hint) from None


def as_version(name: str) -> list[str]:
    """Puts v0.9 before v0.10."""
    return [piece.zfill(20) if piece.isdecimal() else piece for piece in re.split(r"([0-9]+)", name)]


def _repo_and_upstream(repository: IndexedRepository) -> list[RepoName]:
    return list(dict.fromkeys([repository.project.name, repository.upstream.name]))


def _branches(
    repository: IndexedRepository, globs: Sequence[str], repos: Sequence[RepoName]
) -> dict[str, ReleaseBranch]:
    return {
        name: _choose(repository, name, copies) for name, copies in _copies(repository, globs, repos).items()
    }


def _copies(
    repository: IndexedRepository, globs: Sequence[str], repos: Sequence[RepoName]
) -> dict[str, list[ReleaseBranch]]:
    found: dict[str, list[ReleaseBranch]] = {}
    for repo in repos:
        try:
            tips = repository.project.source(repo).branches(*globs)
        except OutOfReach:
            if repo == repos[0]:
                raise
            continue
        for name, tip in tips.items():
            found.setdefault(name, []).append(ReleaseBranch(repo, tip))
    return found


def _choose(repository: IndexedRepository, name: str, copies: Sequence[ReleaseBranch]) -> ReleaseBranch:
    """Gives the copy that is ahead, since a personal fork's is often stale. A repository that the user named wins."""
    own, theirs = copies[0], copies[-1]
    if not repository.repo_is_a_guess:
        return own
    # Upstream's own main line is what a fork's is compared with, so it cannot stand in for it.
    if repository.main and name == repository.upstream_branch:
        return own
    repository.project.shallow_boundary()
    if repository.upstream.name == repository.project.name:
        _require_no_newer_copy(repository, name, own)
    if own.tip == theirs.tip or not (behind := len(commits_between(repository.store, [own.tip], theirs.tip))):
        return own
    if not (ahead := len(commits_between(repository.store, [theirs.tip], own.tip))):
        repository.progress.note(
            f"{name} is taken from {theirs.repo}, and not from {own.repo}, which is behind"
        )
        return theirs
    raise Finding(
        f"the copies of {name} have diverged: {own.repo} has {counted(ahead, 'commit')} of its own, "
        f"and {theirs.repo} has {behind}",
        *(
            f"for that of {each.repo}, add --repository {shlex.quote(str(each.repo))}"
            for each in (own, theirs)
        ),
    )


def _require_no_newer_copy(repository: IndexedRepository, name: str, own: ReleaseBranch) -> None:
    """A remote of any other name than `upstream` may be the project, or only a colleague's fork. The user must say."""
    for remote, repo, tip in repository.project.on_other_remotes(name):
        if tip != own.tip and (count := len(commits_between(repository.store, [own.tip], tip))):
            raise Finding(
                f"{name} of {own.repo} lacks {counted(count, 'commit')} that the remote {remote} has on it",
                f"if that remote is the project, add --upstream {shlex.quote(str(repo))}",
                f"to stay with {own.repo}, add --repository {shlex.quote(str(own.repo))}",
            )
