"""The message of a picked commit: that of `git cherry-pick -x`, in the project's own style if it has one."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from relbranch.git.messages import picked_message
from relbranch.history.changes import Change
from relbranch.history.repository import Repository
from relbranch.names import BadName
from relbranch.wording import listed, printable, short

PLACEHOLDERS = ("branch", "subject", "title", "pr", "commit")
_PLACEHOLDER = re.compile(r"\{(\w*)\}")
_MOST_PATHS = 20


def parse_template(text: str) -> str:
    names = _PLACEHOLDER.findall(text)
    known = listed(f"{{{name}}}" for name in PLACEHOLDERS)
    if unknown := [name for name in names if name not in PLACEHOLDERS]:
        raise BadName(f"there is no placeholder {{{unknown[0]}}}", f"use {known}")
    if "subject" not in names and "title" not in names:
        raise BadName("the template would lose the commit's subject", "put {subject} or {title} in it")
    if "\n" in text:
        raise BadName("the template is of the subject alone", "write it on one line")
    return text


@dataclass(frozen=True)
class MessageStyle:
    template: str | None = None
    branch: str = ""
    marks_adapted: bool = False

    def message(
        self, repository: Repository, change: Change, original: str, pull: int | None, adapted: Sequence[str]
    ) -> str:
        """`adapted` are the files that a resolution changed. A patch and a revert keep their own subjects."""
        message = original
        if not change.patch:
            message = picked_message(self._restyled(repository, change, original, pull), change.commit)
        if not (self.marks_adapted and adapted):
            return message
        paths = " ".join(printable(listed(adapted, _MOST_PATHS)).split())
        subject, _, body = message.strip().partition("\n\n")
        # It goes before the body, so that the trailers and the -x line stay last.
        return f"{subject}\n\n[Adapted for this branch in {paths}]\n\n{body}".strip() + "\n"

    def _restyled(self, repository: Repository, change: Change, original: str, pull: int | None) -> str:
        if not self.template:
            return original
        first, *rest = re.split(r"\n[ \t\r]*\n", original.strip(), maxsplit=1)
        subject = " ".join(first.split()) if change.since else repository.title(change.commit)
        landed = repository.pull_of(change.commit)
        number = pull or (landed.number if landed else None)
        values = {
            "branch": self.branch,
            "subject": subject,
            "title": subject.removeprefix(f"PR #{number}: ").removesuffix(f" (#{number})"),
            "pr": f"#{number}" if number else short(change.commit),
            "commit": short(change.commit),
        }
        return "\n\n".join([_PLACEHOLDER.sub(lambda name: values[name[1]], self.template), *rest])
