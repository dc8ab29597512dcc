"""The `consumers` section: repositories that pin this one."""

from dataclasses import dataclass

from relbranch.errors import Place
from relbranch.manifest.names import RepoName, parse_branch, parse_repo
from relbranch.manifest.nodes import Value

CONSUMER_KEYS = ("repo", "branch", "dependency")


@dataclass(frozen=True)
class Consumer:
    name: str
    repo: RepoName
    branch: str
    dependency: str
    place: Place


def read_consumers(section: Value) -> tuple[Consumer, ...]:
    consumers = []
    for name, value in section.pairs().items():
        fields = value.fields(CONSUMER_KEYS, required=("repo", "branch", "dependency"))
        repo = fields["repo"].parsed(lambda text: parse_repo(text, section.document.path.parent))
        branch = fields["branch"].parsed(parse_branch)
        dependency = fields["dependency"].text()
        if repo and branch and dependency:
            consumers.append(Consumer(name, repo, branch, dependency, value.place))
    return tuple(consumers)
