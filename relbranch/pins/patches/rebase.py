"""Rebases a consumer's patches from the old pin to the new one, and keeps all of their text that can stay."""

from __future__ import annotations

import functools
import posixpath
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from relbranch.git.process import decode, encode
from relbranch.git.store.am import unified_hunks
from relbranch.git.store.diffs import find_renames
from relbranch.git.store.merges import Merger
from relbranch.pins.files import ConsumerFiles
from relbranch.pins.model import Patcher, PatchList, Rejected
from relbranch.pins.patches.lines import Lines
from relbranch.pins.patches.merge import merge_file
from relbranch.pins.patches.patchers import apply_patch, why_patcher_cannot_run
from relbranch.pins.patches.reverse import is_reversible
from relbranch.pins.patches.sources import Sources
from relbranch.pins.patches.unified import Section, intended_sections, is_empty, lines_of

_MAIL = re.compile(rb"From [0-9a-f]{40,64} ")
_KEEP = re.compile(r"(?i)(?:\bnot|n't|\bnever)\b[^.\n]{0,20}\b(?:delete|remove)\b")
_WIDE_CONTEXT = 10


@dataclass(frozen=True)
class Rebased:
    """What becomes of a patch that cannot stay as it is."""

    content: bytes | None
    """The patch for the new pin. None if it is to be removed."""
    refusal: Rejected
    """Why it cannot stay."""
    is_merged: bool
    """The outcome rests on a merge of whole files. It does not where the patch does not apply to the old pin."""
    is_misplaced: bool = False
    """The patcher takes it, and changes other lines than those that it changed at the old pin."""
    conflicts: tuple[Rejected, ...] = ()
    """If there are any, the content is the old one."""
    is_redundant: bool = False
    """The sources have all of it."""


class _Misplaced(Rejected):
    """The patcher takes a patch, and its result is not that of the merge."""


@dataclass(frozen=True)
class _FileChange:
    """What one section of a patch does to the new pin's sources."""

    old_path: str
    path: str
    """Differs from `old_path` if the sources have renamed the file."""
    target: str
    before: bytes | None
    after: bytes | None
    is_as_written: bool
    """The file is the same at both pins."""


def rebase_patches(
    merger: Merger,
    pins: tuple[str, str],
    patch_list: PatchList,
    files: ConsumerFiles,
    landed: Collection[str] = (),
) -> dict[str, Rebased]:
    """Gives the patches that must change or that conflict, from the first of the `pins` to the second."""
    if not patch_list.patcher or why_patcher_cannot_run(patch_list):
        return {}
    old, new = (Sources(merger.store, pin, patch_list.folder, patch_list.from_archive) for pin in pins)
    rebase, results = _Rebase(merger, old, new, patch_list.patcher), {}
    for patch in patch_list.patches:
        if (data := files.read(patch.path) if patch.is_in_consumer else None) is None:
            break
        if patch.path in landed:
            rebase.pass_over(data)
        elif result := rebase.take(data, patch.comment):
            results[patch.path] = result
    return results


class _Rebase:
    """Holds the sources at both pins, each with the patches so far."""

    def __init__(self, merger: Merger, old: Sources, new: Sources, patcher: Patcher) -> None:
        self._merger, self._old, self._new, self._patcher = merger, old, new, patcher

    def take(self, data: bytes, comment: str) -> Rebased | None:
        """Gives None for a patch that can stay as it is."""
        lines, sections = data.splitlines(keepends=True), intended_sections(data, self._patcher.strip)
        if not sections:
            return None
        unpatched, fitting = self._old, self._patch_old(lines, sections)
        changes: dict[int, _FileChange] = {}
        conflicts = []
        for section in fitting:
            try:
                if change := self._change(section, unpatched):
                    changes[section.start] = change
            except Rejected as conflict:
                conflicts.append(conflict)
        # A file has a known result only if all of its sections were merged. The first carries its whole change.
        unsure = {section.name for section in sections if section.start not in changes}
        expected = {
            each.target: each.after for each in reversed(changes.values()) if each.target not in unsure
        }
        if not (refusal := self._patch_new(data, expected, is_strict=True)):
            return None
        result = Rebased(data, refusal, is_merged=bool(conflicts) or len(fitting) == len(sections))
        if conflicts:
            return replace(result, conflicts=tuple(conflicts))
        result = replace(result, is_misplaced=isinstance(refusal, _Misplaced))
        for context in (None, 3, _WIDE_CONTEXT):
            texts = list(self._section_texts(lines, sections, changes, context))
            if not any(texts):
                header = b"".join(lines[: sections[0].start])
                return replace(result, content=self._emptied(header, comment), is_redundant=True)
            rewritten = _with_sections(lines, sections, texts)
            if not (refusal := self._patch_new(rewritten, expected, is_strict=not unsure)):
                return replace(result, content=rewritten)
        return replace(result, conflicts=(refusal,))

    def pass_over(self, data: bytes) -> None:
        """Takes a patch that the new pin has already. The later ones were made on top of it."""
        if sections := intended_sections(data, self._patcher.strip):
            self._patch_old(data.splitlines(keepends=True), sections)

    def _emptied(self, header: bytes, comment: str) -> bytes | None:
        """Keeps the file where its header or its list asks for that, as for one that a script writes."""
        note = header if is_empty(header) else b""
        if self._patcher.program == "git-am" or not _KEEP.search(f"{decode(note)} {comment}"):
            return None
        return note if self._patcher.program == "bazel" else b""

    def _patch_old(self, lines: list[bytes], sections: list[Section]) -> list[Section]:
        """Gives the sections that apply to the old pin. A person may have redone the others for the new one."""
        patcher = replace(self._patcher, reads_markers=True)

        def applies(data: bytes) -> bool:
            with suppress(Rejected):
                after, mistakes = apply_patch(self._old, data, patcher)
                self._old = self._old if mistakes else after
                return not mistakes
            return False

        if applies(b"".join(lines)):
            return sections
        headers = lines[: sections[0].start] if patcher.program == "git-am" else []
        return [
            each
            for each in sections
            if not (each.flaw or each.oversight) and applies(b"".join(headers + lines[each.start : each.end]))
        ]

    def _patch_new(
        self, data: bytes, expected: dict[str, bytes | None], *, is_strict: bool
    ) -> Rejected | None:
        """Applies the patch to the new pin if it gives the expected files, or else says why not."""
        try:
            after, mistakes = apply_patch(self._new, data, self._patcher)
        except Rejected as refusal:
            return refusal
        if mistakes and is_strict:
            return Rejected(mistakes[0])
        for path, content in expected.items():
            if self._read(after, path) != content:
                return _Misplaced(f"{self._patcher} would put its lines at another place", path)
        self._new = after
        return None

    def _change(self, section: Section, unpatched: Sources) -> _FileChange | None:
        """Gives None for what a file's content does not show, such as a link or a mode."""
        names = [name for name in (section.old_name, section.new_name) if name]
        source = next((name for name in names if unpatched.read(name) is not None), section.name or "")
        target = section.name or "" if section.is_rename else source
        base, theirs = self._read(unpatched, source), self._read(self._old, target)
        if (base == theirs and source == target) or "copy from" in section.git_lines:
            return None
        path = source
        if base is not None and self._new.read(source) is None:
            path = target if self._new.read(target) is not None else self._renames.get(source, source)
        ours = self._read(self._new, path)
        merged = merge_file(self._merger, section, base, ours, theirs)
        is_as_written = path == source and unpatched.read(source) == self._new.read(path)
        return _FileChange(source, path, target if section.is_rename else path, ours, merged, is_as_written)

    def _read(self, sources: Sources, path: str) -> bytes | None:
        """Bazel writes LF after every line of a file that it patches, which is no part of the change."""
        content = sources.read(path)
        return Lines(lines_of(content)).joined() if content and self._patcher.program == "bazel" else content

    @functools.cached_property
    def _renames(self) -> dict[str, str]:
        store, folder = self._merger.store, posixpath.join(self._new.folder, "")
        renames = find_renames(store, store.tree_of(self._old.commit), store.tree_of(self._new.commit))
        inside = (pair for pair in renames.items() if all(path.startswith(folder) for path in pair))
        return {old.removeprefix(folder): new.removeprefix(folder) for old, new in inside}

    def _section_texts(
        self,
        lines: list[bytes],
        sections: list[Section],
        changes: dict[int, _FileChange],
        context: int | None,
    ) -> Iterator[bytes]:
        """With no `context`, a section stays as it is unless the sources have changed its file."""
        written: set[str] = set()
        for section in sections:
            text, change = b"".join(lines[section.start : section.end]), changes.get(section.start)
            if not change:
                yield b"" if is_reversible(self._new, text, self._patcher.strip) else text
            elif change.is_as_written and context is None:
                yield text
            else:
                # The first section of a file carries its whole change.
                is_later = change.path in written
                written.add(change.target)
                yield self._rewritten(
                    lines, section, replace(change, before=change.after) if is_later else change, context
                )

    def _rewritten(
        self, lines: list[bytes], section: Section, change: _FileChange, context: int | None
    ) -> bytes:
        store, header = self._merger.store, lines[section.start : section.body]
        if change.before == change.after:
            if change.path == change.target and not self._new.lacks_mode(
                change.path, section.git_lines.get("new mode")
            ):
                return b""
            header = [line for line in header if not line.startswith((b"--- ", b"+++ ", b"index "))]
        elif header[0].startswith(b"--- ") and context:
            # Bazel needs some line between two files.
            header.insert(0, b"diff -u %s\n" % encode(change.path))
        ids = [
            encode(store.write("blob", text or b"")) for text in (self._new.read(change.path), change.after)
        ]
        old_name = re.compile(rb"(?<=[ /])%s(?!\S)" % re.escape(encode(change.old_path)))
        header = [old_name.sub(lambda _: encode(change.path), _with_ids(line, ids)) for line in header]
        hunks = unified_hunks(store, change.before or b"", change.after or b"", context or 3)
        if all(
            line.rstrip().endswith(b"@@") for line in lines[section.body : section.end] if line[:2] == b"@@"
        ):
            hunks = re.sub(rb"(?m)^(@@ [^@\n]*@@).*", rb"\1", hunks)
        if self._patcher.program == "bazel" and header[-1].endswith(b"\r\n"):
            hunks = hunks.replace(b"\n", b"\r\n")
        return b"".join([*header, hunks])


def _with_ids(line: bytes, ids: list[bytes]) -> bytes:
    """Gives an `index` line the new blobs, abbreviated as before. Zeros stand for no file, and stay."""
    if not (index := re.match(rb"index (\w+)\.\.(\w+)", line)):
        return line
    new = (oid[: len(old)] if old.strip(b"0") else old for old, oid in zip(index.groups(), ids, strict=True))
    return b"index " + b"..".join(new) + line[index.end() :]


def _with_sections(lines: list[bytes], sections: Sequence[Section], texts: Sequence[bytes]) -> bytes:
    """Keeps the text around the sections, but for a mail that has none left."""
    replacements = {section.start: (section.end, text) for section, text in zip(sections, texts, strict=True)}
    mails: list[list[bytes]] = [[]]
    had: Counter[int] = Counter()
    kept: Counter[int] = Counter()
    number = 0
    while number < len(lines):
        if _MAIL.match(lines[number]):
            mails.append([])
        end, text = replacements.get(number, (number + 1, lines[number]))
        had[len(mails)] += number in replacements
        kept[len(mails)] += number in replacements and bool(text)
        mails[-1].append(text)
        number = max(end, number + 1)
    return b"".join(b"".join(mail) for count, mail in enumerate(mails, 1) if kept[count] or not had[count])
