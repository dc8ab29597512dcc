"""`init --from`: hand-made picks read back into entries, records and patches that give the same tree."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from relbranch.assemble.drafts import draft_pick
from relbranch.assemble.record_files import format_record, record_path
from relbranch.assemble.records import Record, record_files
from relbranch.errors import MissingObject, RelbranchError
from relbranch.history.carriers import originals
from relbranch.history.changes import Change
from relbranch.history.history import History
from relbranch.history.presence import presence
from relbranch.history.pulls import landed_origin
from relbranch.history.reverts import fate
from relbranch.manifest.editing import NewEntry
from relbranch.manifest.model import PatchRef
from relbranch.manifest.names import CommitRef, PullRef
from relbranch.repo.mailbox import apply_diff, format_patch, parse_mails
from relbranch.repo.merging import Merge
from relbranch.wording import short


@dataclass
class Adoption:
    entries: list[NewEntry] = field(default_factory=list)
    files: dict[Path, bytes] = field(default_factory=dict)
    """The records and patches that the entries need."""


def adopt(history: History, base: str, commits: list[str]) -> Adoption:
    adoption = Adoption()
    used: set[Change] = set()
    with history.workspace.progress.task("Reading the picks", len(commits)) as advance:
        for commit in commits:
            before, after = history.trees(Change(commit))
            if before == after:
                history.workspace.progress.note(f"{history.title(commit)} changes nothing, and is left out")
            elif source := _adopt_from_source(history, adoption, base, commit, used):
                used.add(source)
            elif not _adopt_patch(history, adoption, commit):
                _adopt_pick(history, adoption, base, commit, Change(commit))
            advance(1)
    return adoption


def _adopt_from_source(
    history: History, adoption: Adoption, base: str, commit: str, used: set[Change]
) -> Change | None:
    """None if no source can be picked with the objects at hand."""
    before, after = history.trees(Change(commit))
    # A source has one set of records, so a second pick of it is kept as a patch.
    sources = [source for source in _sources(history, commit) if source not in used]
    with suppress(MissingObject):
        exact = (source for source in sources if history.pick(source, before) == Merge(after))
        if source := next(exact, None) or next(iter(sources), None):
            _adopt_pick(history, adoption, base, commit, source)
            return source
    return None


def _sources(history: History, commit: str) -> Iterator[Change]:
    """What the commit was picked from, the original first."""
    claims = history.claims(commit)
    if history.is_upstream(commit) or len(history.store.commit(commit).parents) > 1:
        yield Change(commit)
        return
    for source in claims.copies:
        with suppress(RelbranchError):
            history.workspace.project.find_commit(source)
    yield from originals(history, Change(commit))
    # An import picked without -x still has its id.
    if history.upstream and len(claims.change_ids) == 1:
        twins = history.index.find(claims.change_ids, history.upstream)
        yield from (Change(twin) for twin in twins if history.subject(twin) in history.subject(commit))


def _adopt_pick(history: History, adoption: Adoption, base: str, commit: str, source: Change) -> None:
    store = history.store
    before, after = history.trees(Change(commit))
    entry = NewEntry(_name(history, source), history.subject(source.commit))
    if presence(history, source, base, store.commit(commit).parent).status == "present":
        entry = replace(entry, force="Picked by hand, although the branch had it.")
    elif history.upstream and (ended := fate(history, source, history.upstream)).revert and not ended.partly:
        entry = replace(entry, force="Picked by hand, and since reverted upstream.")
    if files := record_files(store, draft_pick(history, source, before, {}), after):
        record = Record(source.key, str(entry.change), store.commit(source.commit).subject, files)
        adoption.files[record_path(history.workspace.manifest, record)] = format_record(record).encode()
    adoption.entries.append(entry)
    known = set(store.commit(source.commit).message.split("\n"))
    body = store.commit(commit).message.split("\n")[1:]
    if added := [line for line in body if line not in known and _is_prose(line)]:
        history.workspace.progress.note(
            f"{entry.change} gets its source's message, without what {short(commit)} added ({added[0].strip()}): "
            "keep that as a `note` if it matters"
        )


def _is_prose(line: str) -> bool:
    """Not something that git itself adds to a pick."""
    return bool(line.strip()) and not re.match(r"\(cherry picked from|#|\w+(-\w+)*-by:", line.strip())


def _name(history: History, source: Change) -> PullRef | CommitRef:
    """Its PR, where that stands for this commit and no other."""
    with suppress(RelbranchError):
        pull = history.pull_of(source.commit)
        if pull and (origin := landed_origin(history, pull)) and origin.changes == (source,):
            return pull
    return CommitRef(source.commit)


def _adopt_patch(history: History, adoption: Adoption, commit: str) -> bool:
    """False for a commit that does not survive the trip through a patch file."""
    store, manifest = history.store, history.workspace.manifest
    before, after = history.trees(Change(commit))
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
