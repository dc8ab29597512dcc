"""Writes the text of new entries and of a new manifest."""

from __future__ import annotations

import itertools
import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

import yaml

from relbranch.manifest.model import SCHEMA
from relbranch.names import CommitRef, PullRef, RepoName
from relbranch.pick.series import Entry, PatchRef, RevertRef

_KINDS = {PullRef: "pr", CommitRef: "commit", PatchRef: "patch", RevertRef: "revert"}
_GUIDE = """
# pull-request:
#   title: Fixes for this release
#   supersedes: [101, 102]

# Entries go under `picks`, in order; `relbranch add` appends them. The forms:
#   - pr: 123                      a PR of upstream, merged or open
#   - commit: 13dc711ab5           a commit, or a range A..B
#   - patch: patches/local.patch   a release-only change, from git format-patch
#   - revert: 123                  a PR or a commit to take out again
#   - {group: A title, picks: [...]}
picks: []

# consumers:   # repositories that pin this one
#   app: {repo: owner/app, branch: main, dependency: bazel_repository_name}

# gates:       # what must pass
#   tests: {run: [make, test]}
"""


@dataclass(frozen=True)
class NewEntry:
    entry: Entry
    comment: str = ""
    remark: str = ""
    """A comment for the line above it."""

    def members(self, upstream: RepoName) -> list[str]:
        """Gives its `key: value` pairs."""
        entry, source = self.entry, self.entry.source
        # Under `revert`, seven digits would be read as a commit.
        if isinstance(source, PullRef) and source.repo == upstream and source.number < 10**6:
            name = (
                scalar(source.short)
                if source.is_merge_request and not source.is_on_its_forge
                else str(source.number)
            )
        else:
            name = scalar(spelled(source))
        options: dict[str, str | Sequence[str] | None] = {
            "head": entry.head,
            "as": entry.merge_form,
            "skip": entry.skip,
            "force": entry.force,
            "backported-as": entry.backported_as,
            "allow-undefined": entry.allow_undefined,
            "temporary": entry.temporary,
            "note": entry.note,
        }
        members = [
            f"{_KINDS[type(entry.change)]}: {name}",
            *(f"{key}: {as_yaml(value)}" for key, value in options.items() if value),
        ]
        strategies = ", ".join(f"{scalar(path)}: {strategy}" for path, strategy in entry.resolve.items())
        return [*members, f"resolve: {{{strategies}}}"] if strategies else members

    def block(self, upstream: RepoName) -> list[str]:
        first, *others = self.members(upstream)
        return [
            *filter(None, [comment(self.remark)]),
            f"- {first}  {comment(self.comment)}".rstrip(),
            *(f"  {member}" for member in others),
        ]

    def flow(self, upstream: RepoName) -> str:
        return "{" + ", ".join(self.members(upstream)) + "}"


def spelled(source: PullRef | CommitRef | PatchRef) -> str:
    """A commit of a third repository is found only by its URL."""
    if isinstance(source, CommitRef) and source.repo and not source.since:
        return source.repo.commit_url(source.commit) or source.commit
    return str(source)


def scalar(text: str) -> str:
    """Gives the text as a YAML value that any reader takes for a string."""
    tag = yaml.resolver.Resolver().resolve(yaml.ScalarNode, text, (True, False))  # type: ignore[no-untyped-call]
    if re.fullmatch(r"[\w./][\w./ -]*(?<! )", text, re.ASCII) and tag == "tag:yaml.org,2002:str":
        return text
    # JSON would escape an emoji as two surrogates, which YAML does not join again.
    quoted = json.dumps(text, ensure_ascii=False)
    return "".join(each if each.isprintable() else each.encode("unicode_escape").decode() for each in quoted)


def as_yaml(value: str | bool | Sequence[str]) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return scalar(value) if isinstance(value, str) else f"[{', '.join(map(scalar, value))}]"


def comment(text: str) -> str:
    return f"# {''.join(filter(str.isprintable, text))}" if text else ""


def spelling(name: RepoName, manifest: Path) -> str:
    """Gives a repository as that manifest names it. A path is relative to the manifest."""
    if not name.path:
        return name.text
    relative = os.path.relpath(name.path, os.path.realpath(manifest.parent))
    return relative if relative.startswith(".") else f"./{relative}"


@dataclass(frozen=True)
class NewManifest:
    KEYS: ClassVar = (
        "schema",
        "repo",
        "upstream",
        "upstream-branch",
        "branch",
        "base",
        "tag",
        "message",
        "mark-adapted",
        "ignore",
        "picks",
    )
    """The top-level keys that it always decides."""

    path: Path
    repo: RepoName
    upstream: RepoName
    branch: str
    upstream_branch: str | None = None
    base: str | None = None
    ignore: Sequence[str] = ()
    message: str | None = None
    pull_request: Mapping[str, str] = field(default_factory=dict)
    entries: Sequence[NewEntry] | None = None
    """With None, comments show how to write them."""
    rest: str = ""
    """YAML text to end with."""
    sign_off: str | None = None
    checks_names: bool = True
    tag: str | None = None

    def __str__(self) -> str:
        upstream = spelling(self.upstream, self.path) if self.upstream != self.repo else None
        settings = (
            ("repo", spelling(self.repo, self.path), "", "holds the release branch"),
            ("upstream", upstream, "owner/name", "where PRs land; default: repo"),
            ("upstream-branch", self.upstream_branch, "main", "default: upstream's default branch"),
            ("branch", self.branch, "", "the release branch"),
            ("base", self.base, "COMMIT", "default: the branch's tip, frozen in the lock"),
            ("message", self.message, '"[{branch}] {subject}"', "the subject of a picked commit"),
        )
        lines = [
            f"{key}: {scalar(value)}  # {meaning}" if value else f"# {key}: {example}  # {meaning}"
            for key, value, example, meaning in settings
            if value or self.entries is None
        ]
        lines.append("mark-adapted: true  # the message of a resolved pick says so")
        if self.tag:
            lines.append(f"tag: {scalar(self.tag)}")
        if self.sign_off:
            lines.append(f"sign-off: {scalar(self.sign_off)}")
        if not self.checks_names:
            lines.append("check-names: false")
        if self.ignore:
            lines.append(f"ignore: {as_yaml(self.ignore)}")
        if self.pull_request:
            lines += [
                "",
                "pull-request:",
                *(f"  {key}: {scalar(value)}" for key, value in self.pull_request.items()),
            ]
        if self.entries is None:
            return "\n".join([f"schema: {SCHEMA}", *lines, _GUIDE])
        picks = (
            ["picks:", *(f"  {line}" for line in self._picks(self.entries))]
            if self.entries
            else ["picks: []"]
        )
        return "\n".join([f"schema: {SCHEMA}", *lines, "", *picks, "", self.rest]).rstrip() + "\n"

    def _picks(self, entries: Sequence[NewEntry]) -> Iterator[str]:
        for group, members in itertools.groupby(entries, key=lambda each: each.entry.group):
            lines = [line for each in members for line in each.block(self.upstream)]
            yield from group_block(group, lines) if group else lines


def group_block(title: str, lines: Sequence[str]) -> list[str]:
    return [f"- group: {scalar(title)}", "  picks:", *(f"    {line}" for line in lines)]
