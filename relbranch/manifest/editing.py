"""Appending entries by splicing text, so that comments, layout and encoding stay as they are."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import yaml

from relbranch.errors import ManifestError, Place, RelbranchError
from relbranch.files import decode_text, read_input, text_encoding, write_atomically
from relbranch.manifest.model import Manifest
from relbranch.manifest.nodes import Document, Value
from relbranch.manifest.reading import parse_manifest
from relbranch.names import CommitRef, PullRef
from relbranch.pick.series import PatchRef


@dataclass(frozen=True)
class NewEntry:
    change: PullRef | CommitRef | PatchRef
    comment: str = ""
    force: str | None = None


def scalar(text: str) -> str:
    """The text as a YAML value that any reader takes for a string."""
    is_plain = re.fullmatch(r"[\w./][\w./-]*", text, re.ASCII) and isinstance(yaml.safe_load(text), str)
    return text if is_plain else json.dumps(text, ensure_ascii=not text.isprintable())


def append_entries(path: Path, entries: Sequence[NewEntry], group: str | None = None) -> None:
    data = read_input(path, "manifest")
    mark, encoding = text_encoding(data)
    write_atomically(
        path, mark + with_entries(decode_text(data, path), path, entries, group).encode(encoding)
    )


def with_entries(text: str, path: Path, entries: Sequence[NewEntry], group: str | None = None) -> str:
    """With `group`, they go at the end of the group of that title, which is made if need be."""
    before, root = parse_manifest(text, path), Document(path, text).root()
    picks = root.pairs().get("picks")
    groups = [item for item in picks.items() if "group" in item.pairs()] if picks else []
    owner = next((item for item in reversed(groups) if item.pairs()["group"].prose() == group), None)
    block, flow = _block(before, entries), _flow(before, entries)
    if group and not owner:
        block = [f"- group: {scalar(group)}", "  picks:", *(f"    {line}" for line in block)]
        flow = f"{{group: {scalar(group)}, picks: [{flow}]}}"
    edited = _spliced(text, owner or root, block, flow)
    _require_only_added(before, edited, entries)
    return edited


def _members(manifest: Manifest, entry: NewEntry) -> list[str]:
    change = entry.change
    if isinstance(change, PullRef):
        first = f"pr: {change.number if change.repo == manifest.upstream else scalar(str(change))}"
    else:
        first = f"{'commit' if isinstance(change, CommitRef) else 'patch'}: {scalar(str(change))}"
    return [first, *([f"force: {scalar(entry.force)}"] if entry.force else [])]


def _block(manifest: Manifest, entries: Sequence[NewEntry]) -> list[str]:
    lines = []
    for entry in entries:
        first, *others = _members(manifest, entry)
        comment = "".join(filter(str.isprintable, entry.comment))
        lines += [
            f"- {first}  # {comment}" if comment else f"- {first}",
            *(f"  {member}" for member in others),
        ]
    return lines


def _flow(manifest: Manifest, entries: Sequence[NewEntry]) -> str:
    return ", ".join("{" + ", ".join(_members(manifest, entry)) + "}" for entry in entries)


def _spliced(text: str, owner: Value, block: list[str], flow: str) -> str:
    """Adds items to the `picks` of a mapping, in whichever style that is written."""
    assert isinstance(owner.node, yaml.MappingNode)
    newline = "\r\n" if "\r\n" in text else "\n"
    key, picks = next(((key, value) for key, value in owner.node.value if key.value == "picks"), (None, None))
    column = (key or owner.node.value[0][0]).start_mark.column

    def insert(position: int, addition: str) -> str:
        return text[:position] + addition + text[position:]

    def lines_after(position: int, lines: list[str], indent: int) -> tuple[int, str]:
        line_end = re.compile(r"\r?\n|\Z").search(text, position)
        assert line_end
        return line_end.start(), "".join(f"{newline}{' ' * indent}{line}" for line in lines)

    if picks is None:
        end = _content_end(text, owner.node)
        if owner.node.flow_style:
            return insert(end, f", picks: [{flow}]")
        return insert(*lines_after(end, ["picks:", *(f"  {line}" for line in block)], column))
    if isinstance(picks, yaml.SequenceNode) and picks.value:
        end = _content_end(text, picks)
        if picks.flow_style:
            return insert(end, f", {flow}")
        dash = text.rindex("-", 0, picks.value[0].start_mark.index)
        return insert(*lines_after(end, block, dash - max(text.rfind("\n", 0, dash) + 1, 0)))
    start, end = picks.start_mark.index, picks.end_mark.index
    if owner.node.flow_style:
        return f"{text[:start]} [{flow}]{text[end:]}"
    # What stands here is `[]`, `null` or nothing.
    line_end, addition = lines_after(end, block, column + 2)
    return text[:start].rstrip(" ") + text[end:line_end] + addition + text[line_end:]


def _content_end(text: str, node: yaml.CollectionNode) -> int:
    """The end of the last thing inside. A node's own end mark runs past the comments that follow it."""
    limit = node.end_mark.index - bool(node.flow_style)
    ends = (
        token.end_mark.index
        for token in yaml.scan(text, yaml.SafeLoader)
        if token.start_mark.index < token.end_mark.index <= limit
        and not isinstance(token, yaml.FlowEntryToken)
    )
    return len(text[: max(ends)].rstrip())


def _require_only_added(before: Manifest, edited: str, entries: Sequence[NewEntry]) -> None:
    def essence(manifest: Manifest) -> list[tuple[object, ...]]:
        return [
            (each.change, each.group, each.head, each.skip, each.force, each.note)
            for each in manifest.entries
        ]

    try:
        after = essence(parse_manifest(edited, before.path))
    except RelbranchError:
        after = []
    added = [entry.change for entry in entries]
    starts = [
        start for start in range(len(after)) if [row[0] for row in after[start : start + len(added)]] == added
    ]
    if added and not any(after[:start] + after[start + len(added) :] == essence(before) for start in starts):
        raise ManifestError(
            "the entries cannot be added to a manifest laid out like this one",
            "the file is unchanged: add them by hand",
            place=Place(before.path),
        )
