"""`missing`: what upstream, or an earlier release, has that a branch lacks."""

from __future__ import annotations

import calendar
import fnmatch
import posixpath
import re
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any, ClassVar

from relbranch.commands.add import add
from relbranch.errors import UsageError
from relbranch.forge.github.client import GitHub
from relbranch.forge.github.labels import pulls_with
from relbranch.git.store.graph import commits_between
from relbranch.history.copies.sources import upstream_landings
from relbranch.history.followups import follow_ups
from relbranch.history.index.references import lands_key
from relbranch.history.presence.answers import presence_of_all
from relbranch.history.presence.branches import Branch
from relbranch.history.presence.check import Verdict
from relbranch.history.pulls.ranges import NamedChange, authors_of, by_pull_request
from relbranch.history.repository import Repository, as_reference
from relbranch.history.reverts import revert_status
from relbranch.history.revisions import branch_or_revision, revision_range
from relbranch.manifest.reader import read_manifest
from relbranch.names import PullRef
from relbranch.pick.result import Advice
from relbranch.wording import short_ids
from relbranch.working_copy import WorkingCopy


@dataclass(frozen=True)
class Filters:
    """A change must pass each filter that is given. Of several paths, authors or patterns, one is enough."""

    paths: Sequence[str] = ()
    authors: Sequence[str] = ()
    patterns: Sequence[str] = ()
    since: str | None = None
    labels: Sequence[str] = ()
    milestone: str | None = None


@dataclass(frozen=True)
class MissingChange:
    change: NamedChange
    verdict: Verdict
    applies: bool | None
    """Whether it alone applies cleanly to the branch's tip. None if that was not tried."""
    advice: tuple[Advice, ...]

    def to_json(self) -> dict[str, Any]:
        return {
            "ref": str(self.change.ref),
            "subject": self.change.subject,
            "sources": self.change.sources,
            "status": self.verdict.status,
            "evidence": self.verdict.evidence,
            "applies": self.applies,
            "advice": [each.to_json() for each in self.advice],
        }


@dataclass(frozen=True)
class Missing:
    branch: str
    changes: tuple[MissingChange, ...]
    present: int
    """How many changes passed the filters, and are on the branch."""
    added: tuple[str, ...] | None = None
    """What was appended to a manifest, if that was asked for."""
    ok: ClassVar = True

    def worth_adding(self) -> list[NamedChange]:
        """Leaves out what was reverted, on the branch or at its source, and the reverts of what is left out."""
        undone = [each for each in self.changes if any(advice.kind == "reverted" for advice in each.advice)]
        reverts = {
            oid
            for each in undone
            for advice in each.advice
            if advice.kind == "reverted"
            for oid in advice.commits
        }
        return [
            each.change
            for each in self.changes
            if each not in undone
            and each.verdict.status != "reverted"
            and reverts.isdisjoint(each.change.sources)
        ]

    def to_json(self) -> dict[str, Any]:
        added = {} if self.added is None else {"added": list(self.added)}
        return {
            "ok": True,
            "changes": [each.to_json() for each in self.changes],
            "present": self.present,
        } | added


def missing(
    copy: WorkingCopy,
    to: str,
    source: str | None,
    filters: Filters,
    *,
    trying: bool = False,
    add_to: Path | None = None,
) -> Missing:
    repository = copy.repository()
    if add_to and not f"/{to}".endswith(f"/{(other := read_manifest(add_to).branch)}"):
        repository.progress.note(f"{add_to} is for {other}, and gets what {to} lacks")
    branch = Branch(repository, branch_or_revision(repository, to))
    since, tip = _span(repository, source)
    candidates = _candidates(repository, copy.github, branch, since, tip, filters)
    found: list[MissingChange] = []
    with repository.progress.task(f"Comparing with {to}", len(candidates)) as advance:
        for change in candidates:
            if (verdict := _verdict(branch, change, found)).status != "present":
                applies = _applies(branch, change) if trying else None
                found.append(MissingChange(change, verdict, applies, tuple(_advice(repository, change, tip))))
            advance(1)
    repository.answers.save()
    result = Missing(to, tuple(found), len(candidates) - len(found))
    return replace(result, added=_append(copy, add_to, result)) if add_to else result


def _verdict(branch: Branch, change: NamedChange, earlier: Sequence[MissingChange]) -> Verdict:
    """A revert seems present on a branch that lacks what it reverts. Whoever picks that needs the revert too."""
    repository, verdict = branch.repository, presence_of_all(branch, change.changes)
    if verdict.status == "present" and not verdict.commit:
        removed = {line for each in change.changes for line in repository.delta(each).removed}
        files = {path for each in change.changes for path in repository.files(each)}
        for other in reversed(earlier):
            for each in other.change.changes:
                if files & repository.files(each).keys() and removed & repository.delta(each).added.keys():
                    return Verdict(
                        "absent",
                        f"it undoes lines of {short_ids(str(other.change.ref))}, which the branch lacks too",
                    )
    return verdict


def _reverted_on(branch: Branch, since: list[str], tip: str) -> list[str]:
    """Gives what the branch inherited from `tip`'s line, and one of its own commits says that it reverts."""
    repository, index, found = branch.repository, branch.repository.index, set()
    for commit in commits_between(repository.store, [tip], branch.base):
        said = repository.references(commit)
        named = filter(None, map(repository.store.only_commit_starting, said.reverted_commits))
        keys = [*said.reverted_ids, *(lands_key(pull.number) for pull in said.reverted_pulls)]
        found |= {
            each
            for each in (*named, *(index.find(keys, tip) if keys else ()))
            if branch.has(each) and index.contains(tip, each)
        }
    inherited = {
        index.merge_of(each, tip) for each in found if not any(index.contains(old, each) for old in since)
    }
    return sorted(inherited, key=lambda each: (repository.store.commit(each).committer.time, each))


def _span(repository: Repository, source: str | None) -> tuple[list[str], str]:
    if source and ".." in source:
        since, tip = revision_range(repository, source)
        return [since], tip
    return [], branch_or_revision(repository, source) if source else repository.upstream_tip


def _candidates(
    repository: Repository, github: GitHub, branch: Branch, since: list[str], tip: str, filters: Filters
) -> list[NamedChange]:
    """A PR passes a filter if any of its commits does."""
    store = repository.store
    repository.project.shallow_boundary()

    oldest = _since(repository, filters.since)
    reverted = (
        each for each in _reverted_on(branch, since, tip) if store.commit(each).committer.time >= oldest
    )
    chosen = everything = [
        *reverted,
        *commits_between(store, [branch.base, *since], tip, "--first-parent", f"--max-age={oldest}"),
    ]
    if filters.patterns:
        patterns = [_pattern(each, "--grep") for each in filters.patterns]
        chosen = [oid for oid in chosen if any(each.search(store.commit(oid).message) for each in patterns)]
    if filters.labels or filters.milestone:
        numbers = pulls_with(
            github, repository.upstream.name, labels=filters.labels, milestone=filters.milestone
        )
        chosen = [oid for oid in chosen if not numbers.isdisjoint(_pull_numbers(repository, oid))]
    touching = repository.index.touched.commits_changing(chosen, lambda path: _matches(path, filters.paths))
    chosen = [oid for oid in chosen if oid in touching]
    if filters.authors:
        authors = [_pattern(each, "--author") for each in filters.authors]
        chosen = [
            oid
            for oid in chosen
            if any(each.search(one.identity) for each in authors for one in authors_of(repository, oid))
        ]
    return by_pull_request(repository, _whole_pulls(repository, everything, set(chosen)))


def _whole_pulls(repository: Repository, commits: list[str], chosen: set[str]) -> list[str]:
    """Adds to the chosen commits their neighbours that landed the same PR."""
    whole = set(chosen)
    for order in (commits, commits[::-1]):
        for one, other in pairwise(order):
            if (
                one in whole
                and other not in whole
                and (pull := repository.pull_of(one))
                and pull == repository.pull_of(other)
            ):
                whole.add(other)
    return [oid for oid in commits if oid in whole]


def _since(repository: Repository, date: str | None) -> int:
    if not date:
        return 0
    hint = "write 2026-03-01, or '2 weeks ago'"
    if re.fullmatch(r"[0-9]{4}-[0-9]{2}-[0-9]{2}", date):
        try:
            seconds = calendar.timegm(time.strptime(date, "%Y-%m-%d"))
        except ValueError:
            raise UsageError(f"--since: there is no day {date}", hint) from None
        return max(seconds, 0)
    seconds = int(repository.store.git.text("rev-parse", f"--since={date}").partition("=")[2])
    # Git skips the words that it cannot read, and takes what is left out from the present moment.
    if abs(seconds - time.time()) < 5:
        raise UsageError(f"--since: {date!r} is not a date", hint)
    repository.progress.note(
        f"--since is read as {time.strftime('%Y-%m-%d %H:%M UTC', time.gmtime(seconds))}"
    )
    return seconds


def _pattern(text: str, option: str) -> re.Pattern[str]:
    try:
        return re.compile(text, re.MULTILINE)
    except re.error as error:
        raise UsageError(
            f"{option}: {text!r} is not a regular expression: {error}",
            "put a backslash before ( or [ to match it",
        ) from None


def _matches(path: str, globs: Sequence[str]) -> bool:
    return not globs or any(
        each == "." or fnmatch.fnmatchcase(path, each) or fnmatch.fnmatchcase(path, f"{each}/*")
        for each in map(posixpath.normpath, globs)
    )


def _pull_numbers(repository: Repository, commit: str) -> set[int]:
    return {
        pull.number for each in upstream_landings(repository, commit) if (pull := repository.pull_of(each))
    }


def _applies(branch: Branch, change: NamedChange) -> bool:
    tree: str | None = branch.tree
    for each in change.changes:
        tree = tree and branch.repository.clean_pick(each, tree)
    return bool(tree)


def _advice(repository: Repository, change: NamedChange, tip: str) -> Iterator[Advice]:
    for each in change.changes:
        status = revert_status(repository, each, tip)
        if status.revert:
            message = f"{'partly ' * status.partly}reverted by {repository.label(status.revert)}"
            yield Advice("follow-up" if status.partly else "reverted", (status.revert,), message)
        elif status.reland:
            yield Advice(
                "follow-up",
                (status.reland,),
                f"reverted, and landed again as {repository.label(status.reland)}",
            )
    pull = as_reference(change.ref) if isinstance(change.ref, PullRef) else None
    later = follow_ups(repository, change.sources, pull)
    for commit in dict.fromkeys(repository.index.merge_of(each, repository.upstream_tip) for each in later):
        if commit not in change.sources:
            yield Advice("follow-up", (commit,), f"followed up by {repository.label(commit)}")


def _append(copy: WorkingCopy, manifest: Path, found: Missing) -> tuple[str, ...]:
    refs = [str(change.ref) for change in found.worth_adding()]
    added = add(manifest, refs, copy.access, copy.clone_path, may_be_listed=True)
    return tuple(each.entry.ref for each in added.entries)
