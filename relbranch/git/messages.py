"""Commit messages as git reads them, and the one that `git cherry-pick -x` writes."""

import re
from itertools import dropwhile

_SPACE = " \t\r\n"
_GIT_TRAILERS = ("Signed-off-by: ", "(cherry picked from commit ")
_TRAILER = re.compile(r"[A-Za-z0-9-]+[ \t]*:")
_SCISSORS = "# ------------------------ >8 ------------------------"


def picked_message(message: str, source: str) -> str:
    lines = list(dropwhile(lambda line: not line.strip(_SPACE), message.removesuffix("\n").split("\n")))
    separator = [] if trailer_block("\n".join(lines)) else [""]
    return tidy("\n".join([*lines, *separator, f"(cherry picked from commit {source})"]))


def signed_off(message: str, identity: str) -> str:
    """Adds the trailer as `--signoff` does, which is not at all if it is the last one already."""
    trailer, block = f"Signed-off-by: {identity}", trailer_block(message.rstrip("\n"))
    if block[-1:] == [trailer]:
        return message
    return tidy("\n".join([message.rstrip("\n"), *([] if block else [""]), trailer]))


def tidy(message: str) -> str:
    """Does git's `whitespace` clean-up, which leaves lines that start with # alone."""
    trimmed = "\n".join(line.rstrip(_SPACE) for line in message.split("\n")).strip("\n")
    return re.sub(r"\n{3,}", "\n\n", trimmed) + "\n" if trimmed else ""


def trailer_block(message: str) -> list[str]:
    """Gives the last paragraph if it is all trailers, or if a quarter of it is and git wrote one of them."""
    lines = _without_commentary(message.split("\n"))
    trailers = others = indented = 0
    seen_text = by_git = False
    for number, line in reversed(list(enumerate(lines))):
        if line.startswith("#"):
            others, indented = others + indented, 0
        elif not line.strip(_SPACE):
            if seen_text:
                others += indented
                is_block = trailers > 0 and (others == 0 or (by_git and trailers * 3 >= others))
                return lines[number + 1 :] if is_block else []
        else:
            seen_text = True
            by_git = by_git or line.startswith(_GIT_TRAILERS)
            if line.startswith(_GIT_TRAILERS) or _TRAILER.match(line):
                trailers, indented = trailers + 1, 0
            elif line[0] in _SPACE:
                indented += 1
            else:
                others, indented = others + 1 + indented, 0
    return []


def _without_commentary(lines: list[str]) -> list[str]:
    """Drops what git does not count as message: closing comments, an old list of conflicts, a cut-off part."""
    lines = lines[: lines.index(_SCISSORS)] if _SCISSORS in lines else lines
    start, in_conflicts = 0, False
    for number, line in enumerate(lines):
        if not line or line.startswith("#") or line == "Conflicts:":
            in_conflicts = in_conflicts or line == "Conflicts:"
            start = start or number
        elif start and not (in_conflicts and line.startswith("\t")):
            start, in_conflicts = 0, False
    return lines[:start] if start else lines
