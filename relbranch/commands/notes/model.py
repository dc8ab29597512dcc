"""Release notes, as Markdown and as JSON."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NamedTuple

from relbranch.markdown import code, link, prose, sentence
from relbranch.names import CommitRef, PullRef
from relbranch.wording import listed, short

Section = Literal["new", "reverted", "shipped"]
SECURITY, OTHER = "Security fixes", "Other changes"


class Link(NamedTuple):
    ref: PullRef | CommitRef
    url: str | None

    @property
    def markdown(self) -> str:
        return link(
            code(self.ref.short if isinstance(self.ref, PullRef) else short(self.ref.commit)), self.url
        )


@dataclass(frozen=True)
class Note:
    ref: PullRef | CommitRef
    title: str
    authors: tuple[str, ...]
    """The one who wrote the most of its commits comes first."""
    url: str | None
    commits: tuple[str, ...]
    """The commits of the range that bring it."""
    section: Section
    backported_in: tuple[Link, ...] = ()
    """The release branch's own pull requests that brought it."""
    is_security_fix: bool = False
    group: str | None = None

    @property
    def author(self) -> str:
        return self.authors[0]

    @property
    def markdown(self) -> str:
        own = listed(each.markdown for each in self.backported_in)
        names = Link(self.ref, self.url).markdown + (f" as {own}" if own else "")
        authors = listed(map(prose, self.authors), most=len(self.authors))
        return f"- {sentence(self.title).removesuffix('.')} ({names}, {authors})"

    def to_json(self) -> dict[str, Any]:
        return {
            "ref": str(self.ref),
            "title": self.title,
            "author": self.author,
            "authors": list(self.authors),
            "commits": list(self.commits),
            "section": self.section,
            "backported_in": [str(each.ref) for each in self.backported_in],
            "security": self.is_security_fix,
            "group": self.group,
        }


@dataclass(frozen=True)
class Notes:
    since: str
    """The older end of the range, as it was typed."""
    changes: tuple[Note, ...]
    ok: ClassVar = True

    @property
    def markdown(self) -> str:
        headings: dict[Section, str] = {
            "new": f"Changes since {code(self.since)}",
            "reverted": "Reverted again before the release",
            "shipped": f"Already in {code(self.since)}, as backports",
        }
        blocks = []
        for section, heading in headings.items():
            groups: dict[str, list[str]] = {}
            for each in (each for each in self.changes if each.section == section):
                group = SECURITY if each.is_security_fix else each.group or OTHER
                groups.setdefault(group if section == "new" else OTHER, []).append(each.markdown)
            blocks += [f"## {heading}\n"] if groups else []
            for group in sorted(groups, key=lambda name: (name != SECURITY, name == OTHER, name.lower())):
                blocks += [] if list(groups) == [OTHER] else [f"### {prose(group)}\n"]
                blocks.append("\n".join([*groups[group], ""]))
        return "\n".join(blocks)

    def to_json(self) -> dict[str, Any]:
        return {"ok": True, "changes": [each.to_json() for each in self.changes], "markdown": self.markdown}
