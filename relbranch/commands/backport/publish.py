"""`backport --publish`: a pull request for each branch, linked to the source and to the others."""

from __future__ import annotations

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from relbranch.commands.assembly import Assembly, assemble
from relbranch.commands.backport.build import Backporter
from relbranch.commands.backport.comments import Commenter
from relbranch.commands.backport.labels import build_labelled, labelled_branches, labels_to_copy, source_pulls
from relbranch.commands.backport.results import Backport, BranchBackport
from relbranch.commands.commit_list import pull_link
from relbranch.commands.description import release_text
from relbranch.commands.publish.model import PublishOptions, PublishRequest, PublishStep
from relbranch.commands.publish.publisher import naming_steps_on_failure, publish_request
from relbranch.commands.publish.remote_state import RemoteState
from relbranch.errors import Finding, OutOfReach, RelbranchError
from relbranch.forge.failures import RateLimited, Refused, find
from relbranch.forge.model import PullRequest
from relbranch.git.clone.landed import copies_in
from relbranch.git.store.graph import commits_between
from relbranch.history.revisions import as_version
from relbranch.markdown import code, link
from relbranch.names import BadName, PullRef, RepoName, parse_pull
from relbranch.wording import counted, listed
from relbranch.workspace import Workspace

_LINK = re.compile(r"\[`([^`\s]+)`\]\((https?://[^\s()\[]+)\)")


@dataclass(frozen=True)
class _Extras:
    """What each pull request gets, beyond its commits and its text."""

    labels: tuple[str, ...]
    reviewers: tuple[str, ...]
    auto_merge: bool


def publish_backport(
    backporter: Backporter,
    globs: Sequence[str],
    label_prefix: str | None,
    options: PublishOptions,
    *,
    comment: bool,
    copy_labels: bool = False,
    ask_author: bool = False,
    auto_merge: bool = False,
) -> Backport:
    """Builds and publishes. With `comment`, the source PR is told the outcome."""
    copy = backporter.copy
    if copy.repo.server:
        copy.forges.of(copy.repo).require_token("publishing a backport")
    elif copy.access.offline and not copy.repo.path:
        raise OutOfReach(f"publishing to {copy.repo} needs the network", "drop --offline")
    if auto_merge:
        copy.forges.of(copy.repo).require_token("--auto-merge")
    sources = source_pulls(backporter) if copy_labels or ask_author else []
    extras = _Extras(
        labels=labels_to_copy(sources, label_prefix) if copy_labels else (),
        reviewers=tuple(dict.fromkeys(pull.author for pull in sources if ask_author and pull.author)),
        auto_merge=auto_merge,
    )
    commenter = Commenter(backporter) if comment else None
    labelled = None if label_prefix is None else labelled_branches(backporter, globs, label_prefix)
    try:
        built = backporter.build(globs) if labelled is None else build_labelled(backporter, labelled)
    except RelbranchError as error:
        if commenter and labelled:  # Nobody is watching the terminal.
            commenter.report_failure(error, labelled)
        raise
    result = _publish(built, copy.repo, options, extras)
    if commenter and result.branches:
        with naming_steps_on_failure(
            [row.publication for row in result.branches.values() if row.publication], options
        ):
            commenter.report(result)
    return result


def _publish(backport: Backport, origin: RepoName, options: PublishOptions, extras: _Extras) -> Backport:
    """Publishes each branch that built. A failure on one branch does not stop the others."""
    links: dict[str, str] = {}
    publishers = {
        name: _BranchPublisher(row, row.workspace, row.build.assembly, origin, options, extras, links)
        for name, row in backport.branches.items()
        if row.workspace and row.build
    }
    # A PR can link only to those that exist. So all are looked for, then opened, and then given the later links.
    steps = _BranchPublisher.look, _BranchPublisher.publish, _BranchPublisher.add_links
    for step in (*steps, *[_BranchPublisher.turn_on_auto_merge] * extras.auto_merge):
        for publisher in publishers.values():
            try:
                if not publisher.row.error:
                    step(publisher)
            except RelbranchError as error:
                publisher.row = replace(publisher.row, error=error)
    rows = backport.branches | {name: each.row for name, each in publishers.items()}
    return replace(backport, branches=rows, is_published=True)


class _BranchPublisher:
    def __init__(
        self,
        row: BranchBackport,
        workspace: Workspace,
        assembly: Assembly,
        origin: RepoName,
        options: PublishOptions,
        extras: _Extras,
        links: dict[str, str],
    ) -> None:
        """`links` holds the URL of each branch's PR, and is shared by all branches."""
        self.row, self._workspace, self._assembly, self._links = row, workspace, assembly, links
        self._extras = extras
        self._branch, self._linked = workspace.manifest.branch, dict[str, str]()
        # If the release branch is upstream's, the clone's origin is a personal fork.
        repo = workspace.manifest.repo
        name = origin.full_name if origin.server and origin.server == repo.server else origin.location
        own_fork = None if origin == repo else name
        self._options = replace(options, fork=options.fork or own_fork)

    def look(self) -> None:
        self._remote = remote = self._read_remote(self._assembly)
        if self._assembly.ok and self._assembly.commits and not self._options.force:
            self._keep_published_base()
        self._remember(remote.open_pull or next((pull for pull in remote.pulls if pull.merge_commit), None))
        # An earlier run may have named other branches than this one does.
        for branch, url in _LINK.findall(remote.open_pull.body) if remote.open_pull else ():
            if branch not in self._links and self._is_the_same_backport(branch, url):
                self._links[branch] = url

    def _is_the_same_backport(self, branch: str, url: str) -> bool:
        """Asks the forge whether a link leads to the PR that brings these changes to that branch."""
        workspace = self._workspace
        try:
            ref = parse_pull(url, workspace.manifest.repo, *workspace.project.names)
        except BadName:
            return False
        if branch.endswith(ref.short) or ref.repo not in workspace.project.names or not ref.is_on_its_forge:
            return False
        pull = find(lambda: workspace.forges.of(ref.repo).pull(ref.number))
        work_branch = workspace.manifest.work_branch.removesuffix(self._branch) + branch
        return pull is not None and (pull.branch, pull.base_branch) == (work_branch, branch)

    def publish(self) -> None:
        if not self._assembly.ok:
            return
        if self._assembly.commits and not self._options.force and (rejected := self._remote.rejected_pull):
            raise Finding(f"{rejected.url} was closed unmerged", "reopen it, or open another with --force")
        publication = publish_request(self._remote, self._options)
        if earlier := self.row.publication:
            publication.steps[:0] = earlier.steps
        self.row = replace(self.row, publication=publication)
        self._remember(publication.pull)

    def add_links(self) -> None:
        publication = self.row.publication
        if (
            publication
            and publication.state == "published"
            and publication.pull
            and self._linked != self._others()
        ):
            self._remote = self._read_remote(self._assembly)
            self.publish()

    def turn_on_auto_merge(self) -> None:
        publication, forge = self.row.publication, self._remote.api
        if not (forge and publication and publication.state == "published" and publication.pull):
            return
        pull = publication.pull
        if any(each.status == "resolved" for each in self._assembly.entries):
            publication.warnings.append(f"{pull.url} holds a resolved conflict, so a person must merge it")
            return
        try:
            if forge.turn_on_auto_merge(replace(pull, head=publication.head or pull.head)):
                publication.steps.append(PublishStep("auto-merge", f"turn on auto-merge for {pull.url}"))
        except RateLimited:
            raise
        except Refused as refusal:
            publication.warnings.append(f"auto-merge is not on for {pull.url}: {refusal.reason}")

    def _keep_published_base(self) -> None:
        """The release branch moves on while a PR is in review. The same picks on its older tip may stay."""
        store, tip, manifest = self._workspace.store, self._remote.work_tip, self._workspace.manifest
        if not tip or self._remote.on_work_branch:
            return
        own = commits_between(store, [self._assembly.base], tip, "--first-parent")
        if not own or (base := store.commit(own[0]).parent) in (None, self._assembly.base):
            return
        earlier = assemble(self._workspace.with_manifest(replace(manifest, base=base)), update=True)
        if earlier.ok and 0 < len(earlier.commits) == len(
            copies_in(store, earlier.base, earlier.commits, tip)
        ):
            remote = self._read_remote(earlier)
            if not remote.merge_commit:
                self._assembly, self._remote = earlier, remote

    def _remember(self, pull: PullRequest | None) -> None:
        if pull:
            self._links[self._branch], self.row = pull.url, replace(self.row, pull=pull)

    def _others(self) -> dict[str, str]:
        return {
            name: self._links[name] for name in sorted(self._links, key=as_version) if name != self._branch
        }

    def _read_remote(self, assembly: Assembly) -> RemoteState:
        workspace, manifest = self._workspace, assembly.manifest

        def describe(room: int, published: Mapping[str, str]) -> str:
            self._linked = self._others()
            return release_text(workspace, assembly, room, published, _intro(assembly, self._linked))

        again = "run the command again, without a mirror that is behind the server"
        request = PublishRequest(
            project=workspace.project,
            branch=manifest.branch,
            work_branch=manifest.work_branch,
            base=assembly.base,
            commits=assembly.commits,
            title=manifest.pull_request.title,
            describe=describe,
            missing_branch_hint=again,
            outdated_hint=again,
            foreign_commit_hints=lambda commits: [
                f"go on by hand on {shlex.quote(manifest.work_branch)}, or delete it on the server and run this again"
            ],
            labels=self._extras.labels,
            reviewers=self._extras.reviewers,
            is_exact=False,
        )
        return RemoteState(request, workspace.forges, self._options.fork)


def _intro(assembly: Assembly, others: Mapping[str, str]) -> str:
    pulls = [each.entry.change for each in assembly.entries if isinstance(each.entry.change, PullRef)]
    sources = [pull_link(pull) for pull in pulls]
    if count := sum(len(each.picks) for each in assembly.entries if each.entry.change not in pulls):
        sources.append(counted(count, "commit"))
    intro = f"This backports {listed(sources, most=20)} to {code(assembly.manifest.branch)}."
    links = [link(code(name), url) for name, url in others.items()]
    return f"{intro}\n\nThe same goes to {listed(links, len(links))}." if links else intro
