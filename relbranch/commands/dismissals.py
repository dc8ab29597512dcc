"""The changes that a project has looked at and passed over, as `dismiss` in `.relbranch.yaml` lists them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from relbranch.errors import UsageError
from relbranch.history.repository import IndexedRepository
from relbranch.manifest.defaults import FILE_NAME
from relbranch.names import BadName, CommitRef, PullRef, parse_change


class Dismissals:
    def __init__(self, repository: IndexedRepository, dismissed: Mapping[str, str]) -> None:
        names = repository.upstream.name, repository.project.name
        try:
            self._reasons = {parse_change(text, *names): reason for text, reason in dismissed.items()}
        except BadName as error:
            raise UsageError(f"`dismiss` in {FILE_NAME}: {error.message}", error.hint) from None

    def reason_for(self, ref: PullRef | CommitRef, commits: Iterable[str]) -> str | None:
        """A change may be listed by its pull request, or by any of its commits."""
        ids = [(each.commit, reason) for each, reason in self._reasons.items() if isinstance(each, CommitRef)]
        by_id = (reason for commit in commits for start, reason in ids if commit.startswith(start))
        return self._reasons.get(ref) or next(by_id, None)
