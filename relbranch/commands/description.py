"""The text of a release's pull request, made from what was built. It speaks to reviewers."""

from __future__ import annotations

import itertools
import re
import sys
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from relbranch.commands.assembly import Assembly
from relbranch.commands.build import completed
from relbranch.commands.commit_list import CommitList, commit_link, pull_link
from relbranch.gates.session import stored_gates
from relbranch.gates.summary import test_plan
from relbranch.markdown import code, prose
from relbranch.wording import counted, listed, printable
from relbranch.workspace import Workspace

GITHUB_BODY_LIMIT = 65_536
_CUT_NOTICE = "\n\n_{} left out to fit GitHub's limit._"


@dataclass(frozen=True)
class Description:
    title: str
    body: str

    def to_json(self) -> dict[str, Any]:
        return {"ok": True, "title": self.title, "body": self.body}


def describe(workspace: Workspace, *, full: bool = False) -> Description:
    """Gives the pull request's title and text. With `full`, the text is not cut to GitHub's limit."""
    assembly = completed(workspace)
    if assembly.lock_differences:
        workspace.progress.note("the lock is missing or stale, so this describes what `build` would make")
    body = release_text(workspace, assembly, sys.maxsize if full else GITHUB_BODY_LIMIT, {})
    return Description(workspace.manifest.pull_request.title, body)


def release_text(
    workspace: Workspace, assembly: Assembly, limit: int, published: Mapping[str, str], intro: str = ""
) -> str:
    """`published` gives a built commit's id on the server. `intro` is Markdown that replaces the motivation."""
    settings, commits = assembly.manifest.pull_request, CommitList(assembly, published)

    def bullets(items: Sequence[str]) -> list[str]:
        written = (printable(item.strip()) if settings.markdown else prose(item) for item in items)
        return ["- " + textwrap.indent(item, "  ").lstrip() for item in written]

    steps, gates = bullets(settings.test_plan), test_plan(stored_gates(workspace, assembly)).splitlines()
    sections = {
        "Motivation": [intro] if intro else list(_motivation(assembly)),
        "Commits": commits.items(),
        "Notes": [*commits.left_out(), *bullets(settings.notes)],
        "Test Plan": [*steps, "", *gates] if steps or gates else [] if intro else ["No tests are recorded."],
    }
    return _within(limit, {title: items for title, items in sections.items() if items})


def _motivation(assembly: Assembly) -> Iterator[str]:
    manifest, settings = assembly.manifest, assembly.manifest.pull_request
    if settings.motivation and settings.markdown:
        yield printable(settings.motivation).strip("\n") + "\n"
    elif settings.motivation:
        lines = settings.motivation.splitlines()
        paragraphs = (
            group for has_text, group in itertools.groupby(lines, lambda line: bool(line.strip())) if has_text
        )
        yield from (prose(" ".join(paragraph)) + "\n" for paragraph in paragraphs)
    count, base = counted(len(assembly.commits), "commit"), commit_link(assembly.base, manifest.repo)
    superseded = listed(map(pull_link, settings.supersedes), most=100)
    yield f"This puts {count} on {code(manifest.branch)}, starting from {base}." + (
        f" It supersedes {superseded}." if superseded else ""
    )


def _within(limit: int, sections: dict[str, list[str]]) -> str:
    """Drops items from the end of the longest section, and says so. Commits with remarks go last."""
    lengths = {title: sum(len(item) + 1 for item in items) for title, items in sections.items()}
    order = {
        title: sorted(range(len(items)), key=lambda n: bool(re.fullmatch(r"\d+\. .*", items[n])))
        for title, items in sections.items()
    }
    if sum(lengths.values()) + 20 * len(sections) > limit:
        while sum(lengths.values()) + (40 + len(_CUT_NOTICE)) * len(sections) > limit and any(
            lengths.values()
        ):
            title = max(lengths, key=lengths.__getitem__)
            lengths[title] -= len(sections[title][order[title].pop()]) + 1
    blocks = []
    for title, items in sections.items():
        kept = set(order[title])
        dropped = [item for n, item in enumerate(items) if n not in kept]
        count = sum(item[:1].isdigit() for item in dropped) if title == "Commits" else len(dropped)
        notice = _CUT_NOTICE.format(counted(count, "more commit" if title == "Commits" else "more item"))
        text = "\n".join(items[n] for n in sorted(kept)).strip("\n")
        blocks.append(f"## {title}\n\n{text}{notice if count else ''}")
    return "\n\n".join(blocks) + "\n"
