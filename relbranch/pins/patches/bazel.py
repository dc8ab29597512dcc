"""Applies a patch as Bazel does: by whole lines, at any offset, from a file's last hunk to its first."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator

from relbranch.git.process import decode
from relbranch.pins.model import Patcher, Rejected
from relbranch.pins.patches.lines import Lines
from relbranch.pins.patches.sources import Sources
from relbranch.pins.patches.unified import Section, UnifiedHunk, is_empty, lines_of, read_sections

_REPLACEMENT = "\ufffd".encode()
_MISNAMED = "Bazel misreads a file name that is quoted or not ASCII"


def apply_as_bazel(sources: Sources, patch: bytes, patcher: Patcher) -> list[str]:
    """Changes the sources as Bazel would, or raises Rejected. Gives what Bazel gets wrong in doing so."""
    sections = read_sections(patch, patcher.strip, reads_markers=patcher.reads_markers)
    mistakes = [] if sections or is_empty(patch) else ["Bazel finds no diff in it, and changes nothing"]
    for section in sections:
        if section.flaw:
            raise section.flaw
        found = list(_misreadings(section))
        if section.takes_effect:
            found += _apply_section(sources, section, patcher.fuzz)
        mistakes += [f"{section.name}: {mistake}" for mistake in found]
    return mistakes


def _misreadings(section: Section) -> Iterator[str]:
    git_lines = section.git_lines
    modes = {
        git_lines.get("new mode"),
        git_lines.get("new file mode"),
        git_lines.get("index", "")[-7:].strip(),
    }
    if section.oversight:
        yield section.oversight
    elif "copy from" in git_lines:
        yield f"Bazel makes no copy{', and edits the original instead' if section.hunks else ''}"
    elif "deleted file mode" in git_lines and not section.hunks:
        yield "Bazel does not delete an empty file"
    elif modes & {"120000", "160000"} and "deleted file mode" not in git_lines:
        yield "Bazel writes a plain file in place of a link or a submodule"
    elif section.takes_effect and _is_misnamed(section):
        yield _MISNAMED


def _is_misnamed(section: Section) -> bool:
    return any(
        name.endswith('"') or not name.isascii() for name in (section.old_name, section.new_name) if name
    )


def _apply_section(sources: Sources, section: Section, most_fuzz: int) -> Iterator[str]:
    old_name, new_name = (name and _on_disk(name) for name in (section.old_name, section.new_name))
    old, new = (sources.read(name) if name else None for name in (old_name, new_name))
    target = old_name if old is not None and not section.is_rename else new_name
    _require_files(sources, section, old, new)
    content = old if old is not None else new
    lines = Lines(lines_of(content or b""))
    is_as_expected = content is not None and _is_preimage(section, content)
    for hunk in reversed(section.hunks):
        position, fuzz = _position(lines, hunk, section, most_fuzz)
        if fuzz and (hunk.marks[:fuzz] + hunk.marks[-fuzz:]).strip():
            yield f"with fuzz, Bazel leaves out some of the change of `{hunk.header}`"
        elif fuzz and len(hunk.old) <= 2 * fuzz:
            yield f"with fuzz, Bazel puts the lines of `{hunk.header}` in without looking at its context"
        elif not is_as_expected and (mistake := _repetition(lines, hunk, position, fuzz, section)):
            yield mistake
        elif not hunk.old and hunk.old_start and position < len(lines):
            yield f"Bazel puts the lines of `{hunk.header}`, which has no context, one line too early"
        lines.replace(position, len(_trimmed(hunk.old, fuzz)), _trimmed(hunk.new, fuzz))
    written = lines.joined()
    if old_name:
        sources.write(old_name, None)
    if target and (new_name or written):
        sources.write(target, written)
    if written and not new_name:
        yield "the file has grown, so Bazel leaves the rest of it and does not delete it"
    if content and _REPLACEMENT not in content and _REPLACEMENT in written:
        yield "Bazel replaces the file's bytes that are not UTF-8"


def _on_disk(name: str) -> str:
    """Bazel reads a name as UTF-8, and hands it to the file system as Latin-1."""
    return decode(name.encode("latin-1", "replace"))


def _require_files(sources: Sources, section: Section, old: bytes | None, new: bytes | None) -> None:
    name = section.name
    is_addition = len(section.hunks) == 1 and not section.hunks[0].old
    if not name:
        raise Rejected("it names no file")
    if section.is_rename and (old is None or new is not None or not section.new_name):
        cause = "the file to rename is not there" if old is None else "its new name is taken"
        raise Rejected(cause, section.old_name)
    if old is None and new is None and not is_addition:
        if "new file mode" in section.git_lines and not section.hunks:
            raise Rejected("Bazel cannot create an empty or binary file", name)
        cause = _MISNAMED if _is_misnamed(section) else "there is no such file"
        raise Rejected(section.oversight or cause, name)
    if new is None and (old is None or section.is_rename) and sources.is_blocked(name):
        raise Rejected("a folder or a file is in the way", name)


def _position(lines: Lines, hunk: UnifiedHunk, section: Section, most_fuzz: int) -> tuple[int, int]:
    """Gives where the compared lines stand, and how many at each end of the hunk were not compared."""
    for fuzz in range(most_fuzz + 1):
        old, expected = _trimmed(hunk.old, fuzz), max(hunk.old_start - 1, 0) + fuzz
        # Bazel reads past the end of the file, and gives up, if all but the last line match there.
        overhang = len(lines) - len(old) + 1
        if (old and 0 <= overhang <= expected and lines.has(old[:-1], overhang)) or len(hunk.new) < 2 * fuzz:
            break
        if (position := lines.nearest(old, expected, fuzz)) is not None and position >= fuzz:
            return position, fuzz
    raise Rejected(section.oversight or "its lines are not in the file", section.name, hunk.header)


def _trimmed(lines: list[str], fuzz: int) -> list[str]:
    return lines[fuzz : max(len(lines) - fuzz, 0)]


def _is_preimage(section: Section, content: bytes) -> bool:
    """Tells whether the file is the very one that the patch was made from."""
    start = section.git_lines.get("index", "").partition("..")[0]
    blob = b"blob %d\0%s" % (len(content), content)
    return len(start) >= 7 and hashlib.sha1(blob, usedforsecurity=False).hexdigest().startswith(start)


def _repetition(lines: Lines, hunk: UnifiedHunk, position: int, fuzz: int, section: Section) -> str | None:
    """Says if the hunk's result is in the file already, so that Bazel makes the change a second time."""
    old, new, expected = _trimmed(hunk.old, fuzz), _trimmed(hunk.new, fuzz), max(hunk.old_start - 1, 0) + fuzz
    if not old:
        if len(lines) and not section.old_name:
            return "the file exists, and Bazel puts the new content on top of the old"
        is_there = lines.has(new, hunk.new_start - 1)
    elif len(new) > len(old) and lines.has(new, position + len(old) - len(new), position):
        is_there = True
    else:
        # The old lines stand elsewhere too, as in a file of like blocks.
        offset = abs(position - expected)
        done = lines.nearest(new, expected, enough=offset) if offset and " " in hunk.marks else None
        is_apart = done is not None and not (done < position + len(old) and position < done + len(new))
        is_there = done is not None and is_apart and abs(done - expected) < offset
    if is_there:
        return (
            f"the change of `{hunk.header}` is there already, and Bazel makes it again at line {position + 1}"
        )
    return None
