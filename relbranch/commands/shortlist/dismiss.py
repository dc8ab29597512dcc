"""Adds a change to `dismiss` in `.relbranch.yaml`, and leaves the rest of the file as it was typed."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import yaml

from relbranch.errors import ManifestError, Place, UsageError
from relbranch.files import decode_text, encode_like, locked, read_input, write_atomically
from relbranch.manifest.defaults import FILE_NAME, read_defaults
from relbranch.manifest.nodes import Document
from relbranch.manifest.writer import scalar
from relbranch.names import CommitRef, PullRef
from relbranch.working_copy import WorkingCopy


def dismiss(copy: WorkingCopy, ref: PullRef | CommitRef, reason: str) -> Path:
    """Gives the file. A change that is dismissed already keeps its reason."""
    if not copy.clone:
        raise UsageError(f"there is no clone to keep {FILE_NAME} in", "run this in a clone, or give --repo")
    path, reason = copy.clone.path / FILE_NAME, " ".join(reason.split())
    member = f"{scalar(str(ref))}: {scalar(reason)}"
    # The file's reader takes a word such as `no` for a switch.
    if not reason or Document(path, member).root().pairs()[str(ref)].reason() != reason:
        raise UsageError(f"{reason!r} is no reason to dismiss {ref}", "say why, in a few words")
    with locked(path):
        if str(ref) not in read_defaults(path.parent).dismissed:
            data = read_input(path, "file of defaults") if path.exists() else b""
            text = decode_text(data, path)
            edited = _with_member(text, member)
            if not _only_adds(text, edited, str(ref), reason):
                raise ManifestError(
                    "`dismiss` cannot be edited as it is written", f"add {member} to it", place=Place(path)
                )
            write_atomically(path, encode_like(edited, data))
        copy.defaults = replace(copy.defaults, dismissed=read_defaults(path.parent).dismissed)
    return path


def _with_member(text: str, member: str) -> str:
    newline = "\r\n" if "\r\n" in text else "\n"
    root = yaml.compose(text, yaml.SafeLoader)
    pairs = root.value if isinstance(root, yaml.MappingNode) else []
    key, value = next((pair for pair in pairs if pair[0].value == "dismiss"), (None, None))
    if key is None or value is None:
        unended = newline if text and not text.endswith("\n") else ""
        return f"{text}{unended}dismiss:{newline}  {member}{newline}"
    if isinstance(value, yaml.MappingNode) and value.flow_style:
        place, addition = value.start_mark.index + 1, member + ", " * bool(value.value)
    else:
        place = key.end_mark.index + len(re.split(r"\r?\n", text[key.end_mark.index :], maxsplit=1)[0])
        column = value.start_mark.column if value.value else key.start_mark.column + 2
        addition = f"{newline}{' ' * column}{member}"
    return text[:place] + addition + text[place:]


def _only_adds(text: str, edited: str, ref: str, reason: str) -> bool:
    with suppress(yaml.YAMLError):
        before, after = (yaml.load(each, yaml.BaseLoader) or {} for each in (text, edited))
        listed = before.get("dismiss") or {}
        is_new = isinstance(listed, dict) and ref not in listed
        return is_new and bool(after == before | {"dismiss": {**listed, ref: reason}})
    return False
