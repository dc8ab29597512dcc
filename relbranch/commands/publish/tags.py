"""The release's tag, and its entry among the forge's releases. Each step looks before it writes."""

from __future__ import annotations

import functools
import shlex
from dataclasses import replace

from relbranch.commands.assembly import Assembly
from relbranch.commands.notes.notes import notes
from relbranch.commands.publish.model import Publication, PublishOptions, PublishStep, Tag
from relbranch.commands.publish.remote_state import RemoteState
from relbranch.errors import Finding, UsageError
from relbranch.git.clone.signatures import write_tag
from relbranch.git.remotes.remote import Remote
from relbranch.git.store.graph import commits_between
from relbranch.history.revisions import as_version
from relbranch.wording import short
from relbranch.workspace import Workspace


def require_draftable(workspace: Workspace, options: PublishOptions) -> None:
    """Refuses `--draft-release` before anything is pushed."""
    manifest = workspace.manifest
    if options.draft_release and not manifest.tag:
        raise UsageError("--draft-release needs a tag", "add `tag: NAME` to the manifest")
    if options.draft_release and not (options.dry_run and manifest.repo.server):
        workspace.forges.of(manifest.repo).require_token("drafting a release")


def released_commit(remote: RemoteState, publication: Publication) -> str | None:
    """Gives the commit that brought the build to the release branch, once this publication is done."""
    if publication.state == "empty":
        return remote.request.base
    return publication.head if remote.direct or publication.state == "merged" else None


def publish_tag(
    workspace: Workspace, assembly: Assembly, commit: str, options: PublishOptions, publication: Publication
) -> None:
    """`commit` brought the build to the release branch. The steps are added to `publication`."""
    project, name = workspace.project, workspace.manifest.tag
    assert name
    remote = Remote(project, project.name)
    tags = remote.tags()
    text = functools.cache(lambda: _notes(workspace, assembly, commit, tags))
    if tags.get(name, commit) != commit:
        raise Finding(
            f"the tag {name} of {remote.name} stands on {short(tags[name])}, and this release is {short(commit)}",
            "a tag is never moved: give the manifest another `tag`",
        )
    if name not in tags:
        if not remote.obtain(commit) or workspace.store.tree_of(commit) != assembly.tree:
            raise Finding(
                f"the picks were merged as {short(commit)}, which does not have the built tree, so it was not tagged",
                "to take in what else the branch got, build with --update and test that",
                f"or tag it by hand, and push the tag: git tag -a {shlex.quote(name)} {commit}",
            )
        if not options.dry_run:
            remote.push_tag(name, write_tag(project, name, commit, f"{name}\n\n{text()}"))
        publication.steps.append(PublishStep("tag", f"tag {short(commit)} of {remote.name} as {name}"))
    publication.tag = Tag(name, commit)
    if options.draft_release:
        forge = workspace.forges.of(project.name)
        if not (url := forge.release_url(name)):
            url = None if options.dry_run else forge.draft_release(name, text())
            publication.steps.append(
                PublishStep("draft-release", f"draft the release {name}" + f": {url}" * bool(url))
            )
        publication.tag = Tag(name, commit, url)


def _notes(workspace: Workspace, assembly: Assembly, commit: str, tags: dict[str, str]) -> str:
    """Gives the notes since the branch's last tag, or else since it left upstream's main line."""
    repository = workspace.repository
    fork = (repository.main and repository.index.fork_point(commit, repository.main)) or assembly.base
    names = {tags[name]: name for name in sorted(tags, key=as_version)}
    line = [fork, *commits_between(workspace.store, [fork], commit, "--first-parent")]
    if len(line) == 1:
        return ""
    since = next((each for each in reversed(line[:-1]) if each in names), fork)
    return replace(notes(repository, f"{since}..{commit}"), since=names.get(since) or short(since)).markdown
