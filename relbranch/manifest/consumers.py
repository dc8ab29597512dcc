"""The `consumers` section: repositories that pin this one."""

import posixpath
from dataclasses import dataclass

from relbranch.errors import Place
from relbranch.manifest import keys
from relbranch.manifest.keys import (
    TEXT,
    TEXTS,
    Keys,
    key,
)
from relbranch.manifest.nodes import Value
from relbranch.names import BadName, RepoName, parse_branch, parse_repo

CONSUMER_KEYS: Keys = {
    "repo": TEXT,
    "branch": TEXT,
    "dependency": key(TEXT, "A Bazel repository's name, or a submodule's."),
    "work-branch": key(TEXT, "Default: pins/BRANCH/DEPENDENCY."),
    "folder": key(TEXT, "Look for the pin only below this folder."),
    "patches": key(TEXT, "The folder of a submodule's patches."),
    "tolerate": key(TEXTS, "Patches that may misapply."),
}
_REQUIRED_KEYS = ("repo", "branch", "dependency")
CONSUMER = keys.section(CONSUMER_KEYS, _REQUIRED_KEYS)


@dataclass(frozen=True)
class Consumer:
    name: str
    repo: RepoName
    branch: str
    dependency: str
    """The name of a Bazel repository, or the name or path of a submodule."""
    work_branch: str
    place: Place
    folder: str = ""
    """Only Bazel files below this are read."""
    patches: str | None = None
    """The folder of a submodule's patches."""
    tolerate: tuple[str, ...] = ()
    """Patches that may misapply without stopping the pin."""

    @property
    def scratch_branch(self) -> str:
        """Holds the candidate pin of a release that is not merged yet."""
        return f"{self.work_branch}-candidate"


def read_consumers(section: Value) -> tuple[Consumer, ...]:
    consumers: dict[tuple[RepoName, str], Consumer] = {}
    for name, value in section.pairs().items():
        if consumer := _consumer(name, value):
            first = consumers.setdefault((consumer.repo, consumer.work_branch), consumer)
            if first is not consumer:
                value.fault(
                    f"the consumers {first.name} and {name} would both write {consumer.work_branch}",
                    "give one of them another `work-branch`",
                )
    return tuple(consumers.values())


def _consumer(name: str, value: Value) -> Consumer | None:
    fields = value.fields(CONSUMER_KEYS, _REQUIRED_KEYS)
    repo = fields["repo"].parsed(lambda text: parse_repo(text, value.document.path.parent))
    branch = fields["branch"].parsed(parse_branch)
    dependency = fields["dependency"].parsed(_parse_dependency)
    work_branch = fields["work-branch"].parsed(parse_branch)
    if work_branch and work_branch == branch:
        fields["work-branch"].fault("the work branch is the consumer's branch itself", "name another")
    folder, patches = fields["folder"].parsed(_parse_path), fields["patches"].parsed(_parse_path)
    tolerate = fields["tolerate"].texts()
    if not (repo and branch and dependency):
        return None
    work_branch = work_branch or f"pins/{branch}/{dependency}"
    return Consumer(name, repo, branch, dependency, work_branch, value.place, folder or "", patches, tolerate)


def _parse_dependency(text: str) -> str:
    try:
        return parse_branch(text.lstrip("@").rstrip("/"))
    except BadName:
        raise BadName(
            f"{text!r} is not the name of a dependency", "write a Bazel repository's name or a submodule's"
        ) from None


def _parse_path(text: str) -> str:
    path = posixpath.normpath(text)
    if path.split("/")[0] in ("", ".."):
        raise BadName(f"{text!r} lies outside the consumer", "write a path from the top of its repository")
    return "" if path == "." else path
