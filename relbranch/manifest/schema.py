"""The keys of a manifest. The reader takes these and no others, and docs/ has them as a JSON Schema."""

from relbranch.conflicts.strategies import STRATEGIES
from relbranch.manifest.consumers import CONSUMER
from relbranch.manifest.gate_keys import GATE
from relbranch.manifest.keys import (
    BOOLEAN,
    TEXT,
    TEXTS,
    Keys,
    choice,
    either,
    key,
    list_of,
    mapping_of,
    section,
)
from relbranch.manifest.model import SCHEMA
from relbranch.pick.series import MERGE_FORMS

PULL_REQUEST_KEYS: Keys = {
    "title": TEXT,
    "branch": key(TEXT, "The work branch. Default: picks/BRANCH."),
    "supersedes": key(list_of(TEXT), "PRs of repo that this one replaces."),
    "motivation": TEXT,
    "notes": TEXTS,
    "test-plan": TEXTS,
    "labels": TEXTS,
    "reviewers": TEXTS,
    "draft": BOOLEAN,
    "markdown": key(BOOLEAN, "Whether motivation, notes and test-plan are Markdown. Default: plain text."),
}
ENTRY_KINDS = ("pr", "commit", "patch", "revert")
ENTRY_KEYS: Keys = {
    "pr": key(TEXT, 'A number of upstream, "owner/name#N", or a URL.'),
    "commit": key(TEXT, "A commit id, or a range A..B."),
    "patch": key(TEXT, "A patch file beside the manifest: mails from git format-patch, or a diff."),
    "revert": key(TEXT, "A PR or a commit that the branch has, to take out again."),
    "head": key(TEXT, "This revision of the PR, merged or not."),
    "skip": key(TEXT, "Leave it out, for this reason."),
    "force": key(
        TEXT, "Pick it although it looks present, was reverted or may double something, for this reason."
    ),
    "backported-as": key(TEXT, "Your word that this commit of the branch is its backport."),
    "as": key(
        choice(MERGE_FORMS), "Pick a merge as its own commits, or as one commit with its whole change."
    ),
    "allow-undefined": key(TEXTS, "Names that it may use although the branch seems to lack them."),
    "temporary": key(TEXT, "When and why it should be reverted."),
    "note": key(TEXT, "A remark for the description."),
    "resolve": key(mapping_of(choice(STRATEGIES)), "A strategy for each path that conflicts."),
}
_ENTRY = section(ENTRY_KEYS, one_of=ENTRY_KINDS) | {"dependentRequired": {"head": ["pr"]}}
GROUP_KEYS: Keys = {"group": key(TEXT, "A heading in the description."), "picks": list_of(_ENTRY)}
REQUIRED_KEYS = ("schema", "repo", "branch")
TOP_KEYS: Keys = {
    "schema": key({"const": SCHEMA}, "The format's version."),
    "repo": key(TEXT, "Holds the release branch: owner/name, a URL or a path."),
    "upstream": key(TEXT, "Where PRs land. Default: repo."),
    "upstream-branch": key(TEXT, "Default: upstream's default branch."),
    "branch": key(TEXT, "The release branch."),
    "base": key(TEXT, "A commit, tag or branch. Default: the branch's tip, frozen in the lock."),
    "tag": key(
        TEXT,
        "The annotated tag that `publish` and `release` push once the release branch has the built tree.",
    ),
    "ignore": key(TEXTS, "Globs of paths that do not count for presence."),
    "message": key(TEXT, "The subject of a picked commit, such as [{branch}] {subject}."),
    "mark-adapted": key(BOOLEAN, "Whether the message of a resolved pick names the files that were adapted."),
    "sign-off": key(TEXT, "NAME <ADDRESS> for a Signed-off-by trailer on each commit."),
    "check-names": key(
        BOOLEAN, "Whether a name that a pick uses and the branch lacks is a finding. Default: true."
    ),
    "pull-request": section(PULL_REQUEST_KEYS),
    "picks": list_of(either(_ENTRY, section(GROUP_KEYS, required=GROUP_KEYS))),
    "consumers": mapping_of(CONSUMER),
    "gates": mapping_of(GATE),
}
JSON_SCHEMA = {
    "$schema": "https://json-schema.org/draft/2020-12/schema",
    "title": "relbranch manifest",
    **section(TOP_KEYS, REQUIRED_KEYS),
}
