"""`notes`: release notes, with a line for each pull request under its own title and author."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from relbranch.diff.deltas import NEARLY_ALL
from relbranch.errors import UsageError
from relbranch.git.store.graph import commits_between
from relbranch.history.changes import Change
from relbranch.history.copies.sources import upstream_landings
from relbranch.history.copies.versions import landed_version
from relbranch.history.presence.answers import is_present, presence
from relbranch.history.presence.branches import Branch
from relbranch.history.pulls.ranges import authors_of, cancelling_pairs, plain_title
from relbranch.history.repository import Repository
from relbranch.history.revisions import revision_range
from relbranch.markdown import code, link, prose, sentence
from relbranch.names import CommitRef, PullRef
from relbranch.wording import short

Section = Literal["new", "reverted", "shipped"]


@dataclass(frozen=True)
class Note:
    ref: PullRef | CommitRef
    title: str
    author: str
    url: str | None
    commits: tuple[str, ...]
    """The commits of the range that bring it."""
    section: Section

    @property
    def markdown(self) -> str:
        name = f"#{self.ref.number}" if isinstance(self.ref, PullRef) else short(self.ref.commit)
        return (
            f"- {sentence(self.title).removesuffix('.')} ({link(code(name), self.url)}, {prose(self.author)})"
        )


@dataclass(frozen=True)
class Notes:
    since: str
    """The older end of the range, as it was typed."""
    changes: tuple[Note, ...]
    ok: ClassVar = True

    @property
    def markdown(self) -> str:
        headings: dict[Section, str] = {
            "new": f"Changes since {code(self.since)}",
            "reverted": "Reverted again before the release",
            "shipped": f"Already in {code(self.since)}, as backports",
        }
        blocks = []
        for section, heading in headings.items():
            if lines := [each.markdown for each in self.changes if each.section == section]:
                blocks.append("\n".join([f"## {heading}", "", *lines, ""]))
        return "\n".join(blocks)

    def to_json(self) -> dict[str, Any]:
        changes = [
            {
                "ref": str(each.ref),
                "title": each.title,
                "author": each.author,
                "commits": list(each.commits),
                "section": each.section,
            }
            for each in self.changes
        ]
        return {"ok": True, "changes": changes, "markdown": self.markdown}


def notes(repository: Repository, span: str) -> Notes:
    since, tip = revision_range(repository, span)
    repository.project.shallow_boundary()
    commits = commits_between(repository.store, [since], tip, "--first-parent")
    if not commits:
        raise UsageError(f"{span} holds no commit", "write the older tag first")
    brought: dict[PullRef | CommitRef, tuple[str, dict[str, None]]] = {}
    with repository.progress.task("Reading the commits", len(commits)) as advance:
        for commit in commits:
            if repository.files(Change(commit)):
                for source in _sources(repository, commit):
                    brought.setdefault(_ref(repository, source), (source, {}))[1][commit] = None
            advance(1)
    older = None if repository.index.contains(tip, since) else Branch(repository, since)
    sections = _sections(repository, {ref: list(own) for ref, (_, own) in brought.items()}, older)
    found = [
        Note(
            ref,
            _title(repository, source),
            _author(repository, source),
            _url(repository, ref),
            tuple(own),
            sections[ref],
        )
        for ref, (source, own) in brought.items()
    ]
    repository.answers.save()
    return Notes(span.partition("..")[0], tuple(found))


def _sources(repository: Repository, commit: str) -> list[str]:
    """A squash of several backports is listed too if it touches a file that none of them does."""
    landings = upstream_landings(repository, commit)
    if not landings:
        return [_unnamed_source(repository, commit)]
    theirs = {path.rpartition("/")[2] for each in landings for path in repository.files(Change(each))}
    has_more = any(path.rpartition("/")[2] not in theirs for path in repository.files(Change(commit)))
    pull, title = repository.pull_of(landings[0]), repository.title(commit)
    is_named = plain_title(repository, landings[0]) in title or (
        pull and re.search(rf"#{pull.number}\b", title)
    )
    is_copy = len(landings) == 1 and is_named
    return [*landings, commit] if has_more and not is_copy else landings


def _title(repository: Repository, commit: str) -> str:
    """A merge that is no PR, as of a security fix from a private fork, takes the title of its first commit."""
    is_bare_merge = (
        len(repository.store.commit(commit).parents) > 1 and not repository.references(commit).lands
    )
    own = repository.parts(Change(commit)) if is_bare_merge else []
    return plain_title(repository, own[0] if own else commit)


def _unnamed_source(repository: Repository, commit: str) -> str:
    """A backport may name nothing. Upstream's commit then stands for it only if each is nearly all of the other."""
    if repository.main and (landed := landed_version(repository, Change(commit), repository.main)):
        ours, theirs = repository.delta(Change(commit)), repository.delta(Change(landed))
        is_alike = min(ours.share_in(theirs), theirs.share_in(ours)) >= NEARLY_ALL
        if is_alike and is_present(Branch(repository, commit), Change(landed)):
            return landed
    return commit


def _ref(repository: Repository, commit: str) -> PullRef | CommitRef:
    """A PR of the release branch itself has a number of the repository that holds that branch."""
    if pull := repository.pull_of(commit):
        return pull
    lands = {} if repository.is_upstream(commit) else repository.references(commit).lands
    own = [pull.number for pull, how in lands.items() if how != "copybara" and not pull.project]
    return PullRef(repository.project.name, own[0]) if own else CommitRef(commit)


def _url(repository: Repository, ref: PullRef | CommitRef) -> str | None:
    if isinstance(ref, PullRef):
        return ref.web_url
    repo = repository.upstream.name if repository.is_upstream(ref.commit) else repository.project.name
    return repo.web_url and f"{repo.web_url}/commit/{ref.commit}"


def _author(repository: Repository, commit: str) -> str:
    """Gives the one who wrote most of the PR's commits."""
    return Counter(each.name for each in authors_of(repository, commit)).most_common(1)[0][0]


def _sections(
    repository: Repository, brought: dict[PullRef | CommitRef, list[str]], older: Branch | None
) -> dict[PullRef | CommitRef, Section]:
    """A change and its revert cancel out. `older` is the earlier release, if it has commits of its own."""
    commits = dict.fromkeys(commit for own in brought.values() for commit in own)
    shipped = {
        commit
        for commit in commits
        if older and is_present(older, Change(commit)) and presence(older, Change(commit)).commit
    }
    # If the earlier release had a change, then its revert is news.
    pairs = cancelling_pairs(repository, [each for each in commits if each not in shipped])
    cancelled = {*pairs, *pairs.values()}
    return {
        ref: "reverted" if cancelled.issuperset(own) else "shipped" if shipped.issuperset(own) else "new"
        for ref, own in brought.items()
    }
