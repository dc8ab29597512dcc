"""Finds what else in a text file derives from the pinned commit: its times, its tree, a version made of it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from datetime import datetime, timezone

from relbranch.git.store.graph import commits_between
from relbranch.git.store.store import Store
from relbranch.git.store.trees import changes_between
from relbranch.pins.formats.text.layout import block_of
from relbranch.pins.formats.text.patterns import Word

_GO_VERSION = re.compile(
    r"(?:(?P<module>[\w.~/-]{1,200})[ \t@]{1,20})?(?P<version>v\d+\.\d+\.\d+-(?:[\w.-]{1,80}\.)?"
    r"(?P<time>\d{14})-(?P<id>[0-9a-f]{12}))\b"
)
_GO_SIGN = re.compile(r"\d{14}-[0-9a-f]{12}")
_DESCRIBED = re.compile(r"-\d{1,9}-g([0-9a-f]{7,64})\b")
_COUNTED = re.compile(r"""\b(lastModified|revCount)["']?[ \t]*[:=][ \t]*(\d+)""")
_SIZE = re.compile(r"""(?im)(?:\bsize(?: \([^()\n]*\))?["']?[ \t]*[:= ]|^DIST \S+ )[ \t]*["']?(\d{3,12})\b""")
_COMMIT_DATE = re.compile(r"(?i)(?:commit|git|rev)[_-]?date\W{1,9}[\d-]{8,10}")
_TIME_FORMATS = ("%Y%m%d%H%M%S", "%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%dT%H:%M:%S+00:00")
_DATE_FORMATS = ("%Y-%m-%d", "%Y%m%d")
_MOST_BLOCKS = 20
# Nix hashes what these files of the dependency ask for, which only a download can tell.
_LOCK_FILES = {
    "vendor": ("go.mod", "go.sum", ".go"),
    "cargo": ("Cargo.lock",),
    "npmDeps": ("package-lock.json",),
}
_VENDOR_HASH = re.compile(rf'\b({"|".join(_LOCK_FILES)})(?:Hash|Sha256)[ \t]*=[ \t]*"([^"\n]+)"')

Refusal = tuple[int, str, str]
"""Where a value stands, what it is, and how to renew it."""


def go_versions(text: str, commit: str) -> list[re.Match[str]]:
    """Gives Go's pseudo-versions of the commit."""
    signs = (sign for sign in _GO_SIGN.finditer(text) if commit.startswith(sign[0][-12:]))
    found = (
        _GO_VERSION.search(
            text, max(sign.start() - 320, text.rfind("\n", 0, sign.start()) + 1), sign.end() + 1
        )
        for sign in signs
    )
    return list(filter(None, found))


def go_hint(module: str, commit: str) -> str:
    return f"Go must renew it, with its sums: in the consumer, run `go get {module}@{commit} && go mod tidy`"


def go_time(store: Store, commit: str) -> str:
    return _time_of(store, commit).strftime(_TIME_FORMATS[0])


def vendor_hashes(text: str) -> list[Word]:
    return [Word(match.start(2), match[2]) for match in _VENDOR_HASH.finditer(text)]


def sizes_beside(text: str, digests: Sequence[Word]) -> list[Word]:
    """Gives the size that some recipes state beside an archive's digest."""
    blocks = {block_of(text, digest) for digest in digests[:_MOST_BLOCKS]}
    found = {
        Word(block.start + match.start(1), match[1])
        for block in blocks
        for match in _SIZE.finditer(block.value)
    }
    return sorted(found) if len(found) == 1 else []


def refusals(store: Store, text: str, ids: Sequence[Word], old: str, new: str) -> Iterator[Refusal]:
    """Gives the values that cannot be renewed here."""
    for version in go_versions(text, old):
        yield version.start("version"), "a pseudo-version of Go", go_hint(version["module"] or "MODULE", new)
    for described in _DESCRIBED.finditer(text):
        if old.startswith(described[1]):
            yield (
                described.start(),
                "a version from `git describe`",
                f"write that of {new} by hand, with the commit",
            )
    if not store.has(new):
        counted = (
            block.start + match.start()
            for block in _blocks(text, ids)
            for match in _COUNTED.finditer(block.value)
        )
        for start in (*counted, *(word.start for word, _ in renewed_values(store, text, ids, old, old))):
            yield start, "a value that only the new commit can tell", f"fetch {new}, or drop --offline"


def stale_vendor_hashes(store: Store, text: str, old: str, new: str) -> Iterator[Refusal]:
    has_both = store.has(old) and store.has(new)
    for vendored in _VENDOR_HASH.finditer(text):
        changed = changes_between(store, store.tree_of(old), store.tree_of(new)) if has_both else None
        if changed is None or any(path.endswith(_LOCK_FILES[vendored[1]]) for path in changed):
            hint = "move this pin with nix-update; if that hash is not the pin's, give the file `ignore-digests: true`"
            yield vendored.start(), "a hash of the commit's own dependencies", hint


def renewed_values(
    store: Store, text: str, ids: Sequence[Word], old: str, new: str
) -> Iterator[tuple[Word, str]]:
    """Gives each value with its successor. Most are told by being the old commit's."""
    if not store.has(new):
        return
    blocks = _blocks(text, ids)
    for block in blocks:
        for counted in _COUNTED.finditer(block.value):
            is_time = counted[1] == "lastModified"
            value = store.commit(new).committer.time if is_time else len(commits_between(store, [], new))
            yield Word(block.start + counted.start(2), counted[2]), str(value)
    if not store.has(old):
        return
    times = [_time_of(store, commit) for commit in (old, new)]
    yield from _replaced([Word(0, text)], store.tree_of(old), store.tree_of(new))
    yield from _replaced(blocks, *(str(int(time.timestamp())) for time in times))
    for form in _TIME_FORMATS:
        yield from _replaced(blocks, *(time.strftime(form) for time in times))
    # A bare date could be anything's, so it must be a part of a version, or be named as the commit's.
    pattern = rf"unstable-[\d-]{{10}}|[\w.+~^-]{{0,40}}{old[:7]}[\w.+~^-]{{0,80}}"
    versions = (
        [Word(match.start(), match[0]) for match in re.finditer(pattern, text)] if old[:7] in text else []
    )
    versions += (
        Word(block.start + match.start(), match[0])
        for block in blocks
        for match in _COMMIT_DATE.finditer(block.value)
    )
    for form in _DATE_FORMATS:
        yield from _replaced(versions, *(time.strftime(form) for time in times))


def _blocks(text: str, ids: Sequence[Word]) -> list[Word]:
    return list({block_of(text, word) for word in ids[:_MOST_BLOCKS]})


def _time_of(store: Store, commit: str) -> datetime:
    return datetime.fromtimestamp(store.commit(commit).committer.time, timezone.utc)


def _replaced(parts: Sequence[Word], *values: str) -> Iterator[tuple[Word, str]]:
    old, new = values
    for part in parts:
        for match in re.finditer(rf"(?<!\d){re.escape(old)}(?!\d)", part.value):
            yield Word(part.start + match.start(), old), new
