"""Searches the whole consumer for what a bump has left behind."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Collection, Iterator, Sequence

from relbranch.errors import Place
from relbranch.git.process import encode
from relbranch.git.store.diffs import is_binary
from relbranch.pins.archives.urls import integrity_of
from relbranch.pins.files import ConsumerFiles, Edits
from relbranch.pins.model import Copy, Move
from relbranch.pins.result import Leftover
from relbranch.wording import counted, listed

_LOCK = "MODULE.bazel.lock"
_RENEW = "renew it with `bazel mod deps --lockfile_mode=update`"
_MOST_NAMED_FILES = 20
_SHORTEST_ID = 7


def find_leftovers(
    files: ConsumerFiles, copies: Sequence[Copy], move: Move, edits: Edits
) -> tuple[list[Leftover], list[str]]:
    """Gives each line that still has the old commit, the old digest or a deleted patch, and the warnings."""
    commits = {copy.revision.lower() for copy in copies if re.fullmatch("[0-9a-fA-F]{7,}", copy.revision)}
    digests = {copy.sha256 or "" for copy in copies} - {digest.sha256 for digest in move.digests.values()}
    search = _LeftoverSearch(
        [encode(commit) for commit in commits if not move.commit.startswith(commit)],
        [digest for digest in digests if re.fullmatch("[0-9a-f]{64}", digest)],
        [path for path, content in edits.items() if content is None],
    )
    found: dict[str, list[Leftover]] = {}
    unread = []
    for path, original in files.scan() if edits else ():
        data = edits.get(path, original)
        if original is None:
            unread.append(path)
        elif (
            isinstance(data, bytes) and not is_binary(data) and (lines := list(search.of(files, path, data)))
        ):
            found[path] = lines
    named = [path for path in found if posixpath.basename(path) != _LOCK]
    warnings = [_warning(found[path]) for path in named[:_MOST_NAMED_FILES]]
    if rest := named[_MOST_NAMED_FILES:]:
        warnings.append(f"the old pin is also left in {counted(len(rest), 'more file')}, which --json lists")
    warnings += stale_locks(files, edits, found)
    if unread:
        warnings.append(f"{listed(unread, 3)} could not be searched for the old pin")
    return [each for lines in found.values() for each in lines], warnings


def stale_locks(files: ConsumerFiles, edits: Edits, with_old_pin: Collection[str] = ()) -> Iterator[str]:
    for lock in sorted(path for path in files.paths if posixpath.basename(path) == _LOCK):
        if lock in with_old_pin or lock.removesuffix(".lock") in edits:
            state = "still has the old pin" if lock in with_old_pin else "may be stale now"
            yield f"{files.shown(lock)} {state}: {_RENEW}"


class _LeftoverSearch:
    def __init__(self, commits: list[bytes], digests: list[str], patches: list[str]) -> None:
        self._commits = commits
        self._digests = [encode(word.lower()) for each in digests for word in (each, integrity_of(each)[7:])]
        self._patches = [encode(path.lower()) for path in patches]
        names = (posixpath.basename(path) for path in self._patches)
        self._signs = [*(commit[:_SHORTEST_ID] for commit in commits), *self._digests, *names]

    def of(self, files: ConsumerFiles, path: str, data: bytes) -> Iterator[Leftover]:
        data, folder = data.lower(), encode(posixpath.dirname(path).lower())
        if not any(sign in data for sign in self._signs):
            return
        # A label has a colon before the name, and a file beside the patch needs no folder.
        patches = [each.removeprefix(folder + b"/") for each in self._patches]
        for number, line in enumerate(data.split(b"\n"), 1):
            if any(sign in line for sign in self._signs):
                place, words = (
                    Place(files.shown(path), number),
                    re.findall(rb"[0-9a-f]{%d,}" % _SHORTEST_ID, line),
                )
                if any(
                    commit.startswith(word) or commit in word for word in words for commit in self._commits
                ):
                    yield Leftover(place, "commit")
                if any(digest in line for digest in self._digests):
                    yield Leftover(place, "digest")
                if any(patch in line.replace(b":", b"/") for patch in patches):
                    yield Leftover(place, "patch")


def _warning(leftovers: list[Leftover]) -> str:
    names = {"commit": "the old commit", "digest": "the old digest", "patch": "a patch that was deleted"}
    kinds = dict.fromkeys(each.what for each in leftovers)
    _, *others = dict.fromkeys(str(each.place.line) for each in leftovers)
    also = f" (see also {'lines' if others[1:] else 'line'} {listed(others)})" if others else ""
    return f"{leftovers[0].place} still names {listed(names[kind] for kind in kinds)}{also}"
