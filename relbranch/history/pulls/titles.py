"""Where the merge commits of GitHub, GitLab, Gitea and Gerrit keep the title of what they merged."""

from __future__ import annotations

import re

from relbranch.git.messages import trailer_block
from relbranch.git.store.objects import Commit
from relbranch.history.index.references import References

_TITLE_IN_SUBJECT = re.compile(
    r"""Merge (?:"(.+)"(?: into \S+)?|pull request '(.+)' \([#!][0-9]+\) from \S+ into \S+)"""
)
_TITLE_IN_BODY = re.compile(r"Merge pull request #[0-9]+ from \S+|Merge commit from fork")
_GITLAB_SUBJECT = re.compile(r"Merge branch '.+' into '.+'")
_WITHOUT_A_TITLE = re.compile(r"Merge changes (?:I[0-9a-f]{7}|from topic )|[Mm]erge #[0-9]+ into \S+$")


def stated_title(commit: Commit, said: References) -> str | None:
    """Gives None for a forge's merge that states no title. Any other commit's title is its subject."""
    subject, is_merge = commit.subject, commit.is_merge
    # GitLab's button for a cherry-pick copies the merge's message to a plain commit.
    is_gitlabs = _GITLAB_SUBJECT.fullmatch(subject) and any(pull.is_merge_request for pull in said.lands)
    if is_gitlabs or (is_merge and _TITLE_IN_BODY.fullmatch(subject)):
        line = commit.message.strip().partition("\n\n")[2].strip().partition("\n")[0].strip()
        is_title = line and not line.startswith("See merge request ")
        return line if is_title and line not in trailer_block(commit.message) else None
    if is_merge and (quoted := _TITLE_IN_SUBJECT.fullmatch(subject)):
        return quoted[1] or quoted[2]
    return None if is_merge and _WITHOUT_A_TITLE.match(subject) else subject
