"""Turns a manifest's text into its model, and reports every fault at once."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path

from relbranch.conflicts.strategies import STRATEGIES
from relbranch.errors import ManifestError
from relbranch.files import decode_text, read_input, require_inside
from relbranch.manifest.companions import LOCK, RESOLUTIONS, companions_name, from_folder
from relbranch.manifest.consumers import read_consumers
from relbranch.manifest.gates import read_gates
from relbranch.manifest.model import SCHEMA, Manifest, PullRequestSettings
from relbranch.manifest.nodes import Document, Fields, Value
from relbranch.manifest.schema import (
    ENTRY_KEYS,
    ENTRY_KINDS,
    GROUP_KEYS,
    PULL_REQUEST_KEYS,
    REQUIRED_KEYS,
    TOP_KEYS,
)
from relbranch.names import (
    BadName,
    RepoName,
    parse_branch,
    parse_change,
    parse_commit_id,
    parse_commits,
    parse_pull,
    parse_repo,
)
from relbranch.pick.messages import MessageStyle, parse_identity, parse_template
from relbranch.pick.series import MERGE_FORMS, Entry, PatchRef, Ref, RevertRef

MAX_MANIFEST_BYTES = 2 * 2**20
MAX_ENTRIES = 10_000

# Stands in for a faulty `repo`, so that the rest can still be checked.
_UNKNOWN_REPO = RepoName("", "", "")


def read_manifest(path: Path) -> Manifest:
    return parse_manifest(decode_text(read_input(path, "manifest", MAX_MANIFEST_BYTES), path), path)


def parse_manifest(text: str, path: Path) -> Manifest:
    document = Document(path, text)
    root = document.root()
    top = root.fields(TOP_KEYS, REQUIRED_KEYS)
    require_known_schema(top["schema"], "manifest")
    if path.suffix in (LOCK, RESOLUTIONS):
        root.fault(f"a manifest's name cannot end in {path.suffix}", "give the .yaml file")

    repo = top["repo"].parsed(lambda text: parse_repo(text, path.parent)) or _UNKNOWN_REPO
    upstream = top["upstream"].parsed(lambda text: parse_repo(text, path.parent)) or repo
    branch = top["branch"].parsed(parse_branch) or ""
    base = top["base"].parsed(parse_branch)
    consumers = read_consumers(top["consumers"], repo)
    manifest = Manifest(
        path=path,
        repo=repo,
        upstream=upstream,
        upstream_branch=top["upstream-branch"].parsed(parse_branch),
        branch=branch,
        base=base,
        pull_request=_pull_request(top["pull-request"], repo, upstream, branch),
        entries=tuple(_entries(top["picks"], repo, upstream, group=None)),
        consumers=consumers,
        gates=read_gates(top["gates"], [consumer.name for consumer in consumers]),
        ignore=read_globs(top["ignore"]),
        messages=MessageStyle(
            top["message"].parsed(parse_template),
            branch,
            bool(top["mark-adapted"].boolean()),
            top["sign-off"].parsed(parse_identity),
        ),
        name=companions_name(path, base or branch),
        places={key: top[key].place for key in top},
        checks_names=top["check-names"].boolean() is not False,
        tag=top["tag"].parsed(_tag_name),
    )
    if len(manifest.entries) > MAX_ENTRIES:
        raise ManifestError(
            f"the manifest has {len(manifest.entries):,} entries, and the limit is {MAX_ENTRIES:,}",
            "list a run of commits as one range A..B, or start from a later `base`",
            place=manifest.entries[MAX_ENTRIES].place,
        )
    document.faults += _repeats(manifest.entries)
    document.raise_faults()
    return manifest


def require_known_schema(value: Value, what: str) -> None:
    if (schema := value.integer(least=1) or SCHEMA) > SCHEMA:
        message = f"the {what} has schema {schema}, and this relbranch reads up to {SCHEMA}"
        raise ManifestError(message, "upgrade relbranch", place=value.place)


def _tag_name(text: str) -> str:
    if text.startswith("refs/"):
        raise BadName(f"{text!r} is a ref, and not a tag's name", "leave out refs/tags/")
    return parse_branch(text)


def read_globs(value: Value) -> tuple[str, ...]:
    return tuple(glob.removeprefix("./").lstrip("/") for glob in value.texts())


def _pull_request(
    section: Value, repo: RepoName, upstream: RepoName, release_branch: str
) -> PullRequestSettings:
    fields = section.fields(PULL_REQUEST_KEYS)
    branch = fields["branch"].parsed(parse_branch)
    if branch and branch == release_branch:
        fields["branch"].fault(
            "the work branch is the release branch itself", f"name another, such as picks/{branch}"
        )
    superseded = (
        item.parsed(lambda text: parse_pull(text, repo, upstream)) for item in fields["supersedes"].items()
    )
    return PullRequestSettings(
        title=fields["title"].prose() or f"Cherry-picks for {release_branch}",
        branch=branch or f"picks/{release_branch}",
        supersedes=tuple(filter(None, superseded)),
        motivation=fields["motivation"].prose(),
        notes=_paragraphs(fields["notes"]),
        test_plan=_paragraphs(fields["test-plan"]),
        labels=fields["labels"].texts(),
        reviewers=fields["reviewers"].texts(),
        draft=bool(fields["draft"].boolean()),
        markdown=bool(fields["markdown"].boolean()),
    )


def _paragraphs(value: Value) -> tuple[str, ...]:
    return tuple(filter(None, (item.prose() for item in (value.items() if value.is_list else [value]))))


def _entries(picks: Value, repo: RepoName, upstream: RepoName, group: str | None) -> Iterator[Entry]:
    for item in picks.items():
        if not item.is_mapping:
            item.fault(
                "an item of `picks` must be an entry or a group", "write `- pr: 123` or `- commit: abc1234`"
            )
            continue
        fields = item.fields((*ENTRY_KEYS, *GROUP_KEYS), required=())
        if fields["group"] or fields["picks"]:
            yield from _group(item, fields, repo, upstream, group)
        elif entry := _entry(item, fields, repo, upstream, group):
            yield entry


def _group(
    item: Value, fields: Fields, repo: RepoName, upstream: RepoName, outer: str | None
) -> Iterator[Entry]:
    if outer is not None:
        item.fault("a group cannot hold a group", "move it up a level")
    for key in fields:
        if key not in GROUP_KEYS:
            fields[key].fault(
                f"`{key}` belongs to an entry, not to a group", "move it under the group's `picks`"
            )
    for key in GROUP_KEYS:
        if not fields[key] and not fields.misspelt:
            item.fault(f"the group lacks `{key}`", "a group has a `group` title, and `picks` indented alike")
    return _entries(fields["picks"], repo, upstream, fields["group"].prose() or "")


def _entry(
    item: Value, fields: Fields, repo: RepoName, upstream: RepoName, group: str | None
) -> Entry | None:
    changes: list[Ref | None] = [
        fields["pr"].parsed(lambda text: parse_pull(text, upstream, repo)),
        fields["commit"].parsed(parse_commits),
        _patch(fields["patch"]),
        fields["revert"].parsed(lambda text: RevertRef(parse_change(text, upstream, repo))),
    ]
    kinds = [kind for kind in ENTRY_KINDS if fields[kind]]
    if len(kinds) > 1:
        item.fault(f"the entry has both `{kinds[0]}` and `{kinds[1]}`", "start each entry with its own `- `")
    elif not kinds and not fields.misspelt:
        item.fault("the entry names no change", "give it one of `pr`, `commit`, `patch` and `revert`")
    if fields["head"] and kinds and "pr" not in kinds:
        fields["head"].fault("`head` names a revision of a pull request", "use it with `pr`, or remove it")
    if fields["backported-as"] and "revert" in kinds:
        fields["backported-as"].fault("a `revert` has no backport", "name that commit under `revert` itself")
    if fields["as"] and {"patch", "revert"} & set(kinds):
        fields["as"].fault("`as` says how a merge is picked", "use it with `pr` or `commit`, or remove it")
    allowed = fields["allow-undefined"].texts()
    form = fields["as"].choice(MERGE_FORMS)
    skip, force = fields["skip"].reason(), fields["force"].reason()
    backport = fields["backported-as"].parsed(parse_commit_id)
    given = [key for key, value in (("skip", skip), ("force", force), ("backported-as", backport)) if value]
    if len(given) > 1:
        item.fault(f"the entry has both `{given[0]}` and `{given[1]}`", "keep one of them")
    head = fields["head"].parsed(parse_commit_id)
    temporary, note = fields["temporary"].reason(), fields["note"].prose()
    strategies = {path: value.choice(STRATEGIES) for path, value in fields["resolve"].pairs().items()}
    resolve = {path.removeprefix("./"): strategy for path, strategy in strategies.items() if strategy}
    change = next(filter(None, changes), None)
    return (
        Entry(change, item.place, group, head, skip, force, temporary, note, resolve, backport, form, allowed)
        if change
        else None
    )


def _patch(value: Value) -> PatchRef | None:
    text = value.text()
    if text is None:
        return None
    folder = value.document.path.parent
    try:
        require_inside(folder / text, folder, "patch", value.place)
    except ManifestError as error:
        value.document.faults.append(error)
        return None
    if not os.path.isfile(folder / text):
        value.fault(f"there is no patch file {folder / text}", "its path is relative to the manifest")
    return PatchRef(from_folder(text, folder))


def _repeats(entries: tuple[Entry, ...]) -> Iterator[ManifestError]:
    first: dict[object, Entry] = {}
    for entry in entries:
        earlier = entry if entry.skip else first.setdefault((entry.change, entry.head), entry)
        if earlier is not entry and not entry.force:
            message = f"{entry.ref} is listed twice, first on line {earlier.place.line}"
            yield ManifestError(message, "remove one, or `force` the second", place=entry.place)
