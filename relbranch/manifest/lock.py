"""The lock says what each entry stood for when it was built, and what came of it."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from relbranch.errors import ManifestError, Place
from relbranch.files import decode_text, read_input, require_inside
from relbranch.git.process import encode
from relbranch.hints import manifest_command
from relbranch.history.changes import LANDINGS, Change, Landing, Origin
from relbranch.manifest.companions import from_folder
from relbranch.manifest.model import Manifest
from relbranch.names import PullRef
from relbranch.pick.result import EntryResult, PickResult
from relbranch.pick.series import MERGE_FORMS, Entry, MergeForm
from relbranch.wording import short

SCHEMA = 2
"""Adds `as`. A lock that has no use for that is written as schema 1."""

_ID = r"[0-9a-f]{40}|[0-9a-f]{64}"
_TEXT = r"(?s:.+)"
_SHAPES = {
    "base": _ID,
    "head": _ID,
    "tree": _ID,
    "sources": _ID,
    "since": _ID,
    "commits": _ID,
    "landing": "|".join(LANDINGS),
    "as": "|".join(MERGE_FORMS),
    "committer": r"[^<>\n\0\ud800-\udc7f\udd00-\udfff]* <[^<>\n\0\ud800-\udc7f\udd00-\udfff]*>",
}


@dataclass(frozen=True, kw_only=True)
class LockedEntry:
    ref: str
    asked_head: str | None = None
    status: str
    landing: Landing | None = None
    sources: tuple[str, ...] = ()
    since: str | None = None
    merge_form: MergeForm | None = None
    """Schema 1 has none, and made one commit of each merge."""
    commits: tuple[str, ...] = ()
    tree: str
    committer: str | None = None

    @property
    def origin(self) -> Origin | None:
        if not (self.landing and self.sources):
            return None
        head = self.sources[-1] if self.landing in ("open", "head") else None
        return Origin(self.landing, tuple(Change(source, self.since) for source in self.sources), head)


@dataclass(frozen=True, kw_only=True)
class Lock:
    upstream: str
    asked_base: str
    """The manifest's `base`, or else its `branch`."""
    base: str
    head: str
    tree: str
    entries: tuple[LockedEntry, ...]

    def entries_for(self, entries: tuple[Entry, ...]) -> list[LockedEntry | None]:
        """Each manifest entry's counterpart, wherever it has moved in the list."""
        unclaimed: dict[tuple[str, str | None], list[LockedEntry]] = {}
        for locked in self.entries:
            unclaimed.setdefault((locked.ref, locked.asked_head), []).append(locked)
        return [
            found.pop(0) if (found := unclaimed.get((entry.ref, entry.head))) else None for entry in entries
        ]


def lock_of(manifest: Manifest, picked: PickResult) -> Lock:
    return Lock(
        upstream=upstream_in_lock(manifest),
        asked_base=manifest.base or manifest.branch,
        base=picked.base,
        head=picked.head,
        tree=picked.tree,
        entries=tuple(map(_locked, picked.entries)),
    )


def upstream_in_lock(manifest: Manifest) -> str:
    """A lock is committed, so a digest stands for a path on this machine."""
    name = manifest.upstream
    return f"local:{hashlib.sha256(encode(name.text)).hexdigest()[:16]}" if name.path else name.text


def _locked(result: EntryResult) -> LockedEntry:
    origin = result.origin
    return LockedEntry(
        ref=result.entry.ref,
        asked_head=result.entry.head,
        status=result.status,
        landing=origin.landing if origin else None,
        sources=result.sources,
        since=origin.changes[0].since if origin and origin.changes else None,
        merge_form=result.entry.merge_form if result.merge_form == "merge" else result.merge_form,
        commits=result.commits,
        tree=result.tree,
        committer=result.committer if result.commits else None,
    )


def format_lock(lock: Lock) -> bytes:
    entries = [
        {
            "ref": entry.ref,
            "asked_head": entry.asked_head,
            "status": entry.status,
            "landing": entry.landing,
            "sources": entry.sources,
            "since": entry.since,
            "as": entry.merge_form,
            "commits": entry.commits,
            "tree": entry.tree,
            "committer": entry.committer,
        }
        for entry in lock.entries
    ]
    document = {
        "schema": SCHEMA if any(entry.merge_form for entry in lock.entries) else 1,
        "upstream": lock.upstream,
        "asked_base": lock.asked_base,
        "base": lock.base,
        "head": lock.head,
        "tree": lock.tree,
        "entries": list(map(_without_empty, entries)),
    }
    return (json.dumps(_without_empty(document), indent=2) + "\n").encode()


def _without_empty(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value}


def read_lock(manifest: Manifest) -> Lock | None:
    path = manifest.lock_path
    if not path.exists():
        return None
    require_inside(path, manifest.folder, "lock", Place(path))
    try:
        document = dict(json.loads(decode_text(read_input(path, "lock"), path)))
        schema = document.pop("schema")
        if schema > SCHEMA:
            message = f"the lock has schema {schema}, and this relbranch reads up to {SCHEMA}"
            raise ManifestError(message, "upgrade relbranch", place=Place(path))
        stored = (LockedEntry(**_checked(entry)) for entry in document.pop("entries", ()))
        names = _present_names(manifest)
        entries = tuple(
            replace(each, ref=names.get(each.ref) or from_folder(each.ref, manifest.folder))
            for each in stored
        )
        lock = Lock(**_checked(document), entries=entries)
        return (
            replace(lock, upstream=upstream_in_lock(manifest))
            if lock.upstream == manifest.upstream.text
            else lock
        )
    except (ValueError, TypeError, KeyError, RecursionError) as error:
        is_syntax = isinstance(error, json.JSONDecodeError)
        cause = error if isinstance(error, ValueError) else "a field is missing or unknown"
        raise ManifestError(
            f"the lock is damaged: {cause}",
            f"restore it from version control, or delete it and run `{manifest_command('build', manifest.path)}`",
            place=Place(path, getattr(error, "lineno", None) if is_syntax else None),
        ) from None


def _present_names(manifest: Manifest) -> dict[str, str]:
    """A lock has a bare `#12` for a PR whose forge was not known when it was written."""
    names = {
        f"{'revert ' * entry.is_revert}#{entry.source.number}": entry.ref
        for entry in manifest.entries
        if isinstance(entry.source, PullRef) and entry.source.repo == manifest.upstream
    }
    return names | {entry.ref: entry.ref for entry in manifest.entries}


def _checked(fields: dict[str, Any]) -> dict[str, Any]:
    """The values end up on git's command line, so each must be what its name says."""
    checked = {}
    for key, value in dict(fields).items():
        is_list = key in ("sources", "commits")
        for each in value if is_list else [value]:
            if not isinstance(each, str) or not re.fullmatch(_SHAPES.get(key, _TEXT), each):
                raise ValueError(f"{key} cannot be {each!r}")
        checked["merge_form" if key == "as" else key] = tuple(value) if is_list else value
    return checked


def differences(stored: Lock | None, fresh: Lock) -> Iterator[str]:
    """The first things that make the stored lock stale. Later entries then differ as a matter of course."""
    if stored is None:
        yield "there is no lock"
        return
    if stored == fresh:
        return
    if stored.base != fresh.base:
        yield f"the base was {short(stored.base)} and is now {short(fresh.base)}"
        return
    then, now = ([(entry.ref, entry.asked_head) for entry in lock.entries] for lock in (stored, fresh))
    if then != now:
        yield from (f"{ref} is not in the lock" for ref, head in now if (ref, head) not in then)
        yield from (f"{ref} is no longer listed as it was" for ref, head in then if (ref, head) not in now)
        if set(then) == set(now):
            yield "the entries are in another order"
        return
    for old, new in zip(stored.entries, fresh.entries, strict=True):
        if old.commits == new.commits and old.merge_form != new.merge_form:
            yield f"{new.ref} has another `as`"
        elif old.status != new.status:
            yield f"{new.ref} was {old.status} and is now {new.status}"
        elif old != new:
            yield f"{new.ref} now gives another {'tree' if old.tree != new.tree else 'commit'}"
        if old != new:
            return
    yield "its `upstream`, `base` or result is not the manifest's"
