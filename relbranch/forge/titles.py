"""Titles on GitLab and Gitea, which mark a draft by a prefix, and act on the references in a title."""

import re

_LONGEST_TITLE = 255
_REFERENCE = re.compile(r"`[^`]*`|((?<![\w./-])[\w./-]*[#!][0-9]+|(?<![\w.])@[\w./-]*\w|https?://\S+)")


def inert_title(draft_prefix: str, title: str) -> str:
    """Puts each reference in a code span, so that a copied title closes nothing and notifies nobody."""
    title = _REFERENCE.sub(lambda found: f"`{found[1]}`" if found[1] else found[0], title)
    return (draft_prefix + title)[:_LONGEST_TITLE]


def split_draft(title: str, prefix: re.Pattern[str]) -> tuple[str, str]:
    """Gives the prefix that marks a draft, which may be empty, and the rest."""
    end = found.end() if (found := prefix.match(title)) else 0
    return title[:end], title[end:]
