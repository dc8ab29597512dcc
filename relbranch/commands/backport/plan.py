"""A backport's plan is the manifest that it keeps for one branch. What a person added to it lasts."""

from __future__ import annotations

from collections.abc import Sequence

from relbranch.files import decode_text, encode_like, read_input, write_atomically
from relbranch.manifest.editor import with_entries, with_entry_key, with_top_key
from relbranch.manifest.model import Manifest
from relbranch.manifest.reader import MAX_MANIFEST_BYTES, parse_manifest
from relbranch.manifest.writer import NewEntry, NewManifest, spelling


def write_plan(new: NewManifest) -> Manifest:
    """Writes the plan, or brings the one of an earlier run in line with what this run was told."""
    path = new.path
    old = read_input(path, "plan", MAX_MANIFEST_BYTES) if path.exists() else b""
    text = _updated(decode_text(old, path), new) if old.strip() else str(new)
    manifest = parse_manifest(text, path)
    if (data := encode_like(text, old)) != old:
        write_atomically(path, data)
    return manifest


def _updated(text: str, new: NewManifest) -> str:
    path = new.path
    old = parse_manifest(text, path)
    settings = (
        ("repo", old.repo == new.repo, spelling(new.repo, path)),
        ("upstream", (old.repo, old.upstream) == (new.repo, new.upstream), spelling(new.upstream, path)),
        ("upstream-branch", old.upstream_branch == new.upstream_branch, new.upstream_branch),
        ("message", old.messages.template == new.message, new.message),
        ("sign-off", old.messages.sign_off == new.sign_off, new.sign_off),
        ("ignore", set(new.ignore) <= set(old.ignore), list(dict.fromkeys([*old.ignore, *new.ignore]))),
    )
    for key, is_the_same, value in settings:
        if value and not is_the_same:
            text = with_top_key(text, path, key, value)
    if old.checks_names and not new.checks_names:
        text = with_top_key(text, path, "check-names", False)
    return _with_named(text, new, new.entries or ())


def _with_named(text: str, new: NewManifest, named: Sequence[NewEntry]) -> str:
    path = new.path
    for each in named:
        wanted, listed = each.entry, parse_manifest(text, path).entries
        position = next((n for n, entry in enumerate(listed) if entry.change == wanted.change), None)
        if position is None:
            text = with_entries(text, path, [each])
            continue
        if wanted.merge_form not in (None, listed[position].merge_form):
            text = with_entry_key(text, path, position, "as", wanted.merge_form)
        allowed = tuple(dict.fromkeys([*listed[position].allow_undefined, *wanted.allow_undefined]))
        if allowed != listed[position].allow_undefined:
            text = with_entry_key(text, path, position, "allow-undefined", allowed)
    return text
