"""Sorts the parts of a range into the lines of its notes."""

from __future__ import annotations

from dataclasses import dataclass, field

from relbranch.history.changes import Change
from relbranch.history.copies.parts import Part
from relbranch.history.copies.relation import Relation
from relbranch.history.copies.sources import landing_of, named_source
from relbranch.history.copies.versions import landed_version
from relbranch.history.presence.backports import originals
from relbranch.history.repository import IndexedRepository
from relbranch.names import CommitRef, PullRef


@dataclass
class Line:
    named_after: str
    """The commit that gives it its title and authors."""
    commits: dict[str, None] = field(default_factory=dict)
    """The first parents of the range that bring it."""
    parts: list[Part] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)


Lines = dict[PullRef | CommitRef, Line]


def lines_of(repository: IndexedRepository, found: dict[str, list[Part]]) -> Lines:
    lines: Lines = {}
    with repository.progress.task("Finding the pull requests", len(found)) as advance:
        for commit, own in found.items():
            for named_after, its_parts in _by_line(repository, own).items():
                ref = repository.landed_pull(named_after) or CommitRef(named_after)
                line = lines.setdefault(ref, Line(named_after))
                line.commits[commit] = None
                line.parts += its_parts
                line.changes += _changes(repository, its_parts, own)
            advance(1)
    return lines


def _by_line(repository: IndexedRepository, own: list[Part]) -> dict[str, list[Part]]:
    """Gives a commit's parts by the commit that their line is named after."""
    lines: dict[str, list[Part]] = {}
    previous = None
    for part in (part for part in own if repository.files(part.change)):
        holder = part.within[-1]
        if source := _upstream_version(repository, part):
            named_after = landing_of(repository, source)
        elif part.is_remainder and previous and _is_adaptation(repository, part):
            named_after = previous
        elif pull := next(filter(repository.landed_pull, reversed(part.within)), None):
            named_after = pull
        elif part.is_remainder and repository.store.commit(holder).is_merge and lines:
            # A merge that lands no pull request has no title that would say what its own edits are.
            continue
        else:
            named_after = next(
                each for each in part.within if each == holder or not repository.store.commit(each).is_merge
            )
        lines.setdefault(named_after, []).append(part)
        previous = named_after
    return lines


def _is_adaptation(repository: IndexedRepository, remainder: Part) -> bool:
    """What a single backport adds to its source belongs to the source's line."""
    holder = remainder.within[-1]
    return not repository.store.commit(holder).is_merge and bool(originals(repository, holder))


def _upstream_version(repository: IndexedRepository, part: Part) -> str | None:
    """A backport may name nothing. Upstream's commit then stands for it only if it leaves no hunk over."""
    if source := named_source(repository, part):
        return source
    if repository.main and not repository.is_on_main_line(part.within[0]):
        landed = landed_version(repository, part.change, repository.main)
        relation = landed and Relation(repository, part.change, Change(landed))
        if relation and not any(each.size for each in (*relation.left_over, *relation.other_left_over)):
            return landed
    return None


def _changes(repository: IndexedRepository, line: list[Part], everything: list[Part]) -> list[Change]:
    """A pull request's commits may rewrite each other, so it is asked about whole wherever it has a line to itself."""
    others = {holder for part in everything if part not in line for holder in part.within}
    units = (next((each for each in part.within if each not in others), part.commit) for part in line)
    return [Change(each) for each in dict.fromkeys(units) if repository.files(Change(each))]
