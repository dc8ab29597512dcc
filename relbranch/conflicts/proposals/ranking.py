"""Offers a few resolutions for each conflicted file, best first. None is applied unasked."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import chain, islice, product
from pathlib import Path

from relbranch.conflicts.pending import PendingPick, Proposal
from relbranch.conflicts.proposals.precedents import Precedents
from relbranch.conflicts.proposals.texts import TextMerge
from relbranch.conflicts.records import OUTSIDE_RESOLVER, Record
from relbranch.conflicts.syntax import syntax_check
from relbranch.conflicts.tools import OutsideResolver
from relbranch.conflicts.versions import versions_in
from relbranch.git.process import encode
from relbranch.git.store.objects import TreeEntry
from relbranch.git.store.trees import leaf_at
from relbranch.history.blame import MOST_CAUSES

MOST_PROPOSALS = 4
_MOST_COMBINATIONS = 16
_SMALL_LINES = 12
_RECENT_SECONDS = 45 * 24 * 3600
_GITS_MARKER = re.compile(rb"^<{7,9} branch\b", re.MULTILINE)

Proposals = Mapping[str, list[Proposal]]


def propose(
    pending: PendingPick, records: Mapping[Path, Record], resolver: OutsideResolver | None = None
) -> Proposals:
    """`records` are those of other releases."""
    precedents, found = Precedents(pending, records), {}
    is_foreign_bump = _is_foreign_bump(pending)
    for path, conflict in sorted(pending.conflicts.items()):
        candidates = chain(
            (each for each in precedents.proposals(path) if not pending.marker_in(path, each.entry)),
            resolver.proposals(pending, path) if resolver else (),
            (_of_lines if conflict.text else _of_whole_file)(pending, path, is_foreign_bump=is_foreign_bump),
        )
        found[path] = list(islice(_usable(pending, path, candidates), MOST_PROPOSALS))
    return found


def combinations(proposals: Proposals) -> Iterator[dict[str, Proposal]]:
    """Gives a few choices of one proposal for each file: the first ones, then those with one or two others."""
    first = {path: each[0] for path, each in proposals.items()}
    ranks = range(1, MOST_PROPOSALS)
    single = [{path: each[rank]} for rank in ranks for path, each in proposals.items() if rank < len(each)]
    pairs = (one | other for one, other in product(single, single) if min(one) < min(other))
    return (first | others for others in islice(chain([{}], single, pairs), _MOST_COMBINATIONS))


def _usable(pending: PendingPick, path: str, candidates: Iterator[Proposal]) -> Iterator[Proposal]:
    """Leaves out what differs from an earlier one in blank lines alone, and what does not parse.

    The user's own resolver is heard in any case, or its fault would go unseen.
    """
    store, text = pending.store, pending.conflicts[path].text
    parses = syntax_check(path, text.base, text.ours, text.theirs) if text else None
    seen: set[object] = set()
    for proposal in candidates:
        entry = proposal.entry
        content = store.blob(entry.oid) if entry and entry.is_file and store.has(entry.oid) else None
        # Where the sides differ in blank lines alone, that is what there is to choose.
        is_loose = text and content is not None and _filled_lines(text.ours) != _filled_lines(text.theirs)
        key = _filled_lines(content or b"") if is_loose else entry
        is_broken = content and (not parses(content) if parses else _GITS_MARKER.search(content))
        if key in seen or (is_broken and proposal.source != OUTSIDE_RESOLVER):
            continue
        seen.add(key)
        yield proposal


def _filled_lines(text: bytes) -> tuple[bytes, ...]:
    return tuple(line for line in text.split(b"\n") if line.strip())


def _is_foreign_bump(pending: PendingPick) -> bool:
    """The pick's title names a version of a series that the branch is not on.

    Its checksums, addresses and dropped patches then belong to that version, in whichever file they are.
    """
    named = set(versions_in(encode(pending.title)))
    return bool(named) and any(
        named & TextMerge(each.text).foreign_versions(may_catch_up=_lacks_little(pending, path))
        for path, each in pending.conflicts.items()
        if each.text
    )


def _of_lines(pending: PendingPick, path: str, *, is_foreign_bump: bool) -> Iterator[Proposal]:
    text, draft = pending.conflicts[path].text, leaf_at(pending.store, pending.draft.tree, path)
    assert text and draft
    parses = syntax_check(path, text.base, text.ours, text.theirs)
    for source, content in TextMerge(text).resolutions(
        prefer_theirs=_lacks_little(pending, path), parses=parses, is_foreign_bump=is_foreign_bump
    ):
        yield Proposal(source, TreeEntry(draft.mode, pending.store.write("blob", content)))


def _lacks_little(pending: PendingPick, path: str) -> bool:
    """The conflict comes of small upstream edits just before the pick, which engineers often take along."""
    causes, commit = pending.causes(path), pending.store.commit
    earliest = commit(pending.change.commit).committer.time - _RECENT_SECONDS
    return (
        0 < len(causes) < MOST_CAUSES
        and all(each.side == "upstream" and commit(each.commit).committer.time >= earliest for each in causes)
        and sum(each.lines for each in causes) <= _SMALL_LINES
    )


def _of_whole_file(pending: PendingPick, path: str, *, is_foreign_bump: bool) -> Iterator[Proposal]:
    conflict = pending.conflicts[path]
    base, ours, theirs = conflict.sides
    if not (base or ours or theirs):
        return
    without = Proposal(
        "the file deleted, as the pick has it" if ours else "the file left out, as the branch lacks it", None
    )
    moved = (
        (f"keeps {conflict.path} under the name {path}, as its own is taken",)
        if conflict.path != path
        else ()
    )
    sides = [
        Proposal(f"the whole file as the {name} has it", entry, moved)
        for name, entry in (("pick", theirs), ("branch", ours))
        if entry
    ]
    if is_foreign_bump and ours:
        yield Proposal("the whole file as the branch has it, as the pick bumps another series", ours, moved)
    if path in pending.draft.driver_paths:
        yield Proposal(
            "both sides' edits, merged as text without its merge driver", pending.untouched(path).entry
        )
    if ours and theirs:
        yield from sides
    elif any(kind.endswith("/delete") for kind in conflict.kinds) or (
        "rename/rename" in conflict.kinds and not ours
    ):
        yield from (without, *sides)
    else:
        yield from (*sides, replace(without, source="the file left out"))
