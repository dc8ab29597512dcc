"""Finds a consumer's pin in every form that it has."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from pathlib import Path

from relbranch.errors import ManifestError, UsageError
from relbranch.git.remotes.project import RelatedRepositories
from relbranch.manifest.consumers import Consumer
from relbranch.manifest.nodes import nearest_hint
from relbranch.pins.files import CommitFiles, ConsumerFiles, Edits, Gitlink, Span
from relbranch.pins.formats.bazel.pin import BazelPin
from relbranch.pins.formats.quilt import QuiltSeries, series_in
from relbranch.pins.formats.submodule import SubmodulePin, submodules_of
from relbranch.pins.formats.text.pin import TextPin
from relbranch.pins.model import Move, PatchList, PinFormat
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
        for each in self._formats:
            each.require_movable(commit)

    def without_patches(self, paths: Collection[str]) -> Edits:
        return {path: data for each in self._formats for path, data in each.without_patches(paths).items()}

    def with_patches(self, added: Callable[[PatchList], Sequence[str]]) -> Edits:
        return {path: data for each in self._formats for path, data in each.with_patches(added).items()}

    def require_patch_folder(self) -> None:
        """A mistyped folder would hide every patch."""
        folder = self.consumer.patches
        if folder and not any(f"{path}/".startswith(f"{folder}/") for path in self.files.paths):
            raise ManifestError(
                f"{self.consumer.repo} has no folder {folder}",
                "correct `patches`, or remove it if no patch is left",
                place=self.consumer.place,
            )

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


def find_pin(files: ConsumerFiles, consumer: Consumer, released: RelatedRepositories) -> Pin:
    """`released` is the repository that is pinned."""
    declared, others = (
        _declared_pin(files, consumer, consumer.dependency) if consumer.dependency else (None, [])
    )
    formats = [declared] if declared else []
    if consumer.files:
        formats.append(TextPin(files, consumer, released, declared.copies if declared else ()))
    series = series_in(
        files, declared.patch_folder if isinstance(declared, SubmodulePin) else consumer.patches
    )
    if formats and series and not isinstance(declared, BazelPin):
        formats[0] = QuiltSeries(files, series, formats[0])
    elif formats and consumer.patches is not None and not isinstance(declared, SubmodulePin):
        raise ManifestError(
            f"`patches` is for a submodule or a quilt series, and {consumer.pinned_name} has neither",
            "remove it: a Bazel rule lists its own patches"
            if declared
            else f"name a folder that has a file `series`, which may be empty; {consumer.patches} has none",
            place=consumer.place,
        )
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
