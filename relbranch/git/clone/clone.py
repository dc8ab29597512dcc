"""The user's clone: the one place where a branch is written, and whose git config is obeyed."""

from __future__ import annotations

import functools
import os
import re
import shlex
import subprocess
from pathlib import Path

from relbranch.environment import committer, variables
from relbranch.errors import EnvironmentFault
from relbranch.files import write_atomically
from relbranch.git.clone.addresses import remote_at
from relbranch.git.local import LocalRepository, NotARepository
from relbranch.git.process import Config, as_lines, decode, git_failure, without_credentials
from relbranch.git.store.export import copy_objects, held_in, share_files
from relbranch.git.store.store import Store
from relbranch.names import BadName, RepoName
from relbranch.wording import short

FALLBACK_IDENTITY = "relbranch <relbranch@localhost>"
REFLOG_PREFIX = "relbranch: "

_TRANSPORT_KEYS = re.compile(
    r"(credential|http|url|protocol|ssh|safe)\.|core\.(sshcommand|askpass|gitproxy)$"
)


class UserConfig:
    """The user's git config, as seen from one folder."""

    def __init__(self, folder: Path, git_dir: Path | None = None) -> None:
        location = [f"--git-dir={git_dir}"] if git_dir else []
        # Not sealed, as it reads the user's setup. GitPython would add a quarter to every run's start-up, and its
        # parser ignores GIT_CONFIG_COUNT, which CI uses for credentials and rewritten URLs.
        answer = subprocess.run(["git", *location, "config", "--list", "-z"], cwd=folder, capture_output=True)
        if answer.returncode:
            raise git_failure("config", decode(answer.stderr))
        rows = (row.partition("\n") for row in decode(answer.stdout).split("\0") if row)
        self.items: Config = [(key, value if separator else "true") for key, separator, value in rows]

    def get(self, key: str) -> str | None:
        return dict(self.items).get(key)

    @property
    def transport(self) -> Config:
        """Gives what reaching a server needs: credentials, proxies and rewritten URLs."""
        return [(key, value) for key, value in self.items if _TRANSPORT_KEYS.match(key)]

    @property
    def identity(self) -> str:
        name, email = (
            committer(part) or self.get(f"committer.{part}") or self.get(f"user.{part}")
            for part in ("name", "email")
        )
        if not (name and email):
            return FALLBACK_IDENTITY
        return "{} <{}>".format(*(re.sub(r"[<>\n]", "", part).strip() for part in (name, email)))


class Clone:
    def __init__(self, path: Path, *, in_cache: bool = False) -> None:
        self.path = path
        self.in_cache = in_cache
        self.repository = LocalRepository.at(path)

    @staticmethod
    def around(folder: Path) -> Clone | None:
        """Gives the clone that holds a folder, if any."""
        folder = Path(os.path.realpath(folder))
        for candidate in (folder, *folder.parents):
            if os.path.exists(candidate / ".git") or all(
                os.path.exists(candidate / n) for n in ("HEAD", "objects")
            ):
                try:
                    return Clone(candidate)
                except NotARepository:
                    return None
        return None

    def require_trusted(self) -> None:
        """Refuses another user's clone as git does, since its config names programs to run."""
        if {os.stat(each).st_uid for each in (self.path, self._own_git_dir, self.repository.git_dir)} == {
            os.geteuid()
        }:
            return
        # Git checks the owner only of a repository that it has found by itself.
        environment = {name: value for name, value in variables().items() if name != "GIT_DIR"}
        if subprocess.run(
            ["git", "rev-parse"], cwd=self.path, env=environment, capture_output=True
        ).returncode:
            raise EnvironmentFault(
                f"{self.path} belongs to another user, so git does not trust it",
                f"if you do: git config --global --add safe.directory {shlex.quote(os.path.realpath(self.path))}",
            )

    @property
    def _own_git_dir(self) -> Path:
        return self.path / ".git" if (self.path / ".git").exists() else self.path

    @functools.cached_property
    def config(self) -> UserConfig:
        return UserConfig(self.path, self.repository.git_dir)

    @functools.cached_property
    def remotes(self) -> dict[str, RepoName]:
        remotes: dict[str, RepoName] = {}
        for key, url in self.config.items:
            if remote := re.fullmatch(r"remote\.(.+)\.url", key):
                try:
                    remotes.setdefault(
                        remote[1], remote_at(without_credentials(url), self.config.items, self.path)
                    )
                except BadName:
                    continue
        return remotes

    def commit_named(self, revision: str) -> str | None:
        """Gives what a revision means to the user's git in this worktree, without any fetch."""
        # GitPython runs git with the user's config and environment, which a revision such as @{upstream} needs.
        # All else goes through SealedGit: GitPython cannot start git without them, and is slow to import.
        # It reads refs as files, so it cannot read a reftable repository.
        import git

        runner = git.Git(self.path)
        runner.update_environment(GIT_DIR=str(self._own_git_dir), GIT_ALLOW_PROTOCOL="none")
        try:
            return str(runner.rev_parse(f"{revision}^{{commit}}", verify=True, quiet=True))
        except git.GitCommandError:
            return None

    def branch_tip(self, branch: str) -> str | None:
        return self.repository.refs(f"refs/heads/{branch}").get(f"refs/heads/{branch}")

    def checkout_of(self, branch: str) -> str | None:
        """Gives the worktree that has the branch checked out, or is rebasing or bisecting it."""
        ref = f"refs/heads/{branch}"
        for block in self.repository.git.text("worktree", "list", "--porcelain", "-z").split("\0\0"):
            if f"branch {ref}" in (lines := block.split("\0")):
                return lines[0].removeprefix("worktree ")
        common = self.repository.git_dir
        for git_dir in (common, *common.glob("worktrees/*")):
            for state in ("rebase-merge/head-name", "rebase-apply/head-name", "BISECT_START"):
                if (git_dir / state).is_file() and decode((git_dir / state).read_bytes()).strip() in (
                    ref,
                    branch,
                ):
                    return str(git_dir)
        return None

    def tips_we_wrote(self, branch: str) -> dict[str, str]:
        """Gives every tip that relbranch gave the branch, as far as its reflog remembers, with its latest reason."""
        log = self.repository.git.run("log", "-g", "--format=%H %gs", f"refs/heads/{branch}", "--", ok=None)
        rows = (row.partition(f" {REFLOG_PREFIX}") for row in reversed(decode(log.stdout).split("\n")))
        return {oid: reason for oid, is_ours, reason in rows if is_ours and " " not in oid}

    def receive(self, store: Store, head: str, base: str) -> None:
        """Copies in what `head` needs. `base` is an ancestor of it that the clone may have already."""
        objects = self.repository.objects
        if held_in(store, objects, [base]):
            shared = (base, *share_files(store, objects, head, base))
            copy_objects(store, objects, [head, *(f"^{oid}" for oid in shared)])
            return
        known = [f"^{oid}" for oid in self.repository.refs("refs/heads", "refs/remotes").values()]
        # The store sees past the clone's boundary, and would take what lies there for known.
        boundary = self.repository.shallow_commits()
        ends = self._ends_of_history(store, base, known, boundary)
        if boundary and ends:
            self._make_shallow_at(base)
            boundary.append(base)
        elif shallow := next((end for end in ends if store.commit(end).parents), None):
            raise EnvironmentFault(
                f"{self.path} lacks the base {short(base)}, and the copy that has it is cut at {short(shallow)}",
                "fetch the base into the clone, or deepen that copy (git fetch --unshallow)",
            )
        copy_objects(store, objects, [*(f"--shallow {oid}" for oid in boundary), head, *known])

    @staticmethod
    def _ends_of_history(store: Store, base: str, known: list[str], boundary: list[str]) -> list[str]:
        """Gives the roots and shallow commits that the base's history reaches without meeting the clone's."""
        own_boundary, all_boundaries = store.git_dir / "shallow", store.folder / "all-shallow"
        all_boundaries.write_bytes(
            as_lines(boundary) + (own_boundary.read_bytes() if own_boundary.exists() else b"")
        )
        git = store.local_git.with_(GIT_SHALLOW_FILE=str(all_boundaries))
        return git.text("rev-list", "--max-parents=0", "--stdin", stdin=as_lines([base, *known])).split()

    def _make_shallow_at(self, commit: str) -> None:
        """Adds a shallow boundary there, as `git fetch --depth=1` of that commit would."""
        boundary = sorted({commit, *self.repository.shallow_commits()})
        write_atomically(self.repository.git_dir / "shallow", as_lines(boundary))

    def move_branch(self, branch: str, new: str, old: str | None, reason: str) -> None:
        """Moves the branch only if it still stands at `old`."""
        name, _, email = self.config.identity.removesuffix(">").partition(" <")
        # From git 2.54 on, a hook can be named in the config, where `core.hooksPath` does not reach it.
        hooks = {key.rpartition(".")[0] for key, _ in self.config.items if re.match(r"hook\..*\.", key)}
        git = self.repository.git.with_(
            *((f"{hook}.enabled", "false") for hook in hooks),
            ("core.filesRefLockTimeout", "5000"),
            GIT_COMMITTER_NAME=name,
            GIT_COMMITTER_EMAIL=email,
        )
        arguments = ("--create-reflog", "--no-deref", "-m", REFLOG_PREFIX + reason, f"refs/heads/{branch}")
        # Killed halfway, git would leave the ref locked against the next run.
        answer = git.run("update-ref", *arguments, new, old or "", ok=None, finish=True)
        # Two runs of one manifest race to the same commit, and the loser has nothing left to do.
        if answer.returncode and self.branch_tip(branch) != new:
            cause = decode(answer.stderr).strip().removeprefix("fatal: ")
            hint = (
                "rename that branch, or name another work branch in the manifest"
                if "exists; cannot create" in cause
                else "if another run was at work, run this again"
            )
            raise EnvironmentFault(
                f"cannot move {branch} in {self.path}: {cause}", f"nothing was changed; {hint}"
            )
