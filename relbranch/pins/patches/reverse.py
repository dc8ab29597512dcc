"""Runs a patch backwards, which succeeds only if the sources have its result word for word.

That is all that a patch alone can show. Where the files that it was made for are available, `merge.py` decides instead.
"""

from __future__ import annotations

from relbranch.pins.patches.lines import Lines
from relbranch.pins.patches.sources import Sources
from relbranch.pins.patches.unified import Section, UnifiedHunk, intended_sections, lines_of


def is_reversible(sources: Sources, patch: bytes, strip: int) -> bool:
    return set(reversible_hunks(sources, patch, strip)) == {True}


def reversible_hunks(sources: Sources, patch: bytes, strip: int) -> list[bool]:
    """Gives an answer for each hunk, and for each change of a file that has none."""
    sources = sources.fork()
    sections = intended_sections(patch, strip)
    return [answer for section in reversed(sections) for answer in _take_back(sources, section)]


def _take_back(sources: Sources, section: Section) -> list[bool]:
    absent = [False] * max(len(section.hunks), 1)
    if section.flaw or section.oversight or not section.name or not (section.hunks or section.is_rename):
        return absent
    old_name, name = section.old_name, section.name
    if sources.lacks_mode(name, section.git_lines.get("new mode")):
        return absent
    content = sources.read(name)
    if not section.new_name:
        # Where the folder is missing too, the patch may be meant for another place.
        folder = name.rpartition("/")[0]
        if content is not None or name.endswith('"') or (folder and not sources.is_blocked(folder)):
            return absent
        sources.write(name, Lines([line for hunk in section.hunks for line in hunk.old]).joined())
        return [True] * len(absent)
    if content is None or (section.is_rename and old_name and sources.read(old_name) is not None):
        return absent
    lines = Lines(lines_of(content))
    answers = [_take_back_hunk(lines, hunk) for hunk in reversed(section.hunks)]
    if not old_name and len(lines):
        return absent
    sources.write(name, None)
    if old_name:
        sources.write(old_name if section.is_rename else name, lines.joined())
    return answers or [True]


def _take_back_hunk(lines: Lines, hunk: UnifiedHunk) -> bool:
    new, marks, expected = hunk.new, hunk.marks, max(hunk.new_start - 1, 0)
    position = lines.nearest(new, expected) if new else None
    if position is None or (" " not in marks and position != expected):
        return False
    # Lines removed at the edge of a hunk leave no trace, unless the file ends there too.
    first, last = marks.partition(" ")[0], marks.rpartition(" ")[2]
    if (set(first) == {"-"} and position) or (set(last) == {"-"} and position + len(new) < len(lines)):
        return False
    lines.replace(position, len(new), hunk.old)
    return True
