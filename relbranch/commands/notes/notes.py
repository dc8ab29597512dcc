"""Reads a range, and gives each of its lines a title, authors and a place."""

from __future__ import annotations

import re
from collections import Counter

from relbranch.commands.notes.groups import group_of, is_security_fix, require_grouping
from relbranch.commands.notes.lines import Line, Lines, lines_of
from relbranch.commands.notes.model import Link, Note, Notes
from relbranch.commands.notes.sections import sections_of
from relbranch.errors import UsageError
from relbranch.history.changes import Change
from relbranch.history.copies.parts import parts_between
from relbranch.history.filters import Filters, filtered
from relbranch.history.presence.branches import Branch
from relbranch.history.pulls.ranges import NamedChange, authors_of, plain_title
from relbranch.history.repository import IndexedRepository
from relbranch.history.revisions import revision_range
from relbranch.names import CommitRef, PullRef

_CO_AUTHOR = re.compile(r"^Co-authored-by: *([^<\n]*[^<\s]) *<", re.IGNORECASE | re.MULTILINE)


def notes(
    repository: IndexedRepository, span: str, filters: Filters | None = None, group: str | None = None
) -> Notes:
    if group:
        require_grouping(group)
    since, tip = revision_range(repository, span)
    repository.project.shallow_boundary()
    repository.index.add([since, tip])
    found = parts_between(repository, since, tip)
    if not found:
        raise UsageError(f"{span} holds no commit", "write the older tag first")
    lines = lines_of(repository, found)
    sections = sections_of(Branch(repository, since), Branch(repository, tip), lines)
    lines, changes = _filtered(repository, lines, filters) if filters else lines, []
    with repository.progress.task("Writing the notes", len(lines)) as advance:
        for ref, line in lines.items():
            title = plain_title(repository, line.named_after)
            changes.append(
                Note(
                    ref,
                    title,
                    _authors(repository, line.named_after),
                    _url(repository, ref),
                    tuple(line.commits),
                    sections[ref],
                    _backported_in(repository, ref, line),
                    is_security_fix(repository, line),
                    group and group_of(repository, ref, line, title, group),
                )
            )
            advance(1)
    repository.answers.save()
    return Notes(span.partition("..")[0], tuple(changes))


def _filtered(repository: IndexedRepository, lines: Lines, filters: Filters) -> Lines:
    """Paths are those that the range changed. Authors are those of the line, and not whoever backported it."""
    by_paths = [NamedChange(ref, "", tuple(line.changes)) for ref, line in lines.items()]
    kept = filtered(repository, by_paths, Filters(paths=filters.paths))
    by_authors = [NamedChange(each.ref, "", (Change(lines[each.ref].named_after),)) for each in kept]
    kept = filtered(repository, by_authors, Filters(exclude_authors=filters.exclude_authors))
    return {each.ref: lines[each.ref] for each in kept}


def _backported_in(repository: IndexedRepository, ref: PullRef | CommitRef, line: Line) -> tuple[Link, ...]:
    if not repository.is_upstream(line.named_after) or any(
        line.named_after in part.within for part in line.parts
    ):
        return ()
    pulls = (next(filter(None, map(repository.landed_pull, part.within)), None) for part in line.parts)
    return tuple(Link(pull, pull.web_url) for pull in dict.fromkeys(pulls) if pull and pull != ref)


def _authors(repository: IndexedRepository, commit: str) -> tuple[str, ...]:
    store = repository.store
    own = repository.merged_by(commit)
    names = [name for name, _ in Counter(each.name for each in authors_of(repository, commit)).most_common()]
    names += (name for each in (commit, *own) for name in _CO_AUTHOR.findall(store.commit(each).message))
    return tuple(dict.fromkeys(names))


def _url(repository: IndexedRepository, ref: PullRef | CommitRef) -> str | None:
    if isinstance(ref, PullRef):
        return ref.web_url
    repo = repository.upstream.name if repository.is_upstream(ref.commit) else repository.project.name
    return repo.commit_url(ref.commit)
