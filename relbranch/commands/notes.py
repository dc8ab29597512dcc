"""`notes`: release notes, with a line for each pull request under its own title and author."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

from relbranch.errors import UsageError
from relbranch.history.changes import Change
from relbranch.history.copies.parts import Part, parts_between
from relbranch.history.copies.relation import Relation
from relbranch.history.copies.sources import landing_of, named_source
from relbranch.history.copies.versions import landed_version
from relbranch.history.presence.answers import is_present, presence
from relbranch.history.presence.backports import originals
from relbranch.history.presence.branches import Branch
from relbranch.history.pulls.ranges import authors_of, plain_title, undoes_exactly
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
        name = self.ref.short if isinstance(self.ref, PullRef) else short(self.ref.commit)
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


@dataclass
class _Line:
    named_after: str
    """The commit that gives it its title and author."""
    commits: dict[str, None] = field(default_factory=dict)
    changes: list[Change] = field(default_factory=list)
    dropped_by: list[str] = field(default_factory=list)


def notes(repository: Repository, span: str) -> Notes:
    since, tip = revision_range(repository, span)
    repository.project.shallow_boundary()
    repository.index.add([since, tip])
    found = parts_between(repository, since, tip)
    if not found:
        raise UsageError(f"{span} holds no commit", "write the older tag first")
    lines: dict[PullRef | CommitRef, _Line] = {}
    with repository.progress.task("Finding the pull requests", len(found)) as advance:
        for commit, own in found.items():
            for named_after, its_parts in _by_line(repository, own).items():
                ref = repository.landed_pull(named_after) or CommitRef(named_after)
                line = lines.setdefault(ref, _Line(named_after))
                line.commits[commit] = None
                line.changes += _changes(repository, its_parts, own)
                line.dropped_by += filter(None, (part.dropped_by for part in its_parts))
            advance(1)
    sections = _sections(Branch(repository, since), Branch(repository, tip), lines)
    changes = tuple(
        Note(
            ref,
            plain_title(repository, line.named_after),
            _author(repository, line.named_after),
            _url(repository, ref),
            tuple(line.commits),
            sections[ref],
        )
        for ref, line in lines.items()
    )
    repository.answers.save()
    return Notes(span.partition("..")[0], changes)


def _by_line(repository: Repository, own: list[Part]) -> dict[str, list[Part]]:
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
        elif part.is_remainder and len(repository.store.commit(holder).parents) > 1 and lines:
            # A merge that lands no pull request has no title that would say what its own edits are.
            continue
        else:
            named_after = next(
                each for each in part.within if each == holder or not _is_merge(repository, each)
            )
        lines.setdefault(named_after, []).append(part)
        previous = named_after
    return lines


def _is_merge(repository: Repository, commit: str) -> bool:
    return len(repository.store.commit(commit).parents) > 1


def _is_adaptation(repository: Repository, remainder: Part) -> bool:
    """What a single backport adds to its source belongs to the source's line."""
    holder = remainder.within[-1]
    return not _is_merge(repository, holder) and bool(originals(repository, holder))


def _upstream_version(repository: Repository, part: Part) -> str | None:
    """A backport may name nothing. Upstream's commit then stands for it only if it leaves no hunk over."""
    if source := named_source(repository, part):
        return source
    if repository.main and not repository.is_on_main_line(part.within[0]):
        landed = landed_version(repository, part.change, repository.main)
        relation = landed and Relation(repository, part.change, Change(landed))
        if relation and not any(each.size for each in (*relation.left_over, *relation.other_left_over)):
            return landed
    return None


def _changes(repository: Repository, line: list[Part], everything: list[Part]) -> list[Change]:
    """A pull request's commits may rewrite each other, so it is asked about whole wherever it has a line to itself."""
    others = {holder for part in everything if part not in line for holder in part.within}
    units = (next((each for each in part.within if each not in others), part.commit) for part in line)
    return [Change(each) for each in dict.fromkeys(units) if repository.files(Change(each))]


def _url(repository: Repository, ref: PullRef | CommitRef) -> str | None:
    if isinstance(ref, PullRef):
        return ref.web_url
    repo = repository.upstream.name if repository.is_upstream(ref.commit) else repository.project.name
    return repo.commit_url(ref.commit)


def _author(repository: Repository, commit: str) -> str:
    """Gives the one who wrote most of the PR's commits."""
    return Counter(each.name for each in authors_of(repository, commit)).most_common(1)[0][0]


def _sections(
    older: Branch, newer: Branch, lines: dict[PullRef | CommitRef, _Line]
) -> dict[PullRef | CommitRef, Section]:
    """Asks the range's two ends. A change is news if the newer has it and the older does not."""
    repository = newer.repository
    changes = list(dict.fromkeys(change for line in lines.values() for change in line.changes))
    has_own_commits = not newer.has(older.base)
    shipped, undone_by = set(), {}
    with repository.progress.task("Asking what ships", len(changes)) as advance:
        for change in changes:
            if has_own_commits and is_present(older, change) and presence(older, change).commit:
                shipped.add(change)
            if (by := _undone_by(newer, change)) is not None:
                undone_by[change] = by
            advance(1)

    def is_in_older(change: Change) -> bool:
        return change in shipped or repository.clean_pick(change, older.tree) == older.tree

    def is_gone(change: Change) -> bool:
        """A revert is news only if the earlier release had the change, or if it does something else too."""
        commits = {change.commit, *repository.own_commits(change)}
        undone = [each for each, by in undone_by.items() if by in commits and not is_in_older(each)]
        return change in undone_by or any(
            undoes_exactly(repository, change.commit, each.commit) or is_in_older(change) for each in undone
        )

    def section(line: _Line) -> Section:
        if line.dropped_by or all(map(is_gone, line.changes)):
            return "reverted"
        return "shipped" if shipped.issuperset(line.changes) else "new"

    return {ref: section(line) for ref, line in lines.items()}


def _undone_by(branch: Branch, change: Change) -> str | None:
    """Gives the commit that took a change out of the branch again, or "" if it is gone and no commit is to blame."""
    repository = branch.repository
    files = repository.files(change)
    if all(branch.entry_at(branch.head, path) == after for path, (_, after) in files.items()):
        return None
    verdict = presence(branch, change)
    if verdict.status == "reverted":
        return verdict.commit or ""
    # Code that has only moved to another file is gone from its own too, so then something must say that it reverts.
    is_meant = (
        not verdict.commit
        or _is_merge(repository, verdict.commit)
        or repository.references(verdict.commit).is_revert
    )
    start = repository.start_of(change)
    if verdict.status != "present" and is_meant and start:
        is_gone = repository.clean_pick(Change(start, since=change.commit), branch.tree) == branch.tree
        return (verdict.commit or "") if is_gone else None
    return None
