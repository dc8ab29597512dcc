"""Which branches have which changes, and which tag first shipped each."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from relbranch.history.changes import Change
from relbranch.history.followups import blamed_in
from relbranch.history.presence.answers import presence_of_all
from relbranch.history.presence.branches import Branch
from relbranch.history.presence.check import Verdict
from relbranch.history.pulls.landings import commit_origin, pull_origin
from relbranch.history.pulls.ranges import NamedChange, by_pull_request
from relbranch.history.repository import IndexedRepository
from relbranch.history.revisions import as_version
from relbranch.names import CommitRef, PullRef
from relbranch.wording import listed


@dataclass(frozen=True)
class FirstTag:
    name: str | None
    evidence: str
    doubtful: tuple[str, ...] = ()
    """Earlier tags that may have it too."""


@dataclass(frozen=True)
class WhereRow:
    change: NamedChange
    branches: dict[str, Verdict]
    tag: FirstTag | None
    """None if no tags were asked for."""
    statements: dict[str, str] = field(default_factory=dict)
    """What a person has recorded about the change, by branch."""
    not_needed_on: tuple[str, ...] = ()
    """The branches that also lack what it mends."""

    def to_json(self) -> dict[str, Any]:
        branches = {
            name: {
                "status": verdict.status,
                "evidence": verdict.evidence,
                "commit": verdict.commit,
                "statement": self.statements.get(name),
            }
            for name, verdict in self.branches.items()
        }
        change, tag = self.change, self.tag
        shipped = (
            {"tag": tag.name, "tag_evidence": tag.evidence, "doubtful_tags": list(tag.doubtful)}
            if tag
            else {}
        )
        return {
            "ref": str(change.ref),
            "subject": change.subject,
            "sources": change.sources,
            "branches": branches,
        } | shipped


@dataclass(frozen=True)
class Where:
    changes: tuple[WhereRow, ...]
    ok: ClassVar = True

    def to_json(self) -> dict[str, Any]:
        return {"ok": True, "changes": [each.to_json() for each in self.changes]}


def where(
    repository: IndexedRepository,
    refs: Sequence[PullRef | CommitRef],
    branches: Mapping[str, str],
    tags: Mapping[str, str] | None = None,
) -> Where:
    """`branches` and `tags` give each name's commit."""
    changes = [change for ref in refs for change in _changes(repository, ref)]
    repository.index.add([*branches.values(), *(tags or {}).values()])
    found = []
    # Change by change, since branches share many versions of its files.
    with repository.progress.task("Searching branches", len(changes) * len(branches)) as advance:
        for change in changes:
            verdicts = {}
            for name, tip in branches.items():
                verdicts[name] = presence_of_all(Branch(repository, tip), change.changes)
                advance(1)
            excused = _not_needed(
                repository,
                change,
                {name: branches[name] for name, each in verdicts.items() if each.status == "absent"},
            )
            first_tag = _first_tag(repository, change, tags) if tags else None
            found.append(WhereRow(change, verdicts | excused, first_tag, not_needed_on=tuple(excused)))
    repository.answers.save()
    return Where(tuple(found))


def _not_needed(
    repository: IndexedRepository, fix: NamedChange, tips: Mapping[str, str]
) -> dict[str, Verdict]:
    """Gives a verdict for each branch that certainly lacks all the commits which the fix blames."""
    main = repository.main if tips else None
    causes = (
        [cause for commit in fix.sources for cause in blamed_in(repository, commit, main)] if main else []
    )
    evidence = f"it is not needed there: the branch also lacks {listed(map(repository.label, causes))}, which it mends"
    return {
        name: Verdict("absent", evidence)
        for name, tip in tips.items()
        if causes
        and all(
            presence_of_all(Branch(repository, tip), [Change(each)]).status == "absent" for each in causes
        )
    }


def _changes(repository: IndexedRepository, ref: PullRef | CommitRef) -> Iterator[NamedChange]:
    origin = pull_origin(repository, ref) if isinstance(ref, PullRef) else commit_origin(repository, ref)
    if isinstance(ref, CommitRef) and ref.since:
        yield from by_pull_request(repository, (change.commit for change in origin.changes))
    else:
        yield NamedChange(ref, repository.title(origin.changes[0].commit), origin.changes)


def _first_tag(repository: IndexedRepository, change: NamedChange, tags: Mapping[str, str]) -> FirstTag:
    """Tries every tag, in the order of their commits' dates: a fix can ship years before upstream gets it."""
    commit = repository.store.commit
    doubtful: list[str] = []
    with repository.progress.task("Searching tags", len(tags)) as advance:
        for name in sorted(tags, key=lambda name: (commit(tags[name]).committer.time, as_version(name))):
            verdict = presence_of_all(Branch(repository, tags[name]), change.changes)
            # With no commit that brought it, a revert looks present on a tag from before what it reverts.
            if verdict.status == "present" and verdict.commit:
                return FirstTag(name, verdict.evidence, tuple(doubtful))
            doubtful += [name] * (verdict.status == "unknown")
            advance(1)
    return FirstTag(None, "no tag is known to have it", tuple(doubtful))
