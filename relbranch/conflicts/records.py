"""A record holds one resolution, as a text file beside the manifest. docs/reference/records.md has the format."""

from __future__ import annotations

import base64
import hashlib
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from relbranch.errors import ManifestError, Place
from relbranch.files import decode_text, read_input, require_inside, write_atomically
from relbranch.git.process import decode, encode
from relbranch.git.store.diffs import is_binary, split_lines
from relbranch.git.store.merges import Sides
from relbranch.git.store.objects import TreeEntry
from relbranch.pick.regions import marked_regions

SCHEMA = 1
SUFFIX = ".resolution"
OUTSIDE_RESOLVER = "the outside resolver"
"""All that is said of it. A proposal's source is published, and any word of a command line may be a key."""

# A line that an editor or a checkout could alter is written as a JSON string instead.
_PLAIN_LINE = re.compile(
    r"(?:[^\x00-\x08\x0a-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ufeff\ud800-\udfff]*(?<!\s))\n"
)
_TREE_ENTRY = re.compile(r"(100644|100755|100664|120000|160000)(?::([0-9a-f]{40}|[0-9a-f]{64}))?")

RecordHunk = tuple[tuple[str, bytes], ...]
"""Lines, each marked ` `, `-` or `+`. Those not marked `+` must stand in the file exactly once."""


@dataclass(frozen=True)
class Replacement:
    """A whole file's new state. It holds only if the draft has the very tree entry that it had then."""

    old: TreeEntry | None
    mode: str | None
    """None deletes it."""
    oid: str | None = None
    """An object that the pick's own sides supply, or a submodule's commit."""
    content: bytes = b""


@dataclass(frozen=True)
class FileRecord:
    path: str
    kinds: tuple[str, ...] | None = None
    """None for a file that did not conflict."""
    sides: Sides | None = None
    """For a conflict of whole files. One of lines is identified by its regions, which the hunks hold."""
    hunks: tuple[RecordHunk, ...] = ()
    mode: str | None = None
    replacement: Replacement | None = None
    proposal: str | None = None
    """Where the resolution came from, if it was an accepted proposal."""
    warnings: tuple[str, ...] = ()
    """What that proposal loses, of the branch or of the change."""

    @property
    def regions(self) -> bytes:
        return marked_regions(b"".join(line for hunk in self.hunks for sign, line in hunk if sign != "+"))


@dataclass(frozen=True)
class Record:
    source: str
    entry: str
    subject: str
    files: tuple[FileRecord, ...]

    @property
    def is_adaptation(self) -> bool:
        """It edits a pick that was clean."""
        return all(file.kinds is None for file in self.files)

    @property
    def proposal(self) -> str | None:
        """Tells where the files that were accepted proposals came from."""
        sources = {file.path: file.proposal for file in self.files if file.proposal}
        if len(sources) == len(self.files) and len(set(sources.values())) == 1:
            return self.files[0].proposal
        return "; ".join(f"{path}: {source}" for path, source in sources.items()) or None

    @property
    def warnings(self) -> tuple[str, ...]:
        return tuple(f"in {file.path}, the proposal {each}" for file in self.files for each in file.warnings)


def load_records(folder: Path) -> dict[Path, Record]:
    records = {}
    for path in sorted(folder.glob(f"*{SUFFIX}")):
        require_inside(path, folder.parent, "record", Place(path))
        records[path] = parse_record(decode_text(read_input(path, "record"), path), path)
    return records


def record_path(folder: Path, record: Record) -> Path:
    """Gives each conflict of a source its own file, so that a new resolution never replaces that of another."""
    conflict = [
        (file.path, file.sides and list(map(_entry_text, file.sides)), file.regions.hex())
        for file in record.files
        if file.kinds is not None
    ]
    digest = hashlib.sha256(json.dumps(conflict).encode()).hexdigest()[:8]
    number = re.search(r"#([0-9]+)$", record.entry)
    return folder / f"{f'pr{number[1]}-' if number else ''}{record.source[:10]}-{digest}{SUFFIX}"


def save_record(folder: Path, record: Record) -> Path:
    path = record_path(folder, record)
    require_inside(path, folder.parent, "record", Place(path))
    write_atomically(path, format_record(record).encode())
    return path


def format_record(record: Record) -> str:
    lines = [f"relbranch-resolution: {SCHEMA}", f"source: {record.source}"]
    lines += [f"entry: {json.dumps(record.entry)}", f"subject: {json.dumps(record.subject)}"]
    for file in record.files:
        lines += ["", *_file_lines(file)]
    return "\n".join([*lines, "", f"checksum: {_checksum(lines)}", ""])


def _checksum(lines: Iterable[str]) -> str:
    return hashlib.sha256("\n".join(filter(None, lines)).encode()).hexdigest()[:16]


def _entry_text(entry: TreeEntry | None) -> str:
    return f"{entry.mode}:{entry.oid}" if entry else "absent"


def _file_lines(file: FileRecord) -> Iterator[str]:
    yield f"file: {json.dumps(file.path)}"
    if file.kinds is not None:
        yield f"conflict: {json.dumps(file.kinds)}"
    if file.sides is not None:
        yield f"sides: {' '.join(map(_entry_text, file.sides))}"
    if file.mode:
        yield f"mode: {file.mode}"
    if file.proposal:
        yield f"proposal: {json.dumps(file.proposal)}"
    if file.warnings:
        yield f"warnings: {json.dumps(file.warnings)}"
    hunks = file.hunks
    if whole := file.replacement:
        yield f"was: {_entry_text(whole.old)}"
        yield f"becomes: {':'.join(filter(None, [whole.mode, whole.oid])) or 'absent'}"
        if is_binary(whole.content):
            yield from (f"base64: {row}" for row in base64.encodebytes(whole.content).decode().split())
        elif whole.content:
            hunks = (tuple(("+", line) for line in split_lines(whole.content)),)
    for hunk in hunks:
        yield "@@"
        for sign, line in hunk:
            text, column = decode(line), sign.replace(" ", "=")
            yield (
                f"{column} {text[:-1]}".rstrip() if _PLAIN_LINE.fullmatch(text) else column + json.dumps(text)
            )


def parse_record(text: str, path: Path) -> Record:
    lines = [line.rstrip(" \t\r") for line in text.rstrip().split("\n")]
    version = re.fullmatch(r"relbranch-resolution: ([0-9]{1,9})", lines[0])
    if version and int(version[1]) > SCHEMA:
        message = f"the record has format {version[1]}, and this relbranch reads up to {SCHEMA}"
        raise ManifestError(message, "upgrade relbranch", place=Place(path, 1))
    try:
        if not version:
            raise ValueError("its first line is not that of a record")
        if lines[-1] != f"checksum: {_checksum(lines[:-1])}":
            raise ValueError("its checksum does not match, so it was cut short or edited")
        return _parse(lines[1:-1])
    except (ValueError, LookupError, RecursionError) as error:
        raise ManifestError(
            f"the record is damaged: {error}",
            "restore it from version control, or delete it and run `relbranch resolve` again",
            place=Place(path),
        ) from None


def _parse(lines: list[str]) -> Record:
    sections: list[tuple[dict[str, list[str]], list[list[tuple[str, bytes]]]]] = [({}, [])]
    for line in filter(None, lines):
        if line.startswith("file: "):
            sections.append(({}, []))
        fields, hunks = sections[-1]
        if line == "@@":
            hunks.append([])
        elif line[0] in "=-+":
            text = _string(line[1:]) if line[1:2] == '"' else line[2:] + "\n"
            hunks[-1].append((line[0].replace("=", " "), encode(text)))
        else:
            key, _, value = line.partition(": ")
            fields.setdefault(key, []).append(value)
    (header, _), *rest = (
        ({key: "".join(values) for key, values in fields.items()}, hunks) for fields, hunks in sections
    )
    files = tuple(_file(fields, tuple(map(tuple, hunks))) for fields, hunks in rest)
    return Record(header["source"], _string(header["entry"]), _string(header["subject"]), files)


def _string(text: str) -> str:
    if not isinstance(value := json.loads(text), str):
        raise ValueError(f"{text} is not a string")
    return value


def publishable_source(source: str) -> str:
    """A stored source may go on with a word of the resolver's command line."""
    return OUTSIDE_RESOLVER if source.startswith(OUTSIDE_RESOLVER) else source


def _strings(text: str) -> tuple[str, ...]:
    if not isinstance(values := json.loads(text), list) or not all(isinstance(each, str) for each in values):
        raise ValueError(f"{text} is not a list of strings")
    return tuple(values)


def _mode_and_id(text: str) -> tuple[str | None, str | None]:
    if text == "absent":
        return None, None
    if not (match := _TREE_ENTRY.fullmatch(text)):
        raise ValueError(f"{text!r} is not a mode or an object")
    return match[1], match[2]


def _tree_entry(text: str) -> TreeEntry | None:
    mode, oid = _mode_and_id(text)
    return TreeEntry(mode, oid) if mode and oid else None


def _file(fields: dict[str, str], hunks: tuple[RecordHunk, ...]) -> FileRecord:
    path = _string(fields["file"])
    if b"\0" in encode(path) or {"", ".", "..", ".git"} & set(path.lower().split("/")):
        raise ValueError(f"{path!r} is not a path within a repository")
    kinds = _strings(fields["conflict"]) if "conflict" in fields else None
    sides = None
    if "sides" in fields:
        base, ours, theirs = map(_tree_entry, fields["sides"].split())
        sides = Sides(base, ours, theirs)
    file = FileRecord(
        path,
        kinds,
        sides,
        proposal=publishable_source(_string(fields["proposal"])) if "proposal" in fields else None,
        warnings=_strings(fields.get("warnings", "[]")),
    )
    if "becomes" not in fields:
        return replace(file, hunks=hunks, mode=_mode_and_id(fields.get("mode", "absent"))[0])
    content = base64.b64decode(fields.get("base64", "")) + b"".join(
        line for hunk in hunks for _, line in hunk
    )
    whole = Replacement(_tree_entry(fields["was"]), *_mode_and_id(fields["becomes"]), content)
    return replace(file, replacement=whole)
