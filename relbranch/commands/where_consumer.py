"""`where --consumer`: which branches and tags of a consumer build with some changes, through their pins."""

from __future__ import annotations

import fnmatch
import functools
import re
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from relbranch.errors import ManifestError, Place, RelbranchError, UsageError
from relbranch.git.remotes.project import RelatedRepositories
from relbranch.history.presence.where import FirstTag, Where, WhereRow, where
from relbranch.history.pulls.ranges import NamedChange
from relbranch.history.repository import IndexedRepository
from relbranch.history.revisions import as_version, change_named
from relbranch.manifest.consumers import Consumer, PinFile, parse_dependency, parse_path, released_name
from relbranch.names import BadName, RepoName, parse_repo
from relbranch.pins.files import CommitFiles
from relbranch.pins.formats.bazel.pin import is_starlark
from relbranch.pins.pin import find_pin
from relbranch.pins.presence import PinnedSources
from relbranch.workspace import Connections


@dataclass(frozen=True)
class PinnedRow(WhereRow):
    pinned: Mapping[str, str | None] = field(default_factory=dict)
    """What each branch pins."""
    tag_pinned: str | None = None

    def to_json(self) -> dict[str, Any]:
        document = super().to_json()
        for name, cell in document["branches"].items():
            cell["pinned"] = self.pinned[name]
        return document | ({"tag_pinned": self.tag_pinned} if self.tag else {})


def _named_consumer(
    released: RepoName, name: str | None, dependency: str | None, file: str | None, listed: Sequence[Consumer]
) -> Consumer:
    """`name` is a repository, or one of the consumers that a manifest has `listed`."""
    if not name:
        raise UsageError(
            "--dependency and --file say where a consumer has its pin", "name it with --consumer"
        )
    try:
        repo = next((each.repo for each in listed if each.name == name), None) or parse_repo(name, Path())
        dependency, file = dependency and parse_dependency(dependency), file and parse_path(file)
    except BadName as error:
        raise UsageError(error.message, error.hint) from None
    if repo == released:
        raise UsageError(
            f"{name} is the repository whose changes are looked for, so it cannot be the consumer too",
            "run this in a clone of the dependency, or name that with --repository OWNER/NAME",
        )
    if not (dependency or file):
        for consumer in sorted(listed, key=lambda each: each.name != name):
            if consumer.repo == repo:
                return consumer
        raise UsageError(
            f"nothing says where {name} has its pin",
            "give --dependency with a Bazel repository's name or a submodule's, or --file with a text file's path",
        )
    place, short_name = Place(Path(file or name)), released_name(released)
    files = (PinFile(file, place, ignore_digests=True),) if file else ()
    # A Starlark file belongs to a rule, whose patches count.
    dependency = dependency or (short_name if file and is_starlark(file) else None)
    return Consumer(name, repo, "", dependency, "", place, files=files, released=short_name)


def where_in_consumer(
    repository: IndexedRepository,
    refs: Sequence[str],
    pin: tuple[str | None, str | None, str | None],
    branches: Sequence[str],
    tags: Sequence[str],
    listed: Sequence[Consumer] = (),
) -> Where:
    """`pin` has the values of --consumer, --dependency and --file, and `listed` a manifest's consumers.

    `branches` and `tags` are the consumer's. With neither, the branch that the manifest names is judged.
    """
    consumer = _named_consumer(repository.project.name, *pin, listed)
    if not (branches or tags or consumer.branch):
        raise UsageError(
            "`where` must be told where to look", f"give --branches GLOB or --tags GLOB of {consumer.repo}"
        )
    changes = [
        row.change for row in where(repository, [change_named(repository, ref) for ref in refs], {}).changes
    ]
    with ExitStack() as resources:
        connections = Connections(repository.project.access, resources)
        open_project = functools.cache(lambda name: connections.project([name], None))
        project = open_project(consumer.repo)
        tips = _branch_tips(project, branches if branches or tags else [consumer.branch])
        tagged = _tags_by_age(project, tags)
        commits = list(dict.fromkeys([*tips.values(), *tagged.values()]))
        sources = {}
        with repository.progress.task(f"Reading the pins of {consumer.repo}", len(commits)) as advance:
            for commit in commits:
                sources[commit] = PinnedSources(
                    repository, consumer, CommitFiles(project.store, commit), open_project
                )
                advance(1)
        errors = [each.error for each in sources.values()]
        if all(isinstance(error, ManifestError) for error in errors) and (error := errors[-1]):
            raise UsageError(error.message, "check --dependency or --file", *error.hints[:1])
        repository.index.add([commit for each in sources.values() for commit in each.available_commits])
        with repository.progress.task("Searching the pinned commits", len(changes)) as advance:
            rows = []
            for change in changes:
                rows.append(_row(change, sources, tips, tagged))
                advance(1)
    repository.answers.save()
    return Where(tuple(rows))


def pinned_commits(
    repository: IndexedRepository, pin: tuple[str | None, str | None, str | None]
) -> dict[str, str]:
    """Gives what each of a consumer's branches pins, where that can be read and is a commit of this repository."""
    consumer, pinned, error = _named_consumer(repository.project.name, *pin, ()), {}, None
    with ExitStack() as resources:
        project = Connections(repository.project.access, resources).project([consumer.repo], None)
        tips = _branch_tips(project, ["*"])
        with repository.progress.task(f"Reading the pins of {consumer.repo}", len(tips)) as advance:
            for name, tip in tips.items():
                try:
                    copies = find_pin(CommitFiles(project.store, tip), consumer, repository.project).copies
                    pinned[name] = repository.store.only_commit_starting(copies[0].revision)
                except RelbranchError as unreadable:
                    error = unreadable
                advance(1)
    if error and not pinned:
        raise UsageError(error.message, "check --dependency or --file", *error.hints[:1])
    return {name: commit for name, commit in pinned.items() if commit}


def _branch_tips(project: RelatedRepositories, globs: Sequence[str]) -> dict[str, str]:
    tips = project.source(project.name).branches(*globs) if globs else {}
    for each in globs:
        if not fnmatch.filter(tips, each):
            if re.search(r"[*?\[]", each):
                raise UsageError(
                    f"no branch of {project.name} matches {each!r}", "--branches names the consumer's"
                )
            tips[each] = project.find_revision(project.name, each)
    return {name: tips[name] for name in sorted(tips, key=as_version)}


def _tags_by_age(project: RelatedRepositories, globs: Sequence[str]) -> dict[str, str]:
    tags = project.source(project.name).tags(*globs) if globs else {}
    for each in globs:
        if not fnmatch.filter(tags, each):
            raise UsageError(f"no tag of {project.name} matches {each!r}", "--tags names the consumer's")
    order = sorted(tags, key=lambda name: (project.store.commit(tags[name]).committer.time, as_version(name)))
    return {name: tags[name] for name in order}


def _row(
    change: NamedChange,
    sources: Mapping[str, PinnedSources],
    tips: Mapping[str, str],
    tags: Mapping[str, str],
) -> PinnedRow:
    verdicts = {name: sources[tip].verdict(change.changes) for name, tip in tips.items()}
    pinned = {name: sources[tip].commit for name, tip in tips.items()}
    doubtful: list[str] = []
    for name, commit in tags.items():
        verdict = sources[commit].verdict(change.changes)
        # With no commit that brought it, a revert looks present on a pin from before what it reverts.
        if verdict.status == "present" and verdict.commit:
            tag = FirstTag(name, verdict.evidence, tuple(doubtful))
            return PinnedRow(change, verdicts, tag, pinned=pinned, tag_pinned=sources[commit].commit)
        doubtful += [name] * (verdict.status == "unknown")
    no_tag = FirstTag(None, "no tag is known to have it", tuple(doubtful)) if tags else None
    return PinnedRow(change, verdicts, no_tag, pinned=pinned)
