"""Finds a consumer's pin in every form that it has."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from relbranch.errors import ManifestError, UsageError
from relbranch.git.remotes.project import Project
from relbranch.manifest.consumers import Consumer
from relbranch.manifest.nodes import nearest_hint
from relbranch.pins.files import CommitFiles, ConsumerFiles, Gitlink, Span
from relbranch.pins.formats.bazel.pin import BazelPin
from relbranch.pins.formats.submodule import SubmodulePin, submodules_of
from relbranch.pins.formats.text.pin import TextPin
from relbranch.pins.model import Move, PinFormat
from relbranch.workspace import Workspace

_FILES_HINT = (
    "if a Makefile, a CMake file or another text file holds the pin, list it under the consumer's `files`"
)


class Pin:
    """A consumer's pin, in all the forms that its files have it."""

    def __init__(
        self, files: ConsumerFiles, consumer: Consumer, formats: Sequence[PinFormat], warnings: Sequence[str]
    ) -> None:
        self.files, self.consumer, self._formats, self.warnings = files, consumer, formats, warnings
        copies = (copy for each in formats for copy in each.copies)
        self.copies = tuple(sorted(copies, key=lambda copy: copy.names_branch))

    def require_movable(self, commit: str) -> None:
        """Raises a Finding if the pin holds a value that only the consumer's own tool can renew."""
        for each in self._formats:
            if isinstance(each, TextPin):
                each.require_movable(commit)

    def moved(self, move: Move) -> dict[str, bytes | Gitlink]:
        """Gives the files that change."""
        spans: dict[Span, bytes] = {}
        gitlinks: dict[str, Gitlink] = {}
        for rewrite in (each.rewrite(move) for each in self._formats):
            spans |= rewrite.spans
            gitlinks |= rewrite.gitlinks
        contents = self.files.spliced(spans)
        return {
            **{path: data for path, data in contents.items() if data != self.files.read(path)},
            **gitlinks,
        }


def branch_files(workspace: Workspace, consumer: Consumer, clone: Path | None = None) -> CommitFiles:
    project = workspace.other_project(consumer.repo, clone)
    try:
        return CommitFiles(project.store, project.find_revision(consumer.repo, consumer.branch))
    except UsageError as error:
        raise ManifestError(error.message, "correct the consumer's `branch`", place=consumer.place) from None


def find_pin(files: ConsumerFiles, consumer: Consumer, released: Project) -> Pin:
    """`released` is the repository that is pinned."""
    declared, others = (
        _declared_pin(files, consumer, consumer.dependency) if consumer.dependency else (None, [])
    )
    if (
        consumer.patches is not None
        and not isinstance(declared, SubmodulePin)
        and (declared or consumer.files)
    ):
        raise ManifestError(
            f"`patches` is for a submodule, and {consumer.pinned_name} is none",
            "remove it: a Bazel rule lists its own patches, and those of a text file's pin are not tried",
            place=consumer.place,
        )
    formats = [declared] if declared else []
    if consumer.files:
        formats.append(TextPin(files, consumer, released, declared.copies if declared else ()))
    absence = f"{consumer.repo} has no archive, git repository or submodule named {consumer.dependency}"
    if not formats:
        hint = nearest_hint(consumer.pinned_name, others) if others else "check its `branch` and `folder`"
        raise ManifestError(absence, hint, _FILES_HINT, place=consumer.place)
    return Pin(files, consumer, formats, [f"{absence}, so only its `files` hold the pin"] if others else [])


def _declared_pin(files: ConsumerFiles, consumer: Consumer, name: str) -> tuple[PinFormat | None, list[str]]:
    """Gives the pin that is found by its name, or else the names that there are."""
    bazel = BazelPin(files, name, consumer.folder)
    if bazel.copies:
        return bazel, []
    submodules = list(submodules_of(files))
    for submodule in submodules:
        if name in (submodule.name, submodule.path):
            return SubmodulePin(files, consumer, submodule), []
    return None, sorted({*bazel.other_names, *(submodule.name for submodule in submodules)})
