"""Finds the git URLs in a text file that name another fork of the released repository."""

from __future__ import annotations

import re
from collections.abc import Sequence

from relbranch.names import RepoName
from relbranch.pins.archives.urls import remote_identity
from relbranch.pins.formats.text.layout import URL, block_of, is_in_comment
from relbranch.pins.formats.text.patterns import Word, words_in

VARIABLE = re.compile(r"[${}%@]")

_SSH_REMOTE = re.compile(r"\bgit@[\w.-]{1,200}:[\w./-]{1,200}")
_REVISION_OR_QUERY = re.compile(r"[?#]|(?<=\w)@(?=[^/:]*$)")
_SIGN_OF_GIT = re.compile(r"(?i)\.git\b|git[+@]|clone|git.?(?:repo|url|remote)")
_SOURCE_KEY = re.compile(r"(?i)(?:\bur[li]|repo|repository|remote)\W{1,9}$")
_LONGEST_LINE = 300
_MOST_REMOTES = 100


def other_forks(text: str, repo: RepoName) -> list[Word]:
    """Gives none if the file also names the released repository, since it then tells the two apart."""
    own = remote_identity(repo.location)
    urls = (url for pattern in (URL, _SSH_REMOTE) for url in words_in(text, pattern))
    remotes = (Word(url.start, _REVISION_OR_QUERY.split(url.value[:_LONGEST_LINE])[0]) for url in urls)
    identities = {remote: remote_identity(remote.value) for remote in remotes}
    if repo.path or own in identities.values():
        return []
    name = own.rpartition("/")[2]
    return [remote for remote, each in identities.items() if each.rpartition("/")[2] == name][:_MOST_REMOTES]


def is_cloned(text: str, remote: Word, ids: Sequence[Word], *, must_be_beside: bool) -> bool:
    """Tells the URL from which git fetches the pin's `ids` from a link, such as a home page."""
    block, line = (
        block_of(text, remote),
        text[max(remote.start - _LONGEST_LINE, 0) : remote.stop].rpartition("\n")[2],
    )
    if VARIABLE.search(remote.value.removeprefix("git@")) or is_in_comment(text, remote):
        return False
    if any(block.start <= word.start < block.stop for word in ids):
        return bool(_SIGN_OF_GIT.search(line) or _SOURCE_KEY.search(line.removesuffix(remote.value)))
    return not must_be_beside and bool(_SIGN_OF_GIT.search(line))
