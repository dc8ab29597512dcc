"""`init --from`: hand-made picks read back into entries, records and patches that give the same tree."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from relbranch.conflicts.record_files import format_record, record_path
from relbranch.conflicts.records import Record, record_files
from relbranch.errors import MissingObject, RelbranchError
from relbranch.git.mailbox import apply_diff, format_patch, parse_mails
from relbranch.git.merging import Merge
from relbranch.history.backports import originals
from relbranch.history.branches import Branch
from relbranch.history.changes import Change
from relbranch.history.presence import presence
from relbranch.history.pulls import landed_origin
from relbranch.history.repository import Repository
from relbranch.history.reverts import revert_status
from relbranch.manifest.editing import NewEntry
from relbranch.manifest.model import Manifest
from relbranch.names import CommitRef, PullRef
from relbranch.pick.drafts import draft_pick
from relbranch.pick.series import PatchRef
from relbranch.wording import short
from relbranch.workspace import Workspace


@dataclass
class Adoption:
    manifest: Manifest
    entries: list[NewEntry] = field(default_factory=list)
    files: dict[Path, bytes] = field(default_factory=dict)
    """The records and patches that the entries need."""


def adopt(workspace: Workspace, base: str, commits: list[str]) -> Adoption:
    repository, adoption = workspace.repository, Adoption(workspace.manifest)
    used: set[Change] = set()
    with repository.progress.task("Reading the picks", len(commits)) as advance:
        for position, commit in enumerate(commits):
            branch = Branch(repository, base, tuple(commits[:position]))
            before, after = repository.trees(Change(commit))
            if before == after:
                repository.progress.note(
                    f"{repository.label_and_title(commit)} changes nothing, and is left out"
                )
            elif source := _adopt_from_source(repository, adoption, branch, commit, used):
                used.add(source)
            elif not _adopt_patch(repository, adoption, commit):
                _adopt_pick(repository, adoption, branch, commit, Change(commit))
            advance(1)
    return adoption


def _adopt_from_source(
    repository: Repository, adoption: Adoption, branch: Branch, commit: str, used: set[Change]
) -> Change | None:
    """None if no source can be picked with the objects at hand."""
    before, after = repository.trees(Change(commit))
    # A source has one set of records, so a second pick of it is kept as a patch.
    sources = [source for source in _sources(repository, commit) if source not in used]
    with suppress(MissingObject):
        # A commit always gives its own tree, which says nothing against the source that it names.
        exact = (
            each
            for each in sources
            if each.commit != commit and repository.pick(each, before) == Merge(after)
        )
        if source := next(exact, None) or next(iter(sources), None):
            _adopt_pick(repository, adoption, branch, commit, source)
            return source
    return None


def _sources(repository: Repository, commit: str) -> Iterator[Change]:
    """What the commit was picked from, the original first."""
    for source in repository.references(commit).copies:
        with suppress(RelbranchError):
            repository.project.find_commit(source)
    is_merge = len(repository.store.commit(commit).parents) > 1
    # A backport stays one after its release branch is merged into main.
    if not is_merge and not repository.is_on_main_line(commit):
        yield from originals(repository, commit)
    if is_merge or repository.is_upstream(commit):
        yield Change(commit)


def _adopt_pick(
    repository: Repository, adoption: Adoption, branch: Branch, commit: str, source: Change
) -> None:
    store = repository.store
    before, after = repository.trees(Change(commit))
    entry = NewEntry(_name(repository, source), repository.bare_title(source.commit))
    if presence(branch, source).status == "present":
        entry = replace(entry, force="Picked by hand, although the branch had it.")
    elif (
        repository.main
        and (ended := revert_status(repository, source, repository.main)).revert
        and not ended.partly
    ):
        entry = replace(entry, force="Picked by hand, and since reverted upstream.")
    if files := record_files(store, draft_pick(repository, source, before), after):
        record = Record(source.key, str(entry.change), store.commit(source.commit).subject, files)
        adoption.files[record_path(adoption.manifest.resolutions_path, record)] = format_record(
            record
        ).encode()
    adoption.entries.append(entry)
    known = set(store.commit(source.commit).message.split("\n"))
    body = store.commit(commit).message.split("\n")[1:]
    if added := [line for line in body if line not in known and _is_prose(line)]:
        repository.progress.note(
            f"{entry.change} gets its source's message, without what {short(commit)} added ({added[0].strip()}): "
            "keep that as a `note` if it matters"
        )


def _is_prose(line: str) -> bool:
    """Not something that git itself adds to a pick."""
    return bool(line.strip()) and not re.match(r"\(cherry picked from|#|\w+(-\w+)*-by:", line.strip())


def _name(repository: Repository, source: Change) -> PullRef | CommitRef:
    """Its PR, where that stands for this commit and no other."""
    with suppress(RelbranchError):
        pull = repository.pull_of(source.commit)
        if pull and (origin := landed_origin(repository, pull)) and origin.changes == (source,):
            return pull
    return CommitRef(source.commit)


def _adopt_patch(repository: Repository, adoption: Adoption, commit: str) -> bool:
    """False for a commit that does not survive the trip through a patch file."""
    store, manifest = repository.store, adoption.manifest
    before, after = repository.trees(Change(commit))
    words = "-".join(re.findall(r"[a-z0-9]+", store.commit(commit).subject.lower()))[:50].strip("-")
    name = f"{manifest.path.stem}.patches/{len(adoption.entries) + 1:04}-{words or 'change'}.patch"
    try:
        patch = format_patch(store, commit)
        mails = parse_mails(store, patch, manifest.folder / name)
    except RelbranchError:
        return False
    if len(mails) != 1 or apply_diff(store, before, mails[0].diff) != after:
        return False
    adoption.entries.append(NewEntry(PatchRef(name)))
    adoption.files[manifest.folder / name] = patch
    return True
