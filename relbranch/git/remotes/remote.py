"""A repository as it stands on its server, whatever mirror it is read from. Only this pushes."""

from __future__ import annotations

import functools
from dataclasses import replace

from relbranch.errors import EnvironmentFault, OutOfReach
from relbranch.files import folder_name
from relbranch.git.process import decode, without_credentials
from relbranch.git.remotes.fetch_cache import FetchCache, list_server_refs, over_network, server_failure
from relbranch.git.remotes.lfs import new_pointers, send_objects, uses_lfs
from relbranch.git.remotes.project import RelatedRepositories
from relbranch.git.store.graph import commits_between, merge_base
from relbranch.names import RepoName
from relbranch.wording import short


class Remote:
    def __init__(self, project: RelatedRepositories, name: RepoName) -> None:
        self.name, self._project = name, project
        self._server = project.server_of(name)
        self._has_a_tip = False

    @property
    def is_live(self) -> bool:
        """Tells whether the server can be asked. Offline, the branches are those of a mirror or of the last fetch."""
        return bool(self.name.path) or not self._project.access.offline

    def tips(self, *branches: str) -> dict[str, str]:
        """Gives the tips of the branches that exist, and makes their commits readable."""
        if not self.is_live:
            if self.name != self._project.name:
                return {}
            source = self._project.source(self.name)
            return {branch: oid for branch in branches if (oid := source.branch(branch))}
        refs = {f"refs/heads/{branch}": branch for branch in branches}
        listing = list_server_refs(self._server, self._project.transport, *refs)
        tips = {branch: listing[ref] for ref, branch in refs.items() if ref in listing}
        for branch, oid in tips.items():
            if not self.obtain(oid):
                raise EnvironmentFault(
                    f"{branch} of {self.name} moved as it was read", "run the command again"
                )
            self._has_a_tip = True
        return tips

    def tags(self) -> dict[str, str]:
        """Gives the commit of each tag. Nothing is fetched."""
        refs = list_server_refs(self._server, self._project.transport, "refs/tags/*", peeled=True)
        return {ref.removeprefix("refs/tags/"): commit for ref, commit in refs.items()}

    def obtain(self, commit: str) -> bool:
        """Makes a commit and its history readable, if the server still has it."""
        store = self._project.store
        if not store.has(commit) and self.is_live:
            with self._project.access.progress.task(f"Fetching {short(commit)} from {self.name}"):
                self._scratch.fetch_commit(self._server, commit)
            store.borrow(self._scratch.repository.objects)
        return store.has(commit)

    def push(self, branch: str, new: str, old: str | None, base: str) -> None:
        """Moves the branch only if it still stands at `old`. The caller has decided that it may.

        The commits after `base` are the new ones.
        """
        project = self._project
        if not self.is_live:
            raise OutOfReach(f"cannot push to {self.name} offline", "drop --offline")
        project.shallow_boundary()
        if pointers := new_pointers(project.store, self._steps_to(new, old, base)):
            send_objects(project, self._push_address, new, pointers)
        self._push("heads", branch, new, old)

    def push_tag(self, name: str, tag: str) -> None:
        """Adds the tag only if the server has none of that name. Its commit is there already."""
        self._push("tags", name, tag, None)

    def _push(self, kind: str, name: str, new: str, old: str | None) -> None:
        project, ref = self._project, f"refs/{kind}/{name}"
        # Git leaves out only what the server's tips lead to. If it has none of them, it has to ask.
        negotiate = ("push.negotiate", str(not self._has_a_tip).lower())
        git = over_network(project.store.git, project.transport).with_(negotiate)
        lease = f"--force-with-lease={ref}:{old or ''}"
        with project.access.progress.task(f"Pushing {name} to {self.name}"):
            answer = git.run(
                *("push", "--porcelain", "--no-recurse-submodules", lease),
                *("--", self._push_address.location, f"{new}:{ref}"),
                ok=None,
                # Killed halfway, git would leave the ref of a repository on this machine locked.
                finish=bool(self.name.path),
            )
        if answer.returncode:
            raise self._push_failure(name, decode(answer.stdout), answer.stderr)

    def _steps_to(self, new: str, old: str | None, base: str) -> list[tuple[str | None, str]]:
        """Gives the pairs of commits between which lies what a push may bring to the server."""
        store = self._project.store
        commits = commits_between(store, filter(None, [base, old]), new)
        steps: list[tuple[str | None, str]] = [(store.commit(each).parent, each) for each in commits]
        if not old and uses_lfs(store, base):
            # The base can come from another repository too. Of its history, what a checkout needs is sent.
            heads = list_server_refs(self._server, self._project.transport, "refs/heads/*").values()
            held = [tip for tip in dict.fromkeys(heads) if store.has(tip)]
            steps.append((merge_base(store, base, *held) if held else None, base))
        return steps

    @property
    def _push_address(self) -> RepoName:
        """Gives the address of the user's own `git push`, if their clone has this repository as a remote."""
        clone = self._project.user_clone
        for remote, target in clone.remotes.items() if clone else ():
            if clone and target == self.name:
                url = clone.config.get(f"remote.{remote}.pushurl")
                is_usable = url and not url.startswith(".") and url == without_credentials(url)
                return replace(target, location=url) if url and is_usable else target
        return self._server

    @functools.cached_property
    def _scratch(self) -> FetchCache:
        """Gives a repository for this run only. It borrows the other copies' objects, so it fetches few."""
        store = self._project.store
        git_dir = store.folder / f"{folder_name('remote', self.name.identity)}.git"
        borrowed = [folder for folder in store.borrowed if not folder.is_relative_to(store.folder)]
        return FetchCache(git_dir, store.object_format, self._project.transport, [self._server], borrowed)

    def _push_failure(self, name: str, report: str, stderr: bytes) -> EnvironmentFault:
        verdict = next((row.split("\t")[-1] for row in report.split("\n") if row.startswith("!\t")), "")
        if "stale info" in verdict:
            return EnvironmentFault(
                f"{name} of {self.name} moved while this ran, and was left as it is",
                "run the command again, to see what is there now",
            )
        if "rejected" not in verdict:
            return server_failure(self._push_address, stderr, "push to")
        lines = decode(stderr).splitlines()
        said = [line.removeprefix("remote:").strip() for line in lines if line.startswith("remote:")]
        reason = "\n  ".join([verdict.partition("] ")[2].strip("()"), *filter(None, said)])
        hints = ["nothing has moved; meet that rule and run the command again"]
        if "to create or update workflow" in reason:
            hints = [
                "the picks change a workflow, which the token of a job may never do, whatever its `permissions`",
                "use an app's token with the Workflows permission, or a person's with the `workflow` scope",
            ]
        elif "exists; cannot create" in reason:
            hints = [
                "git cannot have a branch with the name of another's folder: choose another `work-branch`"
            ]
        return EnvironmentFault(
            without_credentials(f"{self.name} rejected the push to {name}: {reason}"), *hints
        )
