"""Signed copies of commits, made as the user's git would sign them."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from relbranch.errors import EnvironmentFault
from relbranch.git.process import decode, encode
from relbranch.git.remotes.project import Project
from relbranch.git.store.store import Store


def wants_signatures(project: Project) -> bool:
    return (project.user_config.get("commit.gpgsign") or "").lower() not in ("", "false", "no", "off", "0")


def is_signed(store: Store, commit: str) -> bool:
    return b"\ngpgsig" in store.git("cat-file", "commit", commit).partition(b"\n\n")[0]


def sign_commits(project: Project, commits: Sequence[str], onto: str) -> list[str]:
    """Gives signed copies on top of `onto`. The signer becomes the committer, or GitHub would not verify them."""
    config, store = project.user_config, project.store
    name, _, email = config.identity.removesuffix(">").partition(" <")
    settings = [(key, value) for key, value in config.items if re.match(r"gpg\.|user\.signingkey$", key)]
    git = store.git.with_(*settings, GIT_COMMITTER_NAME=name, GIT_COMMITTER_EMAIL=email)
    if project.user_clone:
        git = replace(git, cwd=project.user_clone.path)  # A key's path may be relative to it.
    signed: list[str] = []
    for commit in map(store.commit, commits):
        author = commit.author
        answer = git.with_(
            GIT_AUTHOR_NAME=author.name,
            GIT_AUTHOR_EMAIL=author.identity.rpartition("<")[2].removesuffix(">"),
            GIT_AUTHOR_DATE=f"@{author.time} {author.zone}",
        ).run("commit-tree", "-S", "-p", onto, commit.tree, stdin=encode(commit.message), ok=None)
        if answer.returncode:
            raise EnvironmentFault(
                f"git could not sign a commit: {' '.join(decode(answer.stderr).split())}",
                "nothing was pushed; check user.signingKey and gpg.format, or turn commit.gpgSign off",
            )
        signed.append(onto := decode(answer.stdout).strip())
    return signed
