from collections.abc import Sequence

from relbranch.forge.forges import Forges
from relbranch.names import RepoName


def pulls_with(forges: Forges, repo: RepoName, *, labels: Sequence[str], milestone: str | None) -> set[int]:
    return forges.of(repo).pulls_with(labels, milestone)
