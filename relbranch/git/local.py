"""A repository on this machine, read in place."""

from __future__ import annotations

import functools
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from relbranch.errors import EnvironmentFault
from relbranch.git.process import SealedGit, as_lines, decode, encode


class NotARepository(EnvironmentFault):
    """There is no repository, as against one that this git cannot read."""


@dataclass(frozen=True)
class LocalRepository:
    git_dir: Path
    """The folder that all its worktrees share."""
    object_format: str

    @staticmethod
    def at(path: Path) -> LocalRepository:
        git_dir = path / ".git" if os.path.exists(path / ".git") else path
        answer = SealedGit(environment={"GIT_DIR": str(git_dir)}).run(
            "rev-parse", "--show-object-format", "--path-format=absolute", "--git-common-dir", ok=None
        )
        if answer.returncode:
            cause = " ".join(decode(answer.stderr).removeprefix("fatal: ").split())
            if "repository extension" in cause or "repo version" in cause:
                hint = "a newer git made it: install one, and put it first on PATH"
                raise EnvironmentFault(f"this git cannot read {path}: {cause}", hint)
            if "config" in cause and "not a git repository" not in cause:
                raise EnvironmentFault(f"git cannot read {path}: {cause}", "mend that file")
            raise NotARepository(f"{path} is not a git repository", "check the path")
        object_format, _, common = decode(answer.stdout).removesuffix("\n").partition("\n")
        return LocalRepository(Path(os.fsdecode(encode(common))), object_format)

    @property
    def objects(self) -> Path:
        return self.git_dir / "objects"

    @functools.cached_property
    def git(self) -> SealedGit:
        # With no protocol allowed, a partial clone cannot fetch behind our back.
        return SealedGit(environment={"GIT_DIR": str(self.git_dir), "GIT_ALLOW_PROTOCOL": "none"})

    def refs(self, *prefixes: str) -> dict[str, str]:
        """Gives the refs' ids by full name. A prefix matches whole components, and a tag is not peeled."""
        rows = self.git.text("for-each-ref", "--format=%(refname) %(objectname)", *prefixes)
        return dict(row.split(" ") for row in rows.split("\n") if row)

    def has_refs(self, prefix: str) -> bool:
        return bool(self.git.text("for-each-ref", "--count=1", "--format=%(refname)", prefix))

    def peeled(self, tags: Mapping[str, str]) -> dict[str, str]:
        """Gives the commit that each tag leads to, and leaves out a tag of anything else."""
        asked = as_lines(f"{oid}^{{commit}}" for oid in tags.values())
        rows = (
            self.git.text("cat-file", "--batch-check=%(objectname)", stdin=asked).split("\n") if tags else []
        )
        return {name: row for name, row in zip(tags, rows, strict=True) if " " not in row}

    def symbolic_ref(self, name: str) -> str | None:
        return decode(self.git.run("symbolic-ref", "-q", name, ok=None).stdout).strip() or None

    def shallow_commits(self) -> list[str]:
        try:
            return (self.git_dir / "shallow").read_text().split()
        except FileNotFoundError:
            return []
