"""Gives the digests that a pin must hold for a commit. Each is computed as the consumer's tool would, or refused."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from relbranch.errors import EnvironmentFault, Finding
from relbranch.git.store.objects import SUBMODULE
from relbranch.git.store.trees import list_tree
from relbranch.pins.archives.digests import digest_of, given_digests
from relbranch.pins.archives.nar import nar_digest, why_files_are_unknown
from relbranch.pins.archives.urls import Archive
from relbranch.pins.bump import pinned_commit
from relbranch.pins.model import ARCHIVE_SHA256, Checksum, Copy, Digest, Recipe, is_placeholder
from relbranch.pins.result import ChecksumResult
from relbranch.wording import short
from relbranch.workspace import Workspace


@dataclass(frozen=True)
class NewDigests:
    archives: Mapping[Archive, Digest]
    checksums: Mapping[Checksum, ChecksumResult]


class Hasher:
    def __init__(self, workspace: Workspace, copies: Sequence[Copy], given: Sequence[str]) -> None:
        """`given` are SHA-256s of the archives, which are taken on trust."""
        self._workspace, self._store, self._copies, self._given = workspace, workspace.store, copies, given
        recipes = (recipe for copy in copies for each in copy.checksums for recipe in each.recipes)
        self._algorithms = {recipe.algorithm for recipe in recipes}
        self.digest = functools.cache(self._digest)
        self._files_digest = functools.cache(self._hash_files)

    def new_digests(self, commit: str) -> NewDigests:
        repo = self._workspace.manifest.repo
        # A digest of an unknown kind is in order if the consumer's own tool has moved its copy already.
        copies = [
            replace(
                copy,
                checksums=tuple(
                    each for each in copy.checksums if each.recipes or each.doubt or copy.revision != commit
                ),
            )
            for copy in self._copies
        ]
        recipes = {each: self._require_recipe(copy, each) for copy in copies for each in copy.checksums}
        moved = {
            copy: copy.archive.moved(repo, commit)
            for copy in copies
            if copy.archive and (copy.sha256 is not None or copy.checksums)
        }
        with_sha256 = (archive for copy, archive in moved.items() if has_archive_sha256(copy, recipes))
        archives = given_digests(list(dict.fromkeys(with_sha256)), self._given)
        checksums = {}
        for copy, archive in moved.items():
            of_archive = not copy.checksums or any(recipes[each].of == "archive" for each in copy.checksums)
            if of_archive and archive not in archives:
                archives[archive] = self.digest(archive, commit)
            for each in copy.checksums:
                recipe = recipes[each]
                is_sha256 = recipe == ARCHIVE_SHA256
                value = archives[archive].sha256 if is_sha256 else self.value(each, recipe, archive, commit)
                checksums[each] = ChecksumResult(each.place, recipe, value)
        return NewDigests(archives, checksums)

    def recipe_of(self, copy: Copy, checksum: Checksum) -> Recipe | None:
        """Gives the one that the file names, or that makes the old value from the old commit."""
        stated = checksum.stated
        if self._given and not checksum.doubt and ARCHIVE_SHA256 in checksum.recipes:
            stated = stated or ARCHIVE_SHA256
        old = None if is_placeholder(checksum.value) else pinned_commit(self._workspace, copy)
        if old and copy.archive:
            archive = replace(copy.archive, revision=old) if copy.archive.is_assumed else copy.archive
            for recipe in self._worth_trying(checksum, stated, archive, old):
                with suppress(Finding):
                    if self.value(checksum, recipe, archive, old) == checksum.value:
                        return recipe
        if checksum.doubt:
            raise checksum.doubt
        return stated

    def value(self, checksum: Checksum, recipe: Recipe, archive: Archive, commit: str) -> str:
        if recipe.of == "archive":
            return self.digest(archive, commit).others[recipe.algorithm]
        if reason := why_files_are_unknown(self._store, commit, is_checkout=recipe.of == "checkout"):
            raise Finding(
                f"the hash of the files of {short(commit)} cannot be computed: {reason}",
                "move this pin with the consumer's own tool, such as nix-prefetch-url --unpack",
                place=checksum.place,
            )
        return self._files_digest(commit, recipe.algorithm)

    def _worth_trying(
        self, checksum: Checksum, stated: Recipe | None, archive: Archive, old: str
    ) -> Iterator[Recipe]:
        """Where the file names a recipe, nothing is downloaded to doubt it."""
        for recipe in checksum.recipes:
            if recipe.of != "archive":
                if (not stated and not self._workspace.access.offline) or self._has_blobs(old):
                    yield recipe
            elif archive.server and not stated:
                yield recipe

    def _require_recipe(self, copy: Copy, checksum: Checksum) -> Recipe:
        if recipe := self.recipe_of(copy, checksum):
            return recipe
        own_tool = "renew it with the consumer's own tool, in the commit that moves the pin"
        raise Finding(
            f"nothing in {checksum.place.file} says which archive its digest is of, "
            "and it is no digest of the old commit that relbranch can compute",
            "give the new digest with --sha256" if ARCHIVE_SHA256 in checksum.recipes else own_tool,
            "if it is not the pin's, list the file as {path: PATH, ignore-digests: true}",
            place=checksum.place,
        )

    def _has_blobs(self, commit: str) -> bool:
        with suppress(EnvironmentFault):
            entries = list_tree(self._store, commit).values()
            return all(entry.mode == SUBMODULE or self._store.has(entry.oid) for entry in entries)
        return False

    def _digest(self, archive: Archive, commit: str) -> Digest:
        return digest_of(archive, self._store, commit, self._workspace.access, self._algorithms)

    def _hash_files(self, commit: str, algorithm: str) -> str:
        with self._workspace.progress.task(f"Hashing the files of {short(commit)}"):
            return nar_digest(self._store, commit, algorithm)


def has_archive_sha256(copy: Copy, recipes: Mapping[Checksum, Recipe | None]) -> bool:
    """Tells whether the copy's `sha256` is that of its archive's bytes, or is not known to be anything else."""
    own = [recipes[each] for each in copy.checksums if each.value == copy.sha256]
    return copy.sha256 is not None and all(recipe in (None, ARCHIVE_SHA256) for recipe in own)
