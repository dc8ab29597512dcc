"""Adds and moves entries by splicing text, so that comments, layout and encoding stay as they are."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import yaml

from relbranch.errors import ManifestError, Place, RelbranchError
from relbranch.files import decode_text, encode_like, read_input, write_atomically
from relbranch.manifest.model import Manifest
from relbranch.manifest.nodes import Document, Value
from relbranch.manifest.reader import parse_manifest
from relbranch.manifest.writer import NewEntry, as_yaml, group_block, scalar
from relbranch.pick.series import Entry


def edit_manifest(path: Path, edit: Callable[[str], str]) -> None:
    """Changes the file's text. Hold `locked(path)` from the reading that decided what to change."""
    data = read_input(path, "manifest")
    write_atomically(path, encode_like(edit(decode_text(data, path)), data))


def with_entries(text: str, path: Path, entries: Sequence[NewEntry], group: str | None = None) -> str:
    """With `group`, they go at the end of the group of that title, which is made if need be."""
    before, root = parse_manifest(text, path), Document(path, text).root()
    picks = root.pairs().get("picks")
    groups = [item for item in picks.items() if "group" in item.pairs()] if picks else []
    owner = next((item for item in reversed(groups) if item.pairs()["group"].prose() == group), None)
    block = [line for each in entries for line in each.block(before.upstream)]
    flow = ", ".join(each.flow(before.upstream) for each in entries)
    if group and not owner:
        block, flow = group_block(group, block), f"{{group: {scalar(group)}, picks: [{flow}]}}"
    edited = _spliced(text, owner or root, block, flow)
    _require_only_added(before, edited, entries)
    return edited


def with_entries_before(text: str, path: Path, entries: Sequence[NewEntry], position: int) -> str:
    """Puts them above the entry that has that position, in its group."""
    before = parse_manifest(text, path)
    picks, item = _items(Document(path, text).root())[position]
    if picks.flow_style:
        start = item.start_mark.index
        addition = "".join(f"{each.flow(before.upstream)}, " for each in entries)
    else:
        start, column = _start_of_item(text, item)
        lines = (line for each in entries for line in each.block(before.upstream))
        addition = "".join(f"{' ' * column}{line}{_newline(text)}" for line in lines)
    edited = text[:start] + addition + text[start:]
    _require_only_added(before, edited, entries)
    return edited


def with_entry_moved_up(text: str, path: Path, source: int, position: int) -> str:
    """Moves an entry, with its comments, above the entry that has that position."""
    before, items = parse_manifest(text, path), _items(Document(path, text).root())
    (old_picks, moved), (new_picks, target) = items[source], items[position]
    edited = ""
    if not (old_picks.flow_style or new_picks.flow_style):
        (start, old_column), (place, column) = _start_of_item(text, moved), _start_of_item(text, target)
        end = text.find("\n", _content_end(text, moved) + bool(moved.flow_style)) + 1 or len(text)
        lines = (" " * column + line.removeprefix(" " * old_column) for line in text[start:end].splitlines())
        edited = (
            text[:place] + "".join(line + _newline(text) for line in lines) + text[place:start] + text[end:]
        )
    wanted = [replace(each, group=None) for each in _without_places(before)]
    wanted.insert(position, wanted.pop(source))
    if [replace(each, group=None) for each in _entries_in(edited, path)] != wanted:
        raise ManifestError(
            f"{before.entries[source].ref} cannot be moved in a manifest laid out like this one",
            f"the file is unchanged: move it above {before.entries[position].ref} by hand",
            place=before.entries[source].place,
        )
    return edited


def with_entry_key(text: str, path: Path, position: int, key: str, value: str | Sequence[str] | None) -> str:
    """Sets one key of the entry that has that position. None removes it."""
    _, item = _items(Document(path, text).root())[position]
    before, edited = _without_places(parse_manifest(text, path)), _with_key(text, item, key, value)
    after = _entries_in(edited, path)
    others = [entries[:position] + entries[position + 1 :] for entries in (before, after)]
    if len(before) != len(after) or others[0] != others[1]:
        raise ManifestError(
            f"`{key}` cannot be set on {before[position].ref} as it is written",
            "the file is unchanged: edit that entry by hand",
            place=Place(path, item.start_mark.line + 1),
        )
    return edited


def with_top_key(text: str, path: Path, key: str, value: str | bool | Sequence[str] | None) -> str:
    """Sets one top-level key. None removes it."""
    root = Document(path, text).root().node
    assert isinstance(root, yaml.MappingNode)
    return _with_key(text, root, key, value)


def _with_key(text: str, owner: yaml.MappingNode, key: str, value: str | bool | Sequence[str] | None) -> str:
    """A new key goes after the mapping's first, and so never inside a list that ends the mapping."""

    def end_of(node: yaml.Node) -> int:
        is_block = isinstance(node, yaml.CollectionNode) and not node.flow_style
        return _content_end(text, node) if is_block else len(text[: node.end_mark.index].rstrip())  # type: ignore[arg-type]

    def line_end(position: int) -> int:
        return position + len(re.split(r"\r?\n", text[position:], maxsplit=1)[0])

    member = "" if value is None else f"{key}: {as_yaml(value)}"
    position = next((n for n, (name, _) in enumerate(owner.value) if name.value == key), None)
    if position is None:
        name, first = owner.value[0]
        end = end_of(first) if owner.flow_style else line_end(end_of(first))
        lead = ", " if owner.flow_style else _newline(text) + " " * name.start_mark.column
        return text[:end] + lead + member + text[end:] if member else text
    name, old = owner.value[position]
    start, end = name.start_mark.index, end_of(old)
    if not member and not position:
        end = owner.value[1][0].start_mark.index
    elif not member and owner.flow_style:
        start = end_of(owner.value[position - 1][1])
    elif not member:
        start, end = len(text[: text.rindex("\n", 0, start)].removesuffix("\r")), line_end(end)
    return text[:start] + member + text[end:]


def _items(owner: Value) -> list[tuple[yaml.SequenceNode, yaml.MappingNode]]:
    """Gives each entry's node with the list that it stands in, groups flattened."""
    picks, found = owner.pairs().get("picks"), []
    for item in picks.items() if picks else ():
        assert picks and isinstance(picks.node, yaml.SequenceNode) and isinstance(item.node, yaml.MappingNode)
        found += _items(item) if "group" in item.pairs() else [(picks.node, item.node)]
    return found


def _start_of_item(text: str, item: yaml.Node) -> tuple[int, int]:
    """Gives where an item of a block list starts, with the comments just above it, and the column of its dash."""
    dash = text.rindex("-", 0, item.start_mark.index)
    start = text.rfind("\n", 0, dash) + 1
    column = dash - start
    while start and text[(above := text.rfind("\n", 0, start - 1) + 1) : start].startswith(
        " " * column + "#"
    ):
        start = above
    return start, column


def _newline(text: str) -> str:
    return "\r\n" if "\r\n" in text else "\n"


def _spliced(text: str, owner: Value, block: list[str], flow: str) -> str:
    """Adds items to the `picks` of a mapping, in whichever style that is written."""
    assert isinstance(owner.node, yaml.MappingNode)
    newline = _newline(text)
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
    """Gives the end of the last thing inside. A node's own end mark runs past the comments that follow it."""
    limit = node.end_mark.index - bool(node.flow_style)
    ends = (
        token.end_mark.index
        for token in yaml.scan(text, yaml.SafeLoader)
        if token.start_mark.index < token.end_mark.index <= limit
        and not isinstance(token, yaml.FlowEntryToken)
    )
    return len(text[: max(ends)].rstrip())


def _without_places(manifest: Manifest) -> list[Entry]:
    return [replace(each, place=Place(manifest.path)) for each in manifest.entries]


def _entries_in(text: str, path: Path) -> list[Entry]:
    try:
        return _without_places(parse_manifest(text, path))
    except RelbranchError:
        return []


def _require_only_added(before: Manifest, edited: str, entries: Sequence[NewEntry]) -> None:
    after, added = _entries_in(edited, before.path), [each.entry.change for each in entries]
    starts = [
        start
        for start in range(len(after))
        if [each.change for each in after[start : start + len(added)]] == added
    ]
    if added and not any(
        after[:start] + after[start + len(added) :] == _without_places(before) for start in starts
    ):
        raise ManifestError(
            "the entries cannot be added to a manifest laid out like this one",
            "the file is unchanged: add them by hand",
            place=Place(before.path),
        )
