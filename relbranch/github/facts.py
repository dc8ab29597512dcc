"""What GitHub knows of a listed pull request, and history does not."""

from __future__ import annotations

import bisect
import itertools
import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

from relbranch.environment import cache_home
from relbranch.files import folder_name, write_atomically
from relbranch.github.client import GitHub, Json, api_url
from relbranch.names import PullRef

_CACHE_FORMAT = 1
# On a public repository anyone can approve.
_OUTSIDERS = ("NONE", "FIRST_TIMER", "FIRST_TIME_CONTRIBUTOR", "MANNEQUIN")


@dataclass(frozen=True)
class PullFacts:
    state: Literal["open", "closed"]
    merged: bool
    merge_commit: str | None
    """Only for a merged PR. After a rebase it is the last of several."""
    head: str
    base_branch: str
    approved: bool | None
    """Whether that very head was approved, with no change still requested. Not asked for a merged PR."""
    landed: tuple[str, ...] | None
    """Oldest first: the merge commit, the squash, or the rebased run. None if GitHub cannot tell."""


def read_pull_facts(github: GitHub, pull: PullRef) -> PullFacts | None:
    """None if GitHub shows no such PR. A merged PR never changes, so it is asked about once."""
    root = f"/repos/{pull.repo.slug}"
    name = folder_name(str(pull), f"{api_url()} {pull.repo.identity} {pull.number}")
    kept = cache_home() / f"pulls-{_CACHE_FORMAT}" / f"{name}.json"
    if facts := _recall(kept):
        return facts
    data = github.find(f"{root}/pulls/{pull.number}")
    if data is None:
        return None
    merge_commit = merge_commit_of(github, root, data)
    facts = PullFacts(
        state=data["state"],
        merged=data["merged"],
        merge_commit=merge_commit,
        head=data["head"]["sha"],
        base_branch=data["base"]["ref"],
        approved=None if data["merged"] else _is_approved(github, root, data),
        landed=_landed(github, root, data, merge_commit) if merge_commit else None,
    )
    if facts.landed:
        write_atomically(kept, json.dumps(asdict(facts)).encode())
    return facts


def merge_commit_of(github: GitHub, root: str, pull: Json) -> str | None:
    if not pull["merged_at"]:
        return None  # `merge_commit_sha` then names a throw-away test merge.
    commit: str | None = pull.get("merge_commit_sha")
    events = github.pages(f"{root}/issues/{pull['number']}/events")
    return commit or next((event["commit_id"] for event in events if event["event"] == "merged"), None)


def _recall(path: Path) -> PullFacts | None:
    try:
        fields = json.loads(path.read_bytes())
        return PullFacts(**{**fields, "landed": tuple(fields["landed"])})
    except (OSError, ValueError, TypeError, KeyError):
        return None


def _is_approved(github: GitHub, root: str, pull: Json) -> bool:
    last_words = {
        review["user"]["login"]: review
        for review in github.pages(f"{root}/pulls/{pull['number']}/reviews")
        if review["user"]
        and review["state"] in ("APPROVED", "CHANGES_REQUESTED", "DISMISSED")
        and review["author_association"] not in _OUTSIDERS
    }.values()
    approvals = [
        review.get("submitted_at") or ""
        for review in last_words
        if review["state"] == "APPROVED" and review["commit_id"] == pull["head"]["sha"]
    ]
    if not approvals or any(review["state"] == "CHANGES_REQUESTED" for review in last_words):
        return False
    # After a forced push, GitHub can show an old approval as one of the new head.
    events = github.pages(f"{root}/issues/{pull['number']}/events")
    rewrites = (event["created_at"] for event in events if event["event"] == "head_ref_force_pushed")
    return all(max(approvals) > moment for moment in rewrites)


def _landed(github: GitHub, root: str, pull: Json, last: str) -> tuple[str, ...] | None:
    """No field names the method of a merge, so it is told from the commits that GitHub ties to the PR."""
    if pull["commits"] == 1:
        return (last,)
    history = list(itertools.islice(github.pages(f"{root}/commits", sha=last), pull["commits"]))
    if not history:
        return None
    if len(history[0]["parents"]) > 1:
        # If it is the head itself, the PR's branch was pushed as it stood, and this merge is one of its own.
        return None if last == pull["head"]["sha"] else (last,)
    line = [each["sha"] for each in itertools.takewhile(lambda each: len(each["parents"]) == 1, history)]

    def merged_by(commit: str) -> set[int]:
        pulls = github.pages(f"{root}/commits/{commit}/pulls")
        home = pull["base"]["repo"]["id"], pull["base"]["ref"]
        return {
            each["number"]
            for each in pulls
            if each["merged_at"] and (each["base"]["repo"]["id"], each["base"]["ref"]) == home
        }

    def is_foreign(commit: str) -> bool:
        return pull["number"] not in merged_by(commit)

    if last == pull["head"]["sha"] and len(line) < pull["commits"]:
        return None
    if merged_by(last) != {pull["number"]}:
        return None
    if len(line) < 2 or is_foreign(line[1]):
        return (last,)
    # A rebase drops commits that became empty, so the run may be shorter than the PR.
    run = line[: bisect.bisect_left(line, True, lo=2, key=is_foreign)]
    return tuple(reversed(run)) if merged_by(run[-1]) == {pull["number"]} else None
