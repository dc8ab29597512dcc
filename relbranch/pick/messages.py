"""The message of a picked commit: that of `git cherry-pick -x`, in the project's own style if it has one."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from relbranch.git.messages import picked_message, signed_off
from relbranch.names import BadName, PullRef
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


def parse_identity(text: str) -> str:
    if not re.fullmatch(r"[^<>\s][^<>]* <[^<>\s]+>", text) or not text.isprintable():
        raise BadName(f"{text!r} is not a name and an address", "write `Your Name <you@example.com>`")
    return text


@dataclass(frozen=True)
class MessageStyle:
    template: str | None = None
    branch: str = ""
    marks_adapted: bool = False
    sign_off: str | None = None

    def restyled(self, message: str, source: str, subject: str | None, pull: PullRef | None) -> str:
        """Gives the message with the template for its subject."""
        first, *rest = re.split(r"\n[ \t\r]*\n", message.strip(), maxsplit=1)
        subject = " ".join(first.split()) if subject is None else subject
        number = pull and pull.number
        values = {
            "branch": self.branch,
            "subject": subject,
            "title": subject.removeprefix(f"PR #{number}: ").removesuffix(f" (#{number})"),
            "pr": pull.short if pull else short(source),
            "commit": short(source),
        }
        return "\n\n".join(
            [_PLACEHOLDER.sub(lambda name: values[name[1]], self.template or "{subject}"), *rest]
        )

    def finished(self, message: str, source: str | None, adapted: Sequence[str]) -> str:
        """Adds the lines that end a pick's message. `adapted` are the files that a resolution changed."""
        if source:
            message = picked_message(message, source)
        if self.sign_off:
            message = signed_off(message, self.sign_off)
        if not (self.marks_adapted and adapted):
            return message
        paths = " ".join(printable(listed(adapted, _MOST_PATHS)).split())
        subject, _, body = message.strip().partition("\n\n")
        # It goes before the body, so that the trailers and the -x line stay last.
        return f"{subject}\n\n[Adapted for this branch in {paths}]\n\n{body}".strip() + "\n"
