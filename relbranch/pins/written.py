"""Reads back from git the commit that holds a release's pin. Nothing else records it."""

from __future__ import annotations

import bisect
import itertools
from collections.abc import Iterator
from dataclasses import replace

from relbranch.errors import RelbranchError
from relbranch.git.remotes.project import RelatedRepositories
from relbranch.git.store.graph import commits_between, is_ancestor
from relbranch.manifest.consumers import Consumer
from relbranch.pins.files import CommitFiles
from relbranch.pins.message import pin_trailer
from relbranch.pins.model import PinOptions
from relbranch.pins.patches.header import read_header
from relbranch.pins.pin import branch_files
from relbranch.pins.plan import has_pin
from relbranch.pins.request import PinRequest
from relbranch.pins.result import PinCommit, pin_trailers
from relbranch.pins.target import Target, patches_target
from relbranch.workspace import Workspace


def written_pin(workspace: Workspace, consumer: Consumer, target: Target) -> PinCommit | None:
    """Gives the current pin, from the consumer's branch or from a work branch, here or on the server."""
    request, files = PinRequest(workspace, consumer, target), branch_files(workspace, consumer)
    project = workspace.other_project(consumer.repo)
    branch = consumer.candidate_branch if target.provisional else consumer.work_branch
    found = PinCommit(project, files.commit, (), branch, target.commit, target.provisional)
    if has_pin(request, files):
        return found
    project.store.borrow(project.clone.repository.objects)
    project.shallow_boundary()
    if not target.assembly:
        return _waiting_pin(request, found)
    as_patches = PinRequest(workspace, consumer, patches_target(target.assembly), PinOptions(as_patches=True))
    patched = replace(found, branch=consumer.work_branch, pinned=target.assembly.base, provisional=False)
    # A candidate is only for testing, and a final pin takes the place of patches.
    ways = (
        [(as_patches, patched), (request, found)]
        if target.provisional
        else [(request, found), (as_patches, patched)]
    )
    if pin := next(filter(None, itertools.starmap(_waiting_pin, ways)), None):
        return pin
    return patched if _has_written_patches(as_patches, files) and has_pin(as_patches, files) else None


def _has_written_patches(request: PinRequest, files: CommitFiles) -> bool:
    copies = request.pin_in(files).copies
    return any(read_header(files.read(patch.path)) for copy in copies for patch in copy.patch_list.patches)


def _waiting_pin(request: PinRequest, pin: PinCommit) -> PinCommit | None:
    branches = itertools.chain(
        _tips_of(pin.project, request.consumer, pin.branch), _shared_branches(pin.project, request)
    )
    found = (_pin_under(request, replace(pin, branch=name), tip) for name, tip in branches)
    return next(filter(None, found), None)


def _tips_of(project: RelatedRepositories, consumer: Consumer, branch: str) -> Iterator[tuple[str, str]]:
    tips = project.clone.branch_tip(branch), project.source(consumer.repo).branch(branch)
    return ((branch, tip) for tip in tips if tip and project.store.has(tip))


def _shared_branches(project: RelatedRepositories, request: PinRequest) -> Iterator[tuple[str, str]]:
    """Gives the work branches of other manifests. A commit that moves several pins stands on the first one's."""
    consumer, prefix = request.consumer, f"pins/{request.consumer.branch}/"
    refs = project.clone.repository.refs("refs/heads")
    local = {ref.removeprefix("refs/heads/"): tip for ref, tip in refs.items()}
    on_server = project.source(consumer.repo).branches(f"{prefix}*")
    for name, tip in (*local.items(), *on_server.items()):
        if (
            name.endswith("-candidate") == request.target.provisional
            and project.store.has(tip)
            and (name.startswith(prefix) or pin_trailers(project.store.commit(tip).message))
        ):
            yield name, tip


def _pin_under(request: PinRequest, pin: PinCommit, tip: str) -> PinCommit | None:
    """Gives the pin with all that its branch holds on top of the consumer's, as far as the first merge."""
    store = pin.project.store
    line = map(store.commit, commits_between(store, [pin.base], tip, "--first-parent"))
    commits = list(itertools.takewhile(lambda commit: len(commit.parents) == 1, line))
    trailers = [pin_trailers(commit.message) for commit in commits]
    consumer = request.consumer
    # Under another name, a lone pin may be one that is meant for another branch of the consumer.
    is_for_this_branch = pin.branch.startswith(f"pins/{consumer.branch}/") or pin.branch in (
        consumer.work_branch,
        consumer.candidate_branch,
    )
    if (
        any(pin_trailer(request) in each and (is_for_this_branch or len(each) > 1) for each in trailers)
        # The consumer's branch may move on while the pin waits for its review.
        and is_ancestor(store, commits[0].parents[0], pin.base)
        and has_pin(request, CommitFiles(store, commits[-1].oid))
    ):
        return replace(pin, base=commits[0].parents[0], commits=tuple(commit.oid for commit in commits))
    return None


def as_it_landed(workspace: Workspace, consumer: Consumer, pin: PinCommit, target: Target) -> PinCommit:
    """Gives the commit that brought a pin to the consumer's branch, with the one before it as its base."""
    store, line = pin.project.store, [pin.commit]
    request = PinRequest(workspace, consumer, target)
    if target.assembly and pin.pinned != target.commit:
        request = PinRequest(
            workspace, consumer, patches_target(target.assembly), PinOptions(as_patches=True)
        )

    def lacks_pin(commit: str) -> bool:
        try:
            return not has_pin(request, CommitFiles(store, commit))
        except RelbranchError:
            return True

    # Reading a pin takes time, so look back in doubling strides.
    while len(line) == 1 or not lacks_pin(line[-1]):
        known = len(line)
        for _ in range(known):
            line += filter(store.has, store.commit(line[-1]).parents[:1])
        if len(line) == known:
            return pin
    before = bisect.bisect_left(line, True, lo=known, key=lacks_pin)
    return replace(pin, commits=(line[before - 1],), base=line[before])
