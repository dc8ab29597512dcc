"""Commits and tags, signed as the user's git would sign them."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from relbranch.errors import EnvironmentFault
from relbranch.git.process import SealedGit, decode, encode
from relbranch.git.remotes.project import RelatedRepositories
from relbranch.git.store.store import Store


def wants_signatures(project: RelatedRepositories) -> bool:
    return _is_on(project.user_config.get("commit.gpgsign"))


def _is_on(setting: str | None) -> bool:
    return (setting or "").lower() not in ("", "false", "no", "off", "0")


def is_signed(store: Store, commit: str) -> bool:
    return b"\ngpgsig" in store.git("cat-file", "commit", commit).partition(b"\n\n")[0]


def sign_commits(project: RelatedRepositories, commits: Sequence[str], onto: str) -> list[str]:
    """Gives signed copies on top of `onto`. The signer becomes the committer, or a forge would not verify them."""
    git, store = _as_the_user(project), project.store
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


def write_tag(project: RelatedRepositories, name: str, commit: str, message: str) -> str:
    """Gives an annotated tag. Whoever signs commits signs tags too, unless `tag.gpgSign` says otherwise."""
    config = project.user_config
    signs = _is_on(config.get("tag.forcesignannotated")) or wants_signatures(project)
    signs = signs if (setting := config.get("tag.gpgsign")) is None else _is_on(setting)
    # Git would take a heading of the notes for a comment.
    options = ("--sign" if signs else "--annotate", "--force", "--cleanup=whitespace", "--file=-")
    answer = _as_the_user(project).run("tag", *options, "--", name, commit, stdin=encode(message), ok=None)
    if answer.returncode:
        raise EnvironmentFault(
            f"git could not {'sign' if signs else 'make'} the tag: {' '.join(decode(answer.stderr).split())}",
            "it was not pushed; check user.signingKey and gpg.format, or set tag.gpgSign to false",
        )
    return project.store.git.text("rev-parse", "--verify", f"refs/tags/{name}")


def _as_the_user(project: RelatedRepositories) -> SealedGit:
    config = project.user_config
    name, _, email = config.identity.removesuffix(">").partition(" <")
    settings = [(key, value) for key, value in config.items if re.match(r"gpg\.|user\.signingkey$", key)]
    git = project.store.git.with_(*settings, GIT_COMMITTER_NAME=name, GIT_COMMITTER_EMAIL=email)
    # A key's path may be relative to the clone.
    return replace(git, cwd=project.user_clone.path) if project.user_clone else git
