"""The part of a pull request's body that relbranch owns. People write around it."""

from __future__ import annotations

import hashlib
import re
from dataclasses import dataclass

from relbranch.commands.description import GITHUB_BODY_LIMIT
from relbranch.errors import Finding
from relbranch.forge.model import PullRequest
from relbranch.git.process import encode

FORMAT = 1
_BEGIN = re.compile(r"^<!-- relbranch:begin\b(.*?)-->", re.MULTILINE)
_END = re.compile(r"^<!-- relbranch:end -->", re.MULTILINE)


@dataclass(frozen=True)
class Marker:
    """The comment that opens relbranch's part, and records what was last published."""

    head: str
    title: str
    """A digest of the title that relbranch gave, so that one that a person gave is kept."""

    @staticmethod
    def of(head: str, title: str) -> Marker:
        return Marker(head, hashlib.sha256(encode(title)).hexdigest()[:12])

    def __str__(self) -> str:
        return f"<!-- relbranch:begin format={FORMAT} head={self.head} title={self.title} -->"


@dataclass(frozen=True)
class Body:
    before: str = ""
    after: str = ""
    marker: Marker | None = None

    @staticmethod
    def of(pull: PullRequest) -> Body:
        text = pull.body
        begins, ends = list(_BEGIN.finditer(text)), list(_END.finditer(text))
        if not begins and not ends:
            return Body(f"{text}\n\n" if text.strip() else "")
        if len(begins) != 1 or len(ends) != 1 or ends[0].start() < begins[0].end():
            raise Finding(
                f"the relbranch markers in the text of {pull.url} are damaged",
                "leave one `relbranch:begin` comment and then one `relbranch:end`, each starting a line",
                "or delete them all, and the text between them",
            )
        fields = dict(re.findall(r"\b(\w+)=([0-9a-f]+)\b", begins[0][1]))
        if fields.get("format", str(FORMAT)) != str(FORMAT):
            raise Finding(f"a newer relbranch wrote the text of {pull.url}", "upgrade relbranch")
        is_whole = len(fields.get("head", "")) in (40, 64) and "title" in fields
        marker = Marker(fields["head"], fields["title"]) if is_whole else None
        return Body(text[: begins[0].start()], text[ends[0].end() :], marker)

    def room(self, marker: Marker) -> int:
        """Gives the greatest length that the description may have."""
        return GITHUB_BODY_LIMIT - len(self.with_description(marker, ""))

    def with_description(self, marker: Marker, text: str) -> str:
        # A marker in the description, say in a note, must not pass for the real one. The length stays the same.
        text = text.strip().replace("<!-- relbranch:", "<!-- relbranch;")
        return f"{self.before}{marker}\n\n{text}\n\n<!-- relbranch:end -->{self.after}"


def same_text(one: str, other: str) -> bool:
    """Compares without regard to line endings, since a browser's editor saves CRLF."""
    return one.replace("\r\n", "\n").strip() == other.replace("\r\n", "\n").strip()
