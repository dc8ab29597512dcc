"""From a dependency's name to its pin."""

from pathlib import Path

from relbranch.errors import ManifestError, UsageError
from relbranch.manifest.consumers import Consumer
from relbranch.manifest.nodes import nearest_hint
from relbranch.pins.bazel_pin import BazelPin
from relbranch.pins.files import CommitFiles, ConsumerFiles
from relbranch.pins.model import Pin
from relbranch.pins.submodule_pin import SubmodulePin, submodules_of
from relbranch.workspace import Workspace


def branch_files(workspace: Workspace, consumer: Consumer, clone: Path | None = None) -> CommitFiles:
    project = workspace.other_project(consumer.repo, clone)
    try:
        return CommitFiles(project.store, project.find_revision(consumer.repo, consumer.branch))
    except UsageError as error:
        raise ManifestError(error.message, "correct the consumer's `branch`", place=consumer.place) from None


def find_pin(files: ConsumerFiles, consumer: Consumer) -> Pin:
    bazel = BazelPin(files, consumer)
    if bazel.copies:
        if consumer.patches is not None:
            raise ManifestError(
                f"`patches` is for a submodule, and {consumer.dependency} is a Bazel repository",
                "remove it: the rule lists its own patches",
                place=consumer.place,
            )
        return bazel
    submodules = list(submodules_of(files))
    for submodule in submodules:
        if consumer.dependency in (submodule.name, submodule.path):
            return SubmodulePin(files, consumer, submodule)
    names = sorted({call.name for call in bazel.declared} | {submodule.name for submodule in submodules})
    raise ManifestError(
        f"{consumer.repo} has no archive, git repository or submodule named {consumer.dependency}",
        nearest_hint(consumer.dependency, names) if names else "check its `branch` and `folder`",
        place=consumer.place,
    )
